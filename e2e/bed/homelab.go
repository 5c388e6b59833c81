package bed

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/kubelet"
)

// A Homelab is four unequal nodes after a power cut. Only the first has power, and it has every pod and every image.
type Homelab struct {
	// Nodes are amd64, and Pi is the arm64 node.
	Nodes []string
	Pi    string
	// Staying are the workloads whose data would not follow them.
	Staying []string
}

// The homelab's workloads of one replica.
var (
	withVolumes = strings.Fields(`audiobooks backup blog bookmarks budget calendar chat comics contacts dashboards documents ebooks feeds files
		forum git heating history inventory lights logs mail maps metrics movies music notes photos podcasts recipes series tasks vault wiki`)
	stateless = strings.Fields("alerts certs clock ddns gitops homepage login mailer printer proxy search speedtest status tools tunnel uptime vpn weather")
)

// Homelab sets that scene, with 60 workloads. From then on a network volume takes so long to attach.
func (c *Cluster) Homelab(attach time.Duration) Homelab {
	c.t.Helper()
	lab := Homelab{Nodes: []string{"n1", "n2", "n3"}, Pi: "pi", Staying: []string{"zigbee", "camera", "database", "storage"}}
	c.AddNodes(Node("n1").Size("12", "32Gi"), Node("n2").Size("6", "16Gi").Off(), Node("n3").Size("4", "12Gi").Off(),
		Node(lab.Pi).Label(corev1.LabelArchStable+"=arm64").Off())
	hostPath := func(path string) corev1.VolumeSource {
		return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}
	}
	c.Volume("database", Hostname+"=n1")
	workloads := []*Workload{
		Deployment("coredns", 2).PrefersApart().With(func(t *corev1.PodTemplateSpec) { t.Spec.PriorityClassName = "system-cluster-critical" }),
		Deployment("ingress", 2), Deployment("web", 3), Deployment("api", 3),
		Deployment("zigbee", 1).Mounts(hostPath("/dev/ttyUSB0")), Deployment("camera", 1).Mounts(hostPath("/srv/clips")),
		StatefulSet("database", 1).Claims("database"), Deployment("storage", 1).Label("longhorn.io/component=share-manager"),
	}
	sizes := [][2]string{{"50m", "256Mi"}, {"10m", "512Mi"}, {"", ""}, {"250m", "1Gi"}, {"100m", "128Mi"}}
	for i, name := range slices.Concat(withVolumes, stateless) {
		w := Deployment(name, 1).Requests(sizes[i%len(sizes)][0], sizes[i%len(sizes)][1])
		if i < len(withVolumes) {
			c.Volume(name, "")
			w.Claims(name)
		}
		if i%6 == 0 {
			w.Mounts(hostPath("/etc/localtime")) // a volume that no container mounts for writing
		}
		workloads = append(workloads, w)
	}
	for _, w := range workloads {
		w.template.Spec.Containers[0].Image = "example/" + w.name + ":1"
		c.Kubelets.SetImageSize(w.template.Spec.Containers[0].Image, 600<<20)
	}
	c.Deploy(workloads...)
	c.Doom(kubelet.StartsAfter(attach), withVolumes...)
	return lab
}

// Load is the larger of the shares of a node's CPU and memory that its pods request. A missing request counts as the scheduler counts it.
func (c *Cluster) Load(name string) float64 {
	node, err := c.informers.Core().V1().Nodes().Lister().Get(name)
	c.Must(err)
	var cpu, memory int64
	for _, pod := range c.Pods() {
		if requests := pod.Spec.Containers[0].Resources.Requests; pod.Spec.NodeName == name {
			cpu, memory = cpu+cmp.Or(requests.Cpu().MilliValue(), 100), memory+cmp.Or(requests.Memory().Value(), 200<<20)
		}
	}
	return max(float64(cpu)/float64(node.Status.Allocatable.Cpu().MilliValue()), float64(memory)/float64(node.Status.Allocatable.Memory().Value()))
}

// LoadGap is the difference in Load between the fullest and the emptiest of the nodes.
func (c *Cluster) LoadGap(nodes ...string) float64 {
	loads := make([]float64, len(nodes))
	for i, node := range nodes {
		loads[i] = c.Load(node)
	}
	return slices.Max(loads) - slices.Min(loads)
}
