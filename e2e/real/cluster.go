//go:build real && linux

package real

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
)

// names are the nodes that a cluster may have.
var names = bed.Names("n", maxNodes)

// New returns a cluster with no nodes yet. Its Nodes, AddNodes, PowerOff and PowerOn work on real ones, named n1 to n3.
func New(t bed.T) *bed.Cluster {
	t.Helper()
	network, err := newNetwork()
	if err != nil {
		t.Fatalf("%v", err)
	}
	r := &rack{network: network, dir: t.TempDir(), nodes: map[string]*node{}}
	c := bed.NewReal(t, controlplane.RealNodes{Address: network.gateway(), Services: network.services(), Names: names}, r)
	r.plane = c.Plane
	t.Cleanup(func() {
		var errs []error
		for _, n := range r.nodes {
			if t.Failed() {
				t.Logf("%s", n.logs())
			}
			errs = append(errs, n.cutPower())
		}
		c.Must(errors.Join(errs...))
	})
	return c
}

// A rack is a cluster's nodes. It implements bed.Machines.
type rack struct {
	network network
	plane   *controlplane.Plane
	dir     string
	nodes   map[string]*node
}

// Register boots a new node. Of the description it takes the name and the size, as far as the machine is that large.
func (r *rack) Register(_ context.Context, described *corev1.Node, powered bool) error {
	index := slices.Index(names, described.Name)
	if index < 0 || r.nodes[described.Name] != nil || !powered {
		return fmt.Errorf("can't add node %s: real nodes are named %v, and each is added once, with its power on", described.Name, names)
	}
	reserved, err := surplus(described.Status.Capacity)
	if err != nil {
		return err
	}
	n := &node{
		host: r.network.host(byte(index)), network: r.network, Gateway: r.network.gateway(), AllPods: r.network.pods(),
		Name: described.Name, Dir: filepath.Join(r.dir, described.Name), Reserved: &reserved,
		Kubeconfig: r.plane.KubeletKubeconfig(described.Name), ProxyKubeconfig: r.plane.ProxyKubeconfig(),
		CNIPlugins: filepath.Join(inside.Packages, "usr/lib/cni"), SandboxImage: sandboxImage, Images: inside.Images,
	}
	for i := range maxNodes {
		if i != index {
			n.Peers = append(n.Peers, r.network.host(byte(i)))
		}
	}
	if err := os.Mkdir(n.Dir, 0o755); err != nil {
		return err
	}
	r.nodes[n.Name] = n
	return n.boot()
}

// PowerOn boots a node again, with what it had on its disk.
func (r *rack) PowerOn(_ context.Context, name string) error { return r.with(name, (*node).boot) }

// PowerOff ends every process of a node with no warning.
func (r *rack) PowerOff(_ context.Context, name string) error { return r.with(name, (*node).cutPower) }

func (r *rack) with(name string, act func(*node) error) error {
	if r.nodes[name] == nil {
		return fmt.Errorf("there is no node %s", name)
	}
	return act(r.nodes[name])
}

// surplus is how much more CPU and memory the machine has than a node should.
func surplus(size corev1.ResourceList) (corev1.ResourceList, error) {
	var info syscall.Sysinfo_t
	if err := syscall.Sysinfo(&info); err != nil {
		return nil, err
	}
	cpu, memory := int64(runtime.NumCPU())*1000, int64(info.Totalram)*int64(info.Unit)
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(max(0, cpu-size.Cpu().MilliValue()), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(max(0, memory-size.Memory().Value()), resource.BinarySI),
	}, nil
}
