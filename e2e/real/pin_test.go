//go:build real && linux

package real

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"reseat.dev/reseat/e2e/bed"
)

// The test plays cert-manager's part: it issues what the Certificate asks for, and injects it where the annotation says.
func TestAnUpgradeHandsTheCertificateToCertManager(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2")...)
	defineKinds(t, c, "cert-manager.io", "Issuer", "Certificate")
	r := Install(t, c, "pin: true")
	r.Await("Pinning, since")

	r.helm("upgrade", "reseat", filepath.Join(bed.Root(t), "deploy", "chart"), "--reuse-values", "--set=pinCertificate.certManager=true")
	webhooks := c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	webhook, err := webhooks.Get(t.Context(), "reseat-pin", metav1.GetOptions{})
	c.Must(err)
	namespace, name, _ := strings.Cut(webhook.Annotations["cert-manager.io/inject-ca-from"], "/")
	asked := strings.Fields(kubectl(t, c, "get", "certificate", name, "-n", namespace, "-o=jsonpath={.spec.secretName} {.spec.dnsNames[0]} {.spec.issuerRef.name}"))
	kubectl(t, c, "get", "issuer", asked[2], "-n", namespace)
	cert, key, err := certutil.GenerateSelfSignedCertKey(asked[1], nil, nil)
	c.Must(err)
	kubectl(t, c, "create", "secret", "tls", asked[0], "-n", namespace,
		"--cert="+bed.File(t, "tls.crt", string(cert)), "--key="+bed.File(t, "tls.key", string(key)))
	webhook.Webhooks[0].ClientConfig.CABundle = cert
	_, err = webhooks.Update(t.Context(), webhook, metav1.UpdateOptions{FieldManager: "cert-manager-cainjector"})
	c.Must(err)
	kubectl(t, c, "rollout", "status", "deploy/reseat", "-n", namespace)
	c.Await("a leader to count on pins again", func() bool { return len(r.Lines("Pinning, since")) > 1 })

	r.helm("upgrade", "reseat", filepath.Join(bed.Root(t), "deploy", "chart"), "--reuse-values")
	webhook, err = webhooks.Get(t.Context(), "reseat-pin", metav1.GetOptions{})
	if c.Must(err); !bytes.Equal(webhook.Webhooks[0].ClientConfig.CABundle, cert) {
		t.Error("the next upgrade took the injected certificate away")
	}
}

func TestPinsThroughAPowerCutThatTakesReseatDown(t *testing.T) {
	t.Parallel()
	c := New(t)
	// The API server reaches Services through n1, so reseat is kept off it until the power cut.
	c.AddNodes(small("n1", "n2", "n3")...)
	apps := bed.Names("app", 9)
	c.Deploy(bed.Singles("app", len(apps), app())...)
	c.Taint("n1", "reserved:NoSchedule")
	r := Install(t, c, "pin: true\npolicy: {apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{name: load, pluginConfig: [{name: Rebalance}], plugins: {balance: {enabled: [Rebalance]}}}]}")
	r.Await("Pinning, since")
	c.Untaint("n1", "reserved")
	c.AwaitRest()

	c.PowerOff("n2", "n3")
	c.AwaitLayout(bed.Layout{"n1": len(apps)}, apps...)
	c.PowerOn("n2", "n3")
	c.Await("the pods to spread again", func() bool { return c.Layout(apps...).Gap("n1", "n2", "n3") <= 3 })
	c.Await("a leader to count on pins again", func() bool { return len(r.Lines("Pinning, since")) > 1 })
	c.AwaitRest()

	// The taint makes the scheduler shun that node, so only a pin can take the pod there.
	earlier, pod := len(c.EverGated()), c.Pods(apps[0])[0]
	to := map[bool]string{true: "n2", false: "n1"}[pod.Spec.NodeName == "n1"]
	c.Taint(to, "shunned:PreferNoSchedule")
	c.AnnotatePod(pod, "reseat.dev/move-to="+to)
	c.AwaitLayout(bed.Layout{to: 1}, apps[0])

	gated := c.EverGated()
	for _, pod := range gated {
		t.Logf("%s was gated for %v", pod.Name, pod.Lifted.Sub(pod.Seen))
		if pod.Node != pod.Nominated {
			t.Errorf("%s was nominated to %q, and landed on %q", pod.Name, pod.Nominated, pod.Node)
		}
	}
	if len(gated) == earlier {
		t.Error("the requested move was not pinned")
	}
	r.Uninstall()
	c.Scale(apps[0], 2)
	c.Await("pods to be created with the chart gone", func() bool { return c.Ready(apps[0]) == 2 })
	if left := append(c.Gated(bed.PinGate), c.Gated(bed.PlaceholderGate)...); len(left) > 0 {
		t.Errorf("%s was left gated", left[0].Name)
	}
}
