// Command demo plays a power cut on a real control plane, and shows reseat recovering from it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
	"reseat.dev/reseat/e2e/tools"
)

const exitInterrupted = 130

func main() {
	byHand := flag.Bool("by-hand", false, "leave the cluster running, and don't start reseat")
	flag.Parse()
	klog.SetLogger(klog.Logger{}) // client-go would write into the picture
	os.Exit(run(*byHand))
}

func run(byHand bool) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	out := newScreen(os.Stdout)
	act := playPowerCut
	if byHand {
		act = leaveRunning
	}
	switch finished := perform(ctx, func(t bed.T) {
		c, lab := setUp(t, out)
		act(t, c, lab, out)
	}); {
	case finished:
		return 0
	case ctx.Err() != nil:
		out.print("\nInterrupted. The cluster is gone.")
		return exitInterrupted
	default:
		return 1
	}
}

func setUp(t bed.T, out *screen) (*bed.Cluster, bed.Homelab) {
	step := func(name string) { out.print("  " + out.paint(dim, "· "+name)) }
	out.print("", out.paint(bold, "Setting up a real Kubernetes control plane, with simulated kubelets"))
	step("Building reseat")
	bed.Binary(t)
	step("Finding the Kubernetes programs")
	bed.Tool(t, "kube-apiserver")
	c := bed.NewPrivate(t, controlplane.Options{Progress: step})
	step("Starting the 60 workloads of a homelab, on the one node that has power")
	return c, c.Homelab(attachTime)
}

func leaveRunning(t bed.T, c *bed.Cluster, lab bed.Homelab, out *screen) {
	c.PowerOn(append(lab.Nodes[1:], lab.Pi)...)
	kubectl, err := tools.Find(t.Context(), "kubectl")
	if err != nil {
		t.Logf("%v", err)
		kubectl = "kubectl"
	}
	out.print("", out.paint(bold, "The power is back, but every pod is still on n1"), "")
	out.print(bars(c, lab, out)...)
	out.print("", fmt.Sprintf("Namespace %s has opted in. In another terminal:", c.Namespace), "",
		"  export KUBECONFIG="+c.Plane.Kubeconfig,
		fmt.Sprintf("  %s get pods -n %s -o wide", kubectl, c.Namespace),
		"  bin/reseat plan",
		"  bin/reseat --preset homelab --bind-address=127.0.0.1",
		"", "Ctrl-C removes the cluster.")
	<-t.Context().Done()
}
