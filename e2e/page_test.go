//go:build browser

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"reseat.dev/reseat/e2e/bed"
)

const hostile = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`

func TestPageFollowsAPowerCut(t *testing.T) {
	b := openBrowser(t)
	c := bed.New(t)
	c.PowerCut()
	for node, zone := range map[string]string{"n1": "rack-a", "n2": "rack-a", "n3": "rack-b"} {
		c.Label(node, bed.Zone+"="+zone)
	}
	c.Label("n1", "disk=ssd")
	c.Deploy(bed.Deployment("db", 1).Requires("disk=ssd"))
	address := bed.FreeAddress(t)
	r := c.Start("--status-address="+address, "--settle-time=1s", "--eviction-qps=2")
	b.visit("http://" + address)
	b.await("#nodes", "rack-a", "rack-b", "31 pods", "down")
	b.await("#state", "Watching")
	evaluate[bool](b, `window.neverReloaded = true`)

	t.Log("The nodes come back one by one, and the page follows.")
	c.Label("n1", "disk-")
	b.await("#holds", "NoRoom", "waiting for a node with room")
	evaluate[bool](b, `(window.chosen = document.querySelector('#nodes a')).focus(), true`)
	c.PowerOn("n2")
	b.await("#timeline", "Node n2 opened", "Ready again", "Rebalance", "Helped")
	b.await("#holds", "NodeExpected")
	c.PowerOn("n3")
	b.await("#timeline", "Node n3 opened")
	c.AwaitMoves(16)
	b.capture("light")
	helped := slices.DeleteFunc(c.AwaitRest(), func(m bed.Move) bool { return m.To == m.From })
	b.await("#tiles", fmt.Sprintf("%d helped", len(helped)), "0 in flight")
	for node, pods := range c.Layout() {
		b.await(fmt.Sprintf(".node[data-key=%s]", node), fmt.Sprintf("%d pods", pods))
	}
	b.expect("updates kept the page and its focus", `window.neverReloaded && document.activeElement === window.chosen`)

	t.Log("A click on a pod explains it, whether it is gone or held.")
	b.click(".move .pod")
	b.await("#drawer", "Gone", "moved it, because", "Replacement", "Helped")
	b.capture("moved-pod")
	b.press(kb.Escape)
	db := c.Pods("db")[0]
	b.search(db.Namespace + "/" + db.Name + kb.Enter)
	b.await("#drawer", "Held", "Waiting for a node with room", "NodeAffinity")
	b.capture("held-pod")
	b.press(kb.Escape)

	t.Log("The keyboard reaches a node, and from there a pod.")
	b.search(kb.Backspace)
	b.expect("an empty search shows no results", `document.querySelector('#found').hidden`)
	b.press(kb.Tab)
	evaluate[bool](b, `window.chosen = document.activeElement, true`) // the search has rebuilt the list
	b.press(kb.Enter)
	b.await("#drawer", "n1", "CPU", db.Name)
	b.capture("node")
	b.press(kb.Tab + kb.Enter)
	b.await("#drawer", "Stays", "could win")
	b.capture("staying-pod")
	b.press(kb.Escape)
	b.expect("Escape gave the focus back", `!document.querySelector('#drawer').open && document.activeElement === window.chosen`)

	t.Log("The search finds a pod by a part of its name, by its workload, and as kubectl names it.")
	for _, text := range []string{db.Name[3:], "deployment/db", "pod/" + db.Name} {
		b.search("nothing-at-all")
		b.await("#found", "0 found")
		b.search(text)
		b.await("#found", "1 found", db.Name)
	}
	b.search("node/n2" + kb.Enter)
	b.await("#drawer", "n2", "CPU")
	b.press(kb.Escape)
	b.search(kb.Backspace)

	t.Log("A pause shows, with its reason as text.")
	c.Command("pause", "--reason", hostile).Succeeds()
	b.await("#banners", "Paused", hostile, "reseat resume")
	b.expect("no markup came of it", `!document.querySelector('main img, main script')`)
	b.look("dark", 1280, 800)
	b.expect("the page is dark", `getComputedStyle(document.body).backgroundColor.match(/\d+/g).every(level => level < 40)`)
	b.capture("dark")
	b.look("light", 390, 1500)
	b.capture("narrow")
	b.expectFitForAPhone()
	c.Command("resume").Succeeds()
	b.await("#state", "Watching")

	t.Log("The page says when reseat is gone, and picks up the next one.")
	r.Signal(syscall.SIGSTOP)
	b.await("#banners", "No answer from reseat", "busy or frozen")
	r.Signal(syscall.SIGCONT)
	b.await("#state", "Watching")
	r.Stop()
	b.await("#banners", "No answer from reseat", "port-forward")
	policy := c.Policy(taints)
	c.Start("--status-address="+address, "--dry-run", policy)
	b.await("#banners", "Dry run")
	c.Taint("n3", retired)
	b.await("#timeline", "Node n3 was tainted", "Would move")
	b.await(".node[data-key=n3]", "tainted")
	c.Must(os.WriteFile(strings.TrimPrefix(policy, "--policy-config-file="), []byte("profiles: ["), 0o600))
	b.await("#banners", "Policy rejected", "policy.yaml")
	b.look("light", 1280, 800)
	b.capture("dry-run")
}

// TestPageAtItsLimits shows the real page made-up snapshots.
func TestPageAtItsLimits(t *testing.T) {
	b := openBrowser(t)
	address := bed.FreeAddress(t)
	kubeconfig := bed.File(t, "kubeconfig", fmt.Sprintf(`{"current-context": "away",
		"contexts": [{"name": "away", "context": {"cluster": "away"}}],
		"clusters": [{"name": "away", "cluster": {"server": "https://%s"}}]}`, bed.FreeAddress(t)))
	bed.Exec(t, bed.Binary(t), nil, append(bed.LoopbackFlags(), "--kubeconfig="+kubeconfig, "--status-address="+address)...).Await("Waiting for the API server")
	b.visit("http://" + address)
	b.await("#banners", "Connecting", "waiting for the API server")

	b.visit(standIn(t, address, fixed(largeSnapshot())))
	b.await("#size", "5,000 nodes")
	b.await("#holds", "DisruptionBudget", "9,000")
	b.await("#timeline", "Surging", "steered", "1 failed", "1 overdue", "The replacement is ErrImagePull")
	b.expect("the page stays small", `document.querySelectorAll('*').length < 3000`)
	b.capture("large")
	b.click(".trigger summary")
	b.await("#timeline", "checkout-7f9c6d-00039", "Never Ready", "ImagePullBackOff")
	b.click(".skyline")
	b.await("#drawer", "ip-10-")
	b.press(kb.Escape)
	b.search("ip-10-19-135")
	b.await("#nodes", "1 of 5,000 match")

	t.Log("Updates unfold an only reason, and keep the focus when a move folds away.")
	var moves atomic.Int32
	moves.Store(5)
	b.visit(standIn(t, address, func() object { return growingSnapshot(int(moves.Load())) }))
	b.await("#holds", "NoRoom", "Throttled")
	b.expect("a long namespace leaves the pod's name whole", `[...document.querySelectorAll('.move .pod .name')].every(e => e.scrollWidth <= e.clientWidth)`)
	b.expect("a replacement that was never created has no route", `!document.querySelector('#timeline').innerText.includes('→')`)
	b.expect("62.5 rounds as in messages", `document.querySelector('.node .load').innerText === '62%'`)
	evaluate[bool](b, `document.querySelector('.move:last-child .pod').focus(), true`)
	moves.Store(6)
	b.await("#holds", "No node has room")
	b.expect("the fold has the focus", `document.activeElement.matches('.trigger summary')`)
	b.look("light", 320, 1500)
	b.capture("phone")
	b.expectFitForAPhone()
	b.look("light", 1280, 800)

	b.visit(standIn(t, address, fixed(hostileSnapshot())))
	b.await("#banners", "API server lost", "Breaker tripped", "Policy rejected", "Paused", "On standby", "No namespace has opted in", "Dry run", "Outside the move window")
	for _, part := range []string{"#banners", "#nodes", "#holds", "#timeline"} {
		b.await(part, hostile)
	}
	b.expect("no markup came of it", `!document.querySelector('main img, main script') && !document.body.innerText.includes('\u202e')`)
	b.look("dark", 1280, 1300)
	b.capture("banners")
	b.look("dark", 390, 800)
	b.capture("banners-narrow")
}

// search types into the search box, which it reaches by its shortcut.
func (b *browser) search(text string) {
	b.t.Helper()
	evaluate[bool](b, `document.activeElement.blur(), true`)
	b.press("/" + text)
}

func (b *browser) expectFitForAPhone() {
	b.t.Helper()
	b.expect("everything can be tapped", `[...document.querySelectorAll('main a, main summary')].filter(e => e.checkVisibility())
		.every(e => e.getBoundingClientRect().height >= 43 && e.getBoundingClientRect().width >= 43)`)
	broken := evaluate[[]string](b, `{
		const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
		for (let text; text = texts.nextNode();) {
			for (const word of text.data.matchAll(/\b[a-z]{2,20}\b/gi)) {
				range.setStart(text, word.index);
				range.setEnd(text, word.index + word[0].length);
				if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
			}
		}
		broken;
	}`)
	if len(broken) > 0 {
		b.t.Errorf("these words break in the middle: %q", broken)
	}
}

func fixed(snapshot object) func() object { return func() object { return snapshot } }

// standIn serves reseat's page, with other snapshots.
func standIn(t *testing.T, reseat string, snapshot func() object) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: reseat}))
	mux.HandleFunc("/data/snapshot", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(snapshot()) // the browser may have left
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// object is a JSON object.
type object map[string]any

func ago(seconds float64) time.Time {
	return time.Now().Add(-time.Duration(seconds * float64(time.Second)))
}

func largeSnapshot() object {
	random := rand.New(rand.NewPCG(1, 2))
	nodeName := func(i int) string { return fmt.Sprintf("ip-10-%d-%d.internal", i/256, i%256) }
	var nodes, moves, held []object
	for i := range 5000 {
		node := object{"name": nodeName(i), "zone": "eu-west-1" + string(rune('a'+i%3)), "load": min(99, max(5, 66+13*random.NormFloat64())), "pods": 30}
		switch {
		case i%3 == 2 && i%5 == 0:
			node["load"] = 8 * random.Float64()
		case i%97 == 0:
			node["state"] = "down"
		}
		nodes = append(nodes, node)
	}
	for i := range 40 {
		m := object{
			"namespace": "shop", "pod": fmt.Sprintf("checkout-7f9c6d-%05d", i), "uid": fmt.Sprint(i), "strategy": "Rebalance", "why": "its node is at 99% load",
			"method": "Surge", "phase": "Surging", "steer": []string{nodeName(i)}, "from": nodeName(i), "predicted": nodeName(15*i + 5), "started": ago(float64(2 + 2*i)),
		}
		if i > 2 {
			m["outcome"], m["ended"], m["method"], m["steer"] = "Helped", ago(float64(2*i-4)), "Evict", nil
		}
		if i == 2 {
			m["phase"], m["overdue"], m["cause"] = "Starting", true, "the replacement is ErrImagePull"
		}
		if i == 5 {
			m["outcome"], m["detail"] = "NeverReady", "its replacement is in ImagePullBackOff"
		}
		moves = append(moves, m)
		held = append(held, object{"namespace": "shop", "pod": m["pod"], "strategy": "Rebalance", "why": m["why"], "detail": "its budget allows no disruption"})
	}
	return object{
		"synced": true, "leading": true, "pods": 150000, "namespaces": 212, "gap": 99, "nodes": nodes,
		"throttle": object{"tokens": 13.5, "burst": 50, "qps": 10, "inFlight": 3, "maxInFlight": 20, "queued": 1000},
		"timeline": []object{{"text": "NodeOpened " + nodeName(5) + " added", "at": ago(84), "moves": moves, "held": 10000}},
		"holds": []object{
			{"reason": "DisruptionBudget", "waitsFor": "the disruption budget to allow it", "count": 9000, "pods": held[:25]},
			{"reason": "Throttled", "waitsFor": "its turn", "passing": true, "count": 1000, "pods": held[:25]},
		},
	}
}

// growingSnapshot has two reasons for holds up to five moves, and then one.
func growingSnapshot(count int) object {
	namespace, start := strings.Repeat("platform-", 7), time.Unix(1e9, 0)
	var moves []object
	for i := count; i > 0; i-- {
		moves = append(moves, object{
			"namespace": namespace, "pod": fmt.Sprint("web-", i), "uid": fmt.Sprint(i), "strategy": "RemovePodsViolatingNodeTaints", "why": "its node is tainted",
			"method": "Evict", "from": "n1", "predicted": "n2", "outcome": "NeverCreated", "started": start, "ended": start,
		})
	}
	held := []object{{"namespace": namespace, "pod": "db-0", "node": "n1", "strategy": "Rebalance", "why": "its node is full", "detail": "no node has room"}}
	holds := []object{{"reason": "NoRoom", "waitsFor": "a node with room", "count": 9, "pods": held}}
	if count <= 5 {
		holds = append(holds, object{"reason": "Throttled", "waitsFor": "its turn", "count": 9, "pods": held})
	}
	return object{
		"synced": true, "leading": true, "pods": 9, "namespaces": 1, "gap": 0, "holds": holds, "nodes": []object{{"name": "n1", "load": 62.5, "pods": 9, "state": "sick"}},
		"throttle": object{"tokens": 5, "burst": 5, "qps": 0.1, "inFlight": 0, "maxInFlight": 20, "queued": 0},
		"timeline": []object{{"text": "NodeTainted n1 retired", "at": start, "moves": moves}},
	}
}

func hostileSnapshot() object {
	text := hostile + "\u202e" + strings.Repeat("x", 100)
	with := func(o object, fields ...string) object {
		for _, field := range fields {
			o[field] = text
		}
		return o
	}
	var banners []object
	for _, kind := range []string{"watchesBroken", "tripped", "policyRejected", "paused", "standby", "noNamespace", "dryRun", "outsideWindow"} {
		banners = append(banners, with(object{"kind": kind}, "detail"))
	}
	moved := with(object{"started": ago(1), "ended": ago(0)}, "namespace", "pod", "strategy", "why", "method", "from", "landed", "detail")
	moved["outcome"] = "Pending"
	held := with(object{}, "namespace", "pod", "node", "strategy", "why", "detail", "fix")
	return object{
		"synced": true, "leading": true, "pods": 1, "namespaces": 0, "gap": 0, "banners": banners,
		"throttle": object{"tokens": 5, "burst": 5, "qps": 0.1, "inFlight": 0, "maxInFlight": 20, "queued": 0},
		"nodes":    []object{with(object{"load": 250, "pods": 1}, "name", "zone")},
		"timeline": []object{with(object{"at": ago(2), "moves": []object{moved}}, "text")},
		"holds":    []object{with(object{"reason": "NoRoom", "count": 1, "pods": []object{held}}, "waitsFor")},
	}
}
