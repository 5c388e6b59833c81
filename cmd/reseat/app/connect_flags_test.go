package app

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// connectionWith parses the flags where there is no kubeconfig but any that they name.
func connectionWith(t *testing.T, line string) *connection {
	t.Helper()
	t.Setenv("KUBECONFIG", tempFile(t, ""))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	c, flags := &connection{}, pflag.NewFlagSet("test", pflag.ContinueOnError)
	c.addFlags(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	return c
}

// serverFlags starts an API server, and returns the flags that reach it.
func serverFlags(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return "-s " + server.URL + " --certificate-authority " + tempFile(t, string(authority))
}

func TestEveryCommandThatConnectsTakesKubectlsFlags(t *testing.T) {
	for _, program := range []string{"reseat", upstreamName} {
		connecting := 0
		for commands := []*cobra.Command{commandFor(program)}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
			if commands[0].Flag("kubeconfig") == nil {
				continue
			}
			connecting++
			for _, name := range []string{"as", "as-group", "server", "token", "request-timeout"} {
				if commands[0].Flag(name) == nil {
					t.Errorf("%s lacks --%s", commands[0].CommandPath(), name)
				}
			}
		}
		if connecting == 0 {
			t.Errorf("no command of %s connects", program)
		}
	}
}

func TestTheFlagsOverrideTheKubeconfig(t *testing.T) {
	seen := make(chan string, 1)
	server := serverFlags(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprint(r.Header["Authorization"], r.Header["Impersonate-User"], r.Header["Impersonate-Group"])
		http.NotFound(w, r)
	})
	kubeconfig := tempFile(t, fmt.Sprintf(`
clusters: [{name: home, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: me, user: {tokenFile: %q}}]
contexts: [{name: home, context: {cluster: home, user: me}}]
current-context: home`, tempFile(t, "from-the-file")))
	client, err := connectionWith(t, server+" --token given --as ann --as-group ops --as-group dev --kubeconfig "+kubeconfig).clientset()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{}); len(seen) == 0 {
		t.Fatalf("the server was not asked: %v", err)
	}
	if got, want := <-seen, "[Bearer given] [ann] [ops dev]"; got != want {
		t.Errorf("the server saw %s, want %s", got, want)
	}
}

func TestTheFlagsOverrideAPodsServiceAccount(t *testing.T) {
	config := &rest.Config{BearerTokenFile: "the account's"}
	if err := connectionWith(t, "--as ann --as-group ops --client-certificate c --client-key k").override(config); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprintf("%s %s %s %s", config.Impersonate.UserName, config.Impersonate.Groups, config.CertFile, config.KeyFile), "ann [ops] c k"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRequestTimeoutSparesWatches(t *testing.T) {
	const limit = 100 * time.Millisecond
	server := serverFlags(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("timeout") {
			t.Errorf("the server is told to cut %s short", r.URL)
		}
		if r.URL.Path == "/api/v1/nodes" {
			w.(http.Flusher).Flush()
		}
		time.Sleep(5 * limit)
		fmt.Fprint(w, `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Node"}}`)
	})
	client, err := connectionWith(t, server+" --request-timeout "+limit.String()).clientset()
	if err != nil {
		t.Fatal(err)
	}
	nodes := client.CoreV1().Nodes()
	if _, err := nodes.Get(t.Context(), "n1", metav1.GetOptions{}); err == nil || !strings.Contains(err.Error(), "no answer within --request-timeout=100ms") {
		t.Errorf("a late answer gives %v, want a timeout", err)
	}
	if _, err := nodes.List(t.Context(), metav1.ListOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a late body gives %v, want a timeout", err)
	}
	events, err := nodes.Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer events.Stop()
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Errorf("the watch gives %v, want its late event", event)
	}
}

func TestMistakesInTheConnectionFlags(t *testing.T) {
	t.Setenv("KUBECONFIG", tempFile(t, ""))
	const server = "resume --token s3cret --server https://127.0.0.1:1 "
	for line, want := range map[string]string{
		server + "--request-timeout soon": `--request-timeout is "soon"`,
		server + "--request-timeout -1s":  `--request-timeout is "-1s"`,
		server + "--as-group ops":         "need --as",
		server + "--user ann":             `"ann" does not exist`,
		"resume -token=s3cret":            "write --token with two dashes",
	} {
		_, err := executeOn(t, commandFor("reseat"), "", line)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q and no token", line, err, want)
		}
	}
}
