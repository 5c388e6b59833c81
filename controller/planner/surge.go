package planner

import (
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// A refused eviction is tried again soon, because two pods are running meanwhile.
const (
	firstSurgeRetry   = 500 * time.Millisecond
	longestSurgeRetry = 30 * time.Second
)

// reviewSurge follows a released pod until it is evicted or the surge is given up.
// A surge that ends needs its pod no more, so tidy then puts that back.
func (p *Planner) reviewSurge(f *flight, now time.Time, progress *Progress) {
	if !p.stays(f.Pod) {
		f.evicted = now // by someone else, and the replacement is still to be judged
		p.review(f, now, progress)
		return
	}
	result, final := p.judgeSurge(f, now)
	if result.Outcome != f.stage {
		f.stage, f.since = result.Outcome, now
		progress.Wake |= move.OnMoves
	}
	if result.Landed != "" {
		p.real.limiter.Landed(f.Move, result.Landed)
	}
	deadline := f.released.Add(p.config.MoveTimeout)
	if p.hopelessSurge(f) {
		deadline = move.Earliest(deadline, f.since.Add(p.patience(f)))
	}
	if !final && now.Before(deadline) {
		progress.Next = move.Earliest(progress.Next, deadline)
		if result.Outcome == move.Helped {
			p.finishSurge(f, now, progress)
		}
		return
	}
	if result.Outcome == move.Helped {
		result.Outcome, result.Detail = move.DidNotHelp, "the replacement was Ready, but the pod could not be evicted in time"
		if f.refused.tries > 0 {
			result.Detail += ": " + f.refused.hold.Detail
		}
	}
	result.Evicted, result.PutBack = f.released, true
	p.end(f, result, now)
	progress.Ended, progress.Wake = append(progress.Ended, result), progress.Wake|move.OnMoves
}

// judgeSurge returns how the surge stands, and whether it must be given up now.
// Helped means that the replacement is Ready.
func (p *Planner) judgeSurge(f *flight, now time.Time) (result *move.Result, final bool) {
	if why := p.overtaken(f, now); why != "" {
		return &move.Result{Move: f.Move, Outcome: move.Cancelled, Detail: why, Ended: now}, true
	}
	if !p.stays(f.replacement) {
		detail := f.Pod.Workload().String() + " has made no replacement: its events may name a quota or a webhook"
		return &move.Result{Move: f.Move, Outcome: move.NeverCreated, Detail: detail, Ended: now}, false
	}
	asIfGone := *f
	asIfGone.left = now
	result, final = p.judge(&asIfGone, now)
	return result, final && result.Outcome != move.Helped
}

// overtaken says what has made the surge pointless, or returns "".
func (p *Planner) overtaken(f *flight, now time.Time) string {
	workload, released := f.Pod.Workload(), p.current(f.Pod).Released()
	f.shown = f.shown || released
	switch deployment, set := p.cluster.Owner(workload), p.cluster.Owner(f.Pod.OwnerKey()); {
	case f.shown && !released:
		return "someone else put the pod back"
	case deployment == nil || deployment.Deleting || set == nil || set.Deleting || set.UID != f.Pod.Owner.UID:
		return workload.String() + " was deleted"
	case deployment.Replicas < f.replicas.Desired:
		return workload.String() + " was scaled down"
	case p.rollingOut(f.Pod) || set.Replicas < f.replicas.Desired:
		return workload.String() + " began a rollout"
	}
	return p.calledOff(f, now)
}

// hopelessSurge reports whether the replacement is stuck, and not merely slow to
// start or waiting for a node to be added.
func (p *Planner) hopelessSurge(f *flight) bool {
	switch f.stage {
	case move.NeverCreated:
		return true
	case move.Pending:
		return f.To != ""
	case move.NeverReady:
		return stuckOn(p.current(f.replacement)) != ""
	default:
		return false
	}
}

// finishSurge asks for the eviction as soon as the workload can do without the pod.
func (p *Planner) finishSurge(f *flight, now time.Time, progress *Progress) {
	old, workload := p.current(f.Pod), f.Pod.Workload()
	others := p.cluster.Replicas(workload).Serving
	if p.cluster.Serving(old) {
		others--
	}
	if !f.shown || !p.cluster.Serving(p.current(f.replacement)) || others < f.replicas.Serving {
		return
	}
	for _, budget := range p.cluster.Budgets(old.PodClass) {
		if old.Ready && budget.Allowed == 0 {
			return // its status has yet to count the replacement
		}
	}
	waits := []time.Time{f.since.Add(p.cluster.Owner(workload).MinReady), f.refused.hold.Until}
	if hold := p.calm.hold(len(p.cluster.Nodes()), p.config.CalmTime, now); hold != nil {
		waits = append(waits, hold.Until)
	}
	for _, until := range waits {
		if now.Before(until) {
			progress.Next = move.Earliest(progress.Next, until)
			return
		}
	}
	if at, granted := p.real.limiter.SecondTurn(f.Move, now); granted {
		f.asked, progress.Due = true, append(progress.Due, f.Move)
	} else {
		progress.Next = move.Earliest(progress.Next, at)
	}
}

// retrySurge keeps a surge in flight although its eviction was refused.
func (p *Planner) retrySurge(f *flight, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	p.real.limiter.Sent(f.Move, now)
	f.asked, f.evicted, f.doubt = false, time.Time{}, nil
	if f.refused.tries++; hold != nil {
		f.refused.hold = *hold
	}
	f.refused.hold.Until = now.Add(min(longestSurgeRetry, max(retryAfter, ratelimit.Delay(f.refused.tries, firstSurgeRetry, longestSurgeRetry))))
}
