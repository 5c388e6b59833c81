package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/controller/status"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

func withPreset(preset policy.Preset) option {
	return func(o *Options) { o.Policy = preset.Policy(strategies.Catalog) }
}

// homelabAfterAPowerCut has every pod and every image on n0. It returns the amd64 nodes.
func (s story) homelabAfterAPowerCut() (nodes []string) {
	first := Node("n0").Size(pick(s, "12", "16"), "32Gi")
	for i := range 35 + s.dice.IntN(20) {
		name := fmt.Sprint("app", i)
		pod := Pod(name).Image(name+":1").Requests(pick(s, "", "10m", "50m", "100m", "250m"), pick(s, "", "64Mi", "256Mi", "512Mi", "1Gi"))
		switch first.Caches(name + ":1"); s.dice.IntN(12) {
		case 0:
			pod.Volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/dev/dri"}}).Label("protected", "yes")
		case 1, 2, 3, 4, 5, 6, 7:
			s.add(NetworkVolume(name))
			pod.Claim(name).Created(Now.Add(-time.Hour - 40*time.Second))
		}
		s.deploy(pod, "n0")
	}
	s.deploy(Pod("dns").Priority(2_000_000_000).PrefersApart(corev1.LabelHostname), "n0", "n0")
	s.setNodes(first, Node("pi").Label(corev1.LabelArchStable, "arm64"))
	nodes = []string{"n0"}
	for i := range 1 + s.dice.IntN(3) {
		nodes = append(nodes, fmt.Sprint("n", i+1))
		s.setNodes(Node(nodes[i+1]).Size(pick(s, "4", "6", "8"), pick(s, "12Gi", "16Gi", "32Gi")))
	}
	s.change(func() {
		s.quirks.fate = func(pod PodBuilder) fate {
			return fate{mounts: time.Duration(len(pod.Shrunk().Volumes.Claims)) * 40 * time.Second}
		}
	})
	return nodes
}

func (w *world) gapAmong(nodes []string) (gap float64) {
	w.change(func() {
		var loads []float64
		for _, name := range nodes {
			loads = append(loads, strategies.Load(w.truth.Node(name)))
		}
		gap = slices.Max(loads) - slices.Min(loads)
	})
	return gap
}

func TestHomelabsEndBalanced(t *testing.T) {
	var shares []float64
	var sum float64
	for seed := range *seeds / 4 {
		simulate(t, seed, func(w *world) {
			nodes := story{w, rand.New(rand.NewPCG(seed, 2))}.homelabAfterAPowerCut()
			before := w.gapAmong(nodes)
			w.run(withPreset(policy.Homelab), withPins)
			w.pass(3 * time.Hour)

			closed := 1 - w.gapAmong(nodes)/before
			shares, sum = append(shares, closed), sum+closed
			moves := map[string]int{}
			for _, e := range w.evicted() {
				app := e.move.Pod.Labels["app"]
				if moves[app]++; moves[app] > 1 && app != "dns" || e.move.Pod.Labels["protected"] != "" {
					t.Errorf("seed %d: %s should have stayed: %v", seed, app, e)
				}
			}
			if moves["dns"] == 0 || w.layout()["pi"] > 0 {
				t.Errorf("seed %d: dns moved %d times, and the pods lie %v", seed, moves["dns"], w.layout())
			}
		})
	}
	mean := sum / float64(len(shares))
	t.Logf("%d homelabs closed %.0f%% of their gap on average, and the worst %.0f%%", len(shares), 100*mean, 100*slices.Min(shares))
	if mean < 0.85 {
		t.Error("want 85%")
	}
}

func TestAClusterThatRestsOutOfBalanceIsAdvised(t *testing.T) {
	simulate(t, 1, func(w *world) {
		story{w, rand.New(rand.NewPCG(1, 2))}.homelabAfterAPowerCut()
		p := w.run()
		w.pass(time.Hour)
		p.expectLogged(1, "rests out of balance", "are held for their claims. With --preset homelab")
		snapshot, err := p.Snapshot(w.t.Context())
		if err != nil || !slices.ContainsFunc(snapshot.Banners, func(b status.Banner) bool { return b.Kind == status.OutOfBalance }) {
			t.Errorf("the page has the banners %v, and %v", snapshot.Banners, err)
		}
	})
}
