package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

// holdUntil is the fault of a server that passes a request on only once the channel is closed.
func holdUntil(released <-chan struct{}) bed.Fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		select {
		case <-released:
			pass.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}
}

// pinSteps pick out the calls of a move that is pinned and reserved, in their order.
var pinSteps = map[string]func(*http.Request) bool{
	"nominating the placeholder": call(http.MethodPatch, "/reseat-room-", "/status"),
	"evicting":                   call(http.MethodPost, "/db-0/eviction"),
	"nominating the replacement": call(http.MethodPatch, "/db-0/status"),
	"deleting the placeholder":   call(http.MethodDelete, "/reseat-room-"),
	"lifting the gate": func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/db-0")
	},
}

func call(method string, parts ...string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		matches := r.Method == method
		for _, part := range parts {
			matches = matches && strings.Contains(r.URL.Path, part)
		}
		return matches
	}
}

// stopAt gives reseat a signal when it first makes a call, which never arrives.
func stopAt(link *bed.Link, r *bed.Reseat, step func(*http.Request) bool, signal os.Signal) (stopped func() bool) {
	reached := make(chan struct{})
	stop := sync.OnceFunc(func() {
		r.Signal(signal)
		close(reached)
	})
	link.Fail(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if !step(request) {
			pass.ServeHTTP(w, request)
			return
		}
		stop()
		bed.Hangs(w, request, pass)
	})
	return func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	}
}

func TestTheStandbyFinishesAPinFromAnyStep(t *testing.T) {
	t.Parallel()
	for name, step := range pinSteps {
		for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			t.Run(signal.String()+" before "+name, func(t *testing.T) {
				t.Parallel()
				c := withAFullNode(t, bed.StatefulSet("db", 1))
				pinning, link := c.Pinning(), c.Link()
				flags := quickly(c.Policy(noMovesOf), "--move-timeout=40s", "--leader-elect", "--leader-elect-lease-duration=4s", "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=500ms")
				standbyFlags := pinning.Flags(flags...)
				leader := c.Start(pinning.Flags(append(flags, link.Flag)...)...)
				leader.Await(pinsWork)
				standby := c.Start(standbyFlags...)
				stopped := stopAt(link, leader, step, signal)

				c.AnnotatePod(c.Pods("db")[0], moveTo+"n3")
				c.Await("the leader to reach that step", stopped)
				// A pod is created, although its webhook is dead or doesn't answer.
				c.Deploy(bed.Deployment("other", 1))
				pinning.RouteTo(strings.TrimPrefix(standbyFlags[1], "--pin-address="))

				c.AwaitLayout(bed.Layout{"n3": 1}, "db")
				standby.Await("Leading")
				expectNothingGated(c)
			})
		}
	}
}

// gatedForGood leaves a replacement with its gate and a placeholder, and no reseat.
func gatedForGood(t *testing.T) *bed.Cluster {
	t.Helper()
	c := withAFullNode(t, bed.StatefulSet("db", 1))
	link := c.Link()
	r := startPinning(c, c.Policy(noMovesOf), link.Flag)
	stopped := stopAt(link, r, pinSteps["nominating the replacement"], syscall.SIGKILL)
	c.AnnotatePod(c.Pods("db")[0], moveTo+"n3")
	c.Await("a gate and a placeholder to be left", func() bool {
		return stopped() && len(c.Gated(bed.PinGate)) == 1 && len(c.Gated(bed.PlaceholderGate)) == 1
	})
	return c
}

func TestCleanupLiftsGatesAndRemovesPlaceholders(t *testing.T) {
	t.Parallel()
	c := gatedForGood(t)

	expectText(t, c.Command("cleanup").Succeeds(), "Lifted the scheduling gate of Pod "+c.Namespace+"/db-0", "Deleted the placeholder", "reseat-pins")

	c.Await("db to run", func() bool { return c.Ready("db") == 1 })
	expectNothingGated(c)
}

func TestTheManualsLineLiftsAGate(t *testing.T) {
	t.Parallel()
	c := gatedForGood(t)
	manual, err := os.ReadFile(filepath.Join(bed.Root(t), "docs", "pin.md"))
	c.Must(err)
	_, line, _ := strings.Cut(string(manual), "\nkubectl patch pod NAME -n NAMESPACE")
	line, _, _ = strings.Cut(line, "\n")

	bed.Exec(t, "/bin/sh", []string{"KUBECONFIG=" + c.Plane.Kubeconfig}, "-c", `"$0" patch pod db-0 -n "$1"`+line, bed.Tool(t, "kubectl"), c.Namespace).Succeeds()

	c.Await("db to run", func() bool { return c.Ready("db") == 1 })
}

func TestAGateIsLiftedDespiteAPauseAndBrokenWatches(t *testing.T) {
	t.Parallel()
	c, finishStopping := slowToMove(t)
	link := c.Link()
	r := startPinning(c, c.Policy(taints), link.Flag)
	c.Taint("n1", retired)
	c.AwaitMoves(1)

	c.Command("pause").Succeeds()
	link.Fail(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Query().Has("watch") {
			bed.Hangs(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	})
	link.Cut()
	finishStopping()

	c.AwaitLayout(bed.Layout{"n2": 1}, "db")
	if gated := c.EverGated(); len(gated) != 1 || gated[0].Nominated != "n2" {
		t.Errorf("the gated pods were %+v, want db-0, nominated to n2", gated)
	}
	r.Stop()
}

func TestAnUnpinnedLandingIsJudgedLikeAnyOther(t *testing.T) {
	t.Parallel()
	c := withAFullNode(t, bed.StatefulSet("db", 1))
	finishStopping, pinning := c.SlowStop(time.Hour, "db"), c.Pinning()
	r := c.Start(pinning.Flags(quickly(c.Policy(noMovesOf))...)...)
	r.Await(pinsWork)
	c.AnnotatePod(c.Pods("db")[0], moveTo+"n3")
	c.AwaitMoves(1)

	pinning.RouteTo("")
	finishStopping()

	r.Await("Move ended", "outcome=DidNotHelp")
	expectNothingGated(c)
}

func TestPinsWaitForACertificateThatTheAPIServerTrusts(t *testing.T) {
	t.Parallel()
	c := withAFullNode(t, bed.Deployment("web", 1))
	pinning := c.Pinning()
	r := c.Start(pinning.Flags(quickly(c.Policy(noMovesOf))...)...)
	r.Await(pinsWork)

	bundle := pinning.NewCertificate()
	pinning.Reconnect()
	c.AnnotatePod(c.Pods("web")[0], moveTo+"n3")
	r.Await(pinsFail)
	c.Deploy(bed.Deployment("other", 1))
	c.ExpectMoves(0)

	configs := c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	config, err := configs.Get(t.Context(), "reseat-pin", metav1.GetOptions{})
	c.Must(err)
	config.Webhooks[0].ClientConfig.CABundle = bundle
	_, err = configs.Update(t.Context(), config, metav1.UpdateOptions{})
	c.Must(err)

	c.AwaitLayout(bed.Layout{"n3": 1}, "web")
	c.ExpectMoves(1)
}

func TestPinNeedsItsCertificate(t *testing.T) {
	t.Parallel()
	expectRefusal(t, bed.Exec(t, bed.Binary(t), nil, "--pin"), "--pin needs --pin-cert-dir")
	expectRefusal(t, bed.Exec(t, bed.Binary(t), nil, "--pin", "--pin-cert-dir="+t.TempDir()), "tls.crt")
	expectRefusal(t, bed.Exec(t, bed.Binary(t), nil, "--pin", "--pin-address=10260"), "--pin-address")
}
