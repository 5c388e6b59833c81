package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	followEvery = 500 * time.Millisecond
	// restTime is how long nothing may change before a hold is taken for the last word.
	restTime = 3 * time.Second
	// silenceTime is how long the controller gets to say something new about a pod.
	// It outlasts a failover.
	silenceTime = 20 * time.Second
)

// follower tells how a request is going, from the pods and the controller's state.
type follower struct {
	request *request
	store   *state.Store
	out     io.Writer

	// before is the state from before the request. What is in it is no answer.
	before         state.State
	pods           []*followed
	began, changed time.Time
	// cleared says that none of the pods is there any more.
	cleared bool
}

type followed struct {
	*cluster.Pod
	standing
	// newcomer marks a pod that came to the node after the request, and not as the replacement of one that left it.
	newcomer bool
}

// standing is how one pod's move is going.
type standing struct {
	stage stage
	text  string
}

type stage uint8

const (
	unanswered stage = iota
	underWay
	held
	// heldBefore is a hold that the controller may not have thought about again.
	heldBefore
	// vanished is gone, with no record of a move.
	vanished
	moved
	failed
)

func newFollower(r *request, store *state.Store, out io.Writer) *follower {
	return &follower{request: r, store: store, out: out}
}

// begin reads how things stand before the request is made.
func (f *follower) begin(ctx context.Context) (err error) {
	if f.before, err = f.store.Read(ctx); err != nil && !errors.Is(err, state.ErrMissing) {
		return fmt.Errorf("the move can't be followed (%w): pass --wait=false to ask for it all the same", err)
	}
	f.began = time.Now().Truncate(time.Second) // the API server keeps whole seconds
	pods, _, err := f.request.pods(ctx)
	for _, pod := range pods {
		f.pods = append(f.pods, &followed{Pod: pod})
	}
	return err
}

// follow returns nil when every pod has moved.
func (f *follower) follow(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	f.changed = time.Now()
	for read := time.Now(); ; {
		stands, err := f.look(ctx)
		switch now := time.Now(); {
		case ctx.Err() != nil:
			return f.verdict(fmt.Sprintf("still waiting after %s", timeout))
		case err != nil && now.Sub(read) > silenceTime:
			return fmt.Errorf("lost sight of the move: %w", err)
		case err != nil:
		case !stands && !f.cleared:
			return errRequestGone
		case f.settled(now):
			return f.verdict("")
		default:
			read = now
		}
		select {
		case <-ctx.Done():
		case <-time.After(followEvery):
		}
	}
}

var errRequestGone = errors.New("someone withdrew the request")

// look prints a line for each pod that stands otherwise than before.
func (f *follower) look(ctx context.Context) (stands bool, err error) {
	present, stands, err := f.request.pods(ctx)
	if err != nil {
		return false, err
	}
	now, err := f.store.Read(ctx)
	if err != nil && !errors.Is(err, state.ErrMissing) {
		return false, err
	}
	byUID, barred := map[types.UID]*cluster.Pod{}, map[string]string{}
	for _, pod := range present {
		if byUID[pod.UID] = pod; !slices.ContainsFunc(f.pods, func(known *followed) bool { return known.UID == pod.UID }) {
			sibling := slices.ContainsFunc(f.pods, func(known *followed) bool { return !known.newcomer && known.Workload() == pod.Workload() })
			f.pods = append(f.pods, &followed{Pod: pod, newcomer: f.request.ofNode() && (!sibling || pod.Created.Before(f.began))})
		}
		if _, read := barred[pod.Namespace]; !read {
			barred[pod.Namespace] = f.bar(ctx, pod.Namespace, &now)
		}
	}
	f.cleared = len(present) == 0
	for _, pod := range f.pods {
		next := f.standingOf(pod, byUID[pod.UID], barred[pod.Namespace], &now)
		if next != pod.standing {
			f.changed = time.Now()
		}
		told := pod.text
		if pod.standing = next; next.text != told && next.stage != unanswered && next.stage != heldBefore && next.stage != vanished {
			fmt.Fprintf(f.out, "[%d/%d] %s: %s\n", f.count(moved, failed, vanished), len(f.pods), pod, terminal.Clean(next.text))
		}
	}
	return stands, nil
}

// bar says why the controller would not look at a namespace, or returns "".
func (f *follower) bar(ctx context.Context, name string, now *state.State) string {
	namespace, err := f.request.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "" // the controller's silence will have to tell
	}
	marks := cluster.Marks(namespace.Annotations)
	if marks.Is(cluster.MarkEnabled, "true") || !marks.Has(cluster.MarkEnabled) && now.Flags["namespace-mode"] == string(planner.OptOut) {
		return ""
	}
	detail := "its namespace has not opted in"
	if marks.Is(cluster.MarkEnabled, "dry-run") {
		detail = "its namespace is in a dry run"
	}
	return holdText(move.HeldRequest{
		Reason: move.NotOptedIn, Detail: detail, Fix: fmt.Sprintf("run: kubectl annotate --overwrite namespace %s %s=true", name, cluster.MarkEnabled),
	})
}

// standingOf judges a pod. Present is nil if it is gone.
func (f *follower) standingOf(pod *followed, present *cluster.Pod, bar string, now *state.State) standing {
	if i := slices.IndexFunc(now.InFlight, func(r move.Record) bool { return r.UID == pod.UID }); i >= 0 {
		return standing{underWay, movingText(&now.InFlight[i])}
	}
	if present != nil && !present.Terminating {
		return f.holdOn(pod.UID, bar, now)
	}
	i := slices.IndexFunc(now.Recent, func(r move.Record) bool { return r.UID == pod.UID && !r.PutBack })
	switch {
	case present != nil && (i < 0 || f.request.ofNode()):
		return standing{underWay, "terminating"}
	case i >= 0:
		return f.outcomeOf(&now.Recent[i])
	case pod.stage == moved || pod.stage == failed:
		return pod.standing // later moves have pushed its record out
	}
	return standing{vanished, "gone"}
}

func (f *follower) holdOn(uid types.UID, bar string, now *state.State) standing {
	if bar != "" {
		return standing{held, bar}
	}
	// With several profiles there is a hold for each, and one that lets the pod go is enough.
	var found standing
	for _, hold := range now.Requests {
		switch {
		case hold.UID != uid:
		case hold.Reason.Passing(), hold.Reason == move.EvictionRefused, hold.Reason == move.PolicyLimit:
			return standing{underWay, "waiting for " + hold.Reason.WaitsFor()}
		case slices.Contains(f.before.Requests, hold):
			found = standing{heldBefore, holdText(hold)}
		default:
			found = standing{held, holdText(hold)}
		}
	}
	return found
}

func holdText(hold move.HeldRequest) string {
	text := fmt.Sprintf("held (%s): %s", hold.Reason, hold.Detail)
	if hold.Fix != "" {
		text += "; to change that: " + hold.Fix
	}
	return text
}

func movingText(record *move.Record) string {
	text := "moving"
	if record.Predicted != "" {
		text += " to " + record.Predicted
	}
	if record.Method == move.Surge {
		text += ", by surge"
	}
	if len(record.Steer) > 0 {
		text += ", steered"
	}
	if record.Pinned {
		text += ", pinned"
	}
	return text
}

func (f *follower) outcomeOf(record *move.Record) standing {
	switch {
	case record.Outcome == move.Helped && record.Landed != "":
		return standing{moved, fmt.Sprintf("moved, and %s is Ready on %s", record.Replacement, record.Landed)}
	case record.Outcome == move.Helped, record.Outcome == move.Cancelled:
		return standing{moved, "evicted, with no replacement to wait for"}
	case record.Outcome == move.DidNotHelp && f.request.ofNode():
		return standing{moved, "evicted, but " + record.Detail} // the replacement is followed in turn
	}
	return standing{failed, fmt.Sprintf("evicted, and the move ended %s: %s", record.Outcome, record.Detail)}
}

func (f *follower) count(stages ...stage) int {
	count := 0
	for _, pod := range f.pods {
		if slices.Contains(stages, pod.stage) {
			count++
		}
	}
	return count
}

// settled reports whether nothing more is to be expected. The controller's state
// trails the pods, so only a record of each move ends the wait at once.
func (f *follower) settled(now time.Time) bool {
	switch quiet := now.Sub(f.changed); {
	case f.count(underWay) > 0:
		return false
	case f.count(unanswered, heldBefore) > 0:
		return quiet >= silenceTime
	case f.count(held, vanished) > 0:
		return quiet >= restTime
	}
	return true
}

// verdict sums up. A cause that is not "" says why following stopped early.
func (f *follower) verdict(cause string) error {
	var lines, newcomers []string
	for _, pod := range f.pods {
		if pod.newcomer && pod.stage != moved && pod.stage != vanished && pod.stage != failed {
			newcomers = append(newcomers, pod.String())
		} else if pod.stage != moved && pod.stage != vanished {
			silence := fmt.Sprintf("no controller has answered in %s: check that reseat is running, and not in a dry run", f.store)
			lines = append(lines, fmt.Sprintf("\n  %s: %s", pod, terminal.Clean(cmp.Or(pod.text, silence))))
		}
	}
	switch {
	case len(lines) > 0:
		summary := fmt.Sprintf("%d of %d pods did not move", len(lines), len(f.pods))
		if cause != "" {
			summary = cause + ", and " + summary
		}
		return errors.New(summary + ":" + strings.Join(lines, ""))
	case len(newcomers) > 0:
		fmt.Fprintf(f.out, "Every pod that was on the %s has moved. These have come since, which a cordon would prevent: %s\n", f.request, terminal.Clean(strings.Join(newcomers, ", ")))
	case f.request.ofNode():
		fmt.Fprintf(f.out, "Cleared %s.\n", f.request)
	case f.count(vanished) > 0:
		fmt.Fprintf(f.out, "The %s is gone, with no record that reseat moved it.\n", f.request)
	}
	return nil
}
