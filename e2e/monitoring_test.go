package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"reseat.dev/reseat/e2e/bed"
)

// promServer is a real Prometheus.
type promServer struct {
	t       *testing.T
	address string
}

func scrape(t *testing.T, target, rules string) promServer {
	t.Helper()
	p := promServer{t, bed.FreeAddress(t)}
	config := bed.File(t, "prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: reseat, scheme: https, tls_config: {insecure_skip_verify: true}, static_configs: [{targets: [%q]}]}
`, rules, target))
	bed.Exec(t, bed.Tool(t, "prometheus"), nil, "--config.file="+config, "--web.listen-address="+p.address, "--storage.tsdb.path="+t.TempDir()).
		Await("Server is ready")
	return p
}

// answers reports whether a query returns any number.
func (p promServer) answers(query string) bool {
	p.t.Helper()
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		p.t.Fatalf("%s: %s%v", query, answer.Error, err)
	}
	for _, series := range answer.Data.Result {
		if string(series.Value[1]) != `"NaN"` {
			return true
		}
	}
	return false
}

func TestDashboardAndAlertsOnARealPrometheus(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	files := filepath.Join(bed.Root(t), "deploy", "chart", "files")
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	var alerts struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	dashboardText, err := os.ReadFile(filepath.Join(files, "dashboard.json"))
	c.Must(err)
	c.Must(json.Unmarshal(dashboardText, &dashboard))
	alertsText, err := os.ReadFile(filepath.Join(files, "alerts.yaml"))
	c.Must(err)
	c.Must(yaml.Unmarshal(alertsText, &alerts))

	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"), bed.Deployment("db", 1).On("n1"))
	c.Budget("db", "db", 1)
	port := bed.NewPort(t)
	r := c.Start(c.Policy(taints), port.Flag)
	prometheus := scrape(t, port.Address, filepath.Join(files, "alerts.yaml"))
	c.Await("a scrape", func() bool { return prometheus.answers("reseat_moves_total") })
	c.Taint("n1", retired)
	port.AwaitMetric(1, "reseat_moves_total", `outcome="Helped"`, `strategy="RemovePodsViolatingNodeTaints"`)
	port.AwaitMetric(1, "reseat_held_pods", `reason="DisruptionBudget"`)
	port.AwaitMetric(1, "reseat_opted_in_namespaces")
	port.AwaitMetric(1, "reseat_triggers_total", `kind="NodeTainted"`)

	queries := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := strings.NewReplacer("$job", "reseat", "$__rate_interval", "5m").Replace(target.Expr)
			c.Await("an answer to "+query, func() bool { return prometheus.answers(query) })
			queries++
		}
	}
	rules := alerts.Groups[0].Rules
	t.Logf("%d dashboard queries and %d alerts", queries, len(rules))
	if queries == 0 {
		t.Error("the dashboard has no query")
	}

	// An alert on a misspelt series would never fire.
	for _, rule := range rules {
		for _, series := range regexp.MustCompile(`reseat_\w+(\{[^}]*\})?`).FindAllString(rule.Expr, -1) {
			if !prometheus.answers(series) {
				t.Errorf("%s reads %s, which does not exist", rule.Alert, series)
			}
		}
	}
	awaitAlerts := func(want ...string) {
		t.Helper()
		c.Await(fmt.Sprintf("just the conditions of %v to hold", want), func() bool {
			var got []string
			for _, rule := range rules {
				if prometheus.answers(rule.Expr) {
					got = append(got, rule.Alert)
				}
			}
			return slices.Equal(got, want)
		})
	}
	awaitAlerts()
	c.Command("pause").Succeeds()
	c.AnnotateNamespace(c.Namespace, bed.EnabledAnnotation+"-")
	awaitAlerts("ReseatPausedForADay", "ReseatHasNoNamespace")
	r.Stop()
	awaitAlerts("ReseatHasNoLeader")
}

func TestEventsTellOfMovesAndHolds(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"), bed.StatefulSet("db", 3).On("n1"))
	c.Budget("db", "db", 3)
	pod := c.Pods("web")[0].Name
	r := c.Start(c.Policy(taints))

	c.Taint("n1", retired)

	r.Await("Move ended")
	awaitHold(t, r, "DisruptionBudget")
	want := []string{"Descheduled Pod/" + pod, "EvictComplete Deployment/web", "Evicting Deployment/web", "Held StatefulSet/db"}
	list := func() (got []string) {
		events, err := c.Client.EventsV1().Events(c.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reportingController=reseat.dev/reseat"})
		c.Must(err)
		for _, event := range events.Items {
			got = append(got, event.Reason+" "+event.Regarding.Kind+"/"+event.Regarding.Name)
			if !regexp.MustCompile(`^RemovePodsViolatingNodeTaints .* pod (web|db)-\S+ .*node n1`).MatchString(event.Note) {
				t.Fatalf("the note should name the strategy, the pod and the node: %s", event.Note)
			}
			if event.Regarding.UID == "" || event.Regarding.Kind == "Deployment" && event.Regarding.APIVersion != appsv1.SchemeGroupVersion.String() {
				t.Fatalf("kubectl describe would not find an Event on %+v", event.Regarding)
			}
		}
		slices.Sort(got)
		return got
	}
	c.Await("the Events", func() bool { return len(list()) >= len(want) })
	r.Stop()
	if got := list(); !slices.Equal(got, want) {
		t.Errorf("got Events %v, want %v", got, want)
	}
}
