package bed

import (
	"cmp"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"
)

// The scheduling gates that reseat uses.
const (
	PinGate         = "reseat.dev/pin"
	PlaceholderGate = "reseat.dev/placeholder"
)

// Pinning is reseat's webhook as the manifests register it, with a relay in place of its Service.
type Pinning struct {
	c       *Cluster
	certDir string
	relay   net.Listener

	mu       sync.Mutex
	target   string
	accepted []net.Conn
}

// Pinning registers the webhook, and waits until the API server calls it.
func (c *Cluster) Pinning() *Pinning {
	c.t.Helper()
	relay, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	c.Must(err)
	p := &Pinning{c: c, certDir: c.t.TempDir(), relay: relay}
	go p.serve()
	c.t.Cleanup(func() {
		_ = relay.Close()
		p.RouteTo("")
	})

	manifests, err := os.ReadFile(filepath.Join(Root(c.t), "deploy", "kustomize", "pin", "webhook.yaml"))
	c.Must(err)
	var config registrationv1.MutatingWebhookConfiguration
	for document := range strings.SplitSeq(string(manifests), "\n---\n") {
		if strings.Contains(document, "kind: MutatingWebhookConfiguration") {
			c.Must(yaml.UnmarshalStrict([]byte(document), &config))
		}
	}
	config.Webhooks[0].ClientConfig = registrationv1.WebhookClientConfig{URL: new("https://" + relay.Addr().String() + "/pin"), CABundle: p.NewCertificate()}
	c.Create(&config)
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: pair("reseat.dev/probe=true")}, Spec: Pod("probe").template.Spec}
	c.Await("the API server to call the webhook", func() bool {
		_, err := c.Client.CoreV1().Pods(c.Namespace).Create(c.t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && p.Called()
	})
	return p
}

// NewCertificate replaces the files that reseat serves with, and returns the bundle that the API server would have to trust.
func (p *Pinning) NewCertificate() (bundle []byte) {
	p.c.t.Helper()
	bundle, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	p.c.Must(err)
	p.c.Must(os.WriteFile(filepath.Join(p.certDir, "tls.crt"), bundle, 0o600))
	p.c.Must(os.WriteFile(filepath.Join(p.certDir, "tls.key"), key, 0o600))
	return bundle
}

// Flags are for one more replica, which gets the calls from now on.
func (p *Pinning) Flags(more ...string) []string {
	p.c.t.Helper()
	address := FreeAddress(p.c.t)
	p.RouteTo(address)
	return append([]string{"--pin", "--pin-address=" + address, "--pin-cert-dir=" + p.certDir}, more...)
}

// RouteTo sends the calls to an address, or for "" nowhere. It ends the connections that are open.
func (p *Pinning) RouteTo(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.accepted {
		_ = conn.Close()
	}
	p.target, p.accepted = address, nil
}

// Called reports whether the API server has connected since the last RouteTo.
func (p *Pinning) Called() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.accepted) > 0
}

// Reconnect makes the API server shake hands again.
func (p *Pinning) Reconnect() { p.RouteTo(p.target) }

func (p *Pinning) serve() {
	for conn, err := p.relay.Accept(); err == nil; conn, err = p.relay.Accept() {
		p.mu.Lock()
		target := p.target
		p.accepted = append(p.accepted, conn)
		p.mu.Unlock()
		go func() {
			defer conn.Close()
			if replica, err := new(net.Dialer).DialContext(p.c.t.Context(), "tcp", target); err == nil {
				go func() {
					_, _ = io.Copy(replica, conn) // either side may end at any time
					_ = replica.Close()
				}()
				_, _ = io.Copy(conn, replica)
			}
		}()
	}
}

// Gated returns the pods that have a scheduling gate now.
func (c *Cluster) Gated(gate string) (pods []*corev1.Pod) {
	for _, pod := range c.Pods() {
		if HasGate(pod, gate) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// HasGate reports whether a pod has a scheduling gate.
func HasGate(pod *corev1.Pod, gate string) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: gate})
}

// A GatedPod is a pod that has had a pin's gate, as the watch showed it.
type GatedPod struct {
	Name string
	// Nominated is the last node that it was nominated to, and Node the one that it was bound to.
	Nominated, Node string
	// Lifted is zero while it has the gate.
	Seen, Lifted time.Time
}

// EverGated returns every pod that has had a pin's gate, in no order.
func (c *Cluster) EverGated() []GatedPod {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	return slices.Collect(maps.Values(c.recorder.gated))
}

func (r *recorder) observeGate(pod *corev1.Pod) {
	gated, known := r.gated[pod.UID]
	switch has := HasGate(pod, PinGate); {
	case !known && !has:
		return
	case !known:
		gated = GatedPod{Name: pod.Name, Seen: time.Now()}
	case !has && gated.Lifted.IsZero():
		gated.Lifted = time.Now()
	}
	gated.Nominated, gated.Node = cmp.Or(pod.Status.NominatedNodeName, gated.Nominated), pod.Spec.NodeName
	r.gated[pod.UID] = gated
}
