package triggers

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// MergeTime is how long a trigger waits for others, so that kubectl taint --all is
// seen as one change.
const MergeTime = 250 * time.Millisecond

// Queue has every waiting work item, each in one state. client-go's rate-limited work queue
// keeps the timers and the active items, in the order of their ranks. Only the deciding
// goroutine may use it.
type Queue struct {
	items items
	work  workqueue.TypedRateLimitingInterface[move.Key]
	pacer *pacer
	ready chan struct{}
	// turn is the key that was let out of the throttle's line and has not run yet, or zero.
	turn     move.Key
	deferral deferral
}

// NewQueue starts a queue. ShutDown stops it.
func NewQueue() *Queue {
	q := &Queue{items: newItems(), pacer: newPacer(), ready: make(chan struct{}, 1), deferral: deferral{merging: map[move.Key]struct{}{}}}
	ranked := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[move.Key]{Queue: &storage{ready: q.ready}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[move.Key]{Queue: ranked})
	q.work = workqueue.NewTypedRateLimitingQueueWithConfig[move.Key](q.pacer,
		workqueue.TypedRateLimitingQueueConfig[move.Key]{DelayingQueue: delaying})
	return q
}

// ShutDown stops the queue's timers.
func (q *Queue) ShutDown() { q.work.ShutDown() }

// Ready receives when a key has become due.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Now makes a key active.
func (q *Queue) Now(key move.Key, cause move.Cause) {
	q.items.trigger(key, active, cause)
	q.work.Add(key)
}

// Soon delays a key until MergeTime after its cause. If the loop has been busy since
// the cause, it still waits half of that, so that the loop catches up with the watches.
func (q *Queue) Soon(key move.Key, cause move.Cause) {
	q.items.trigger(key, delayed, cause)
	if key.Scope.Node != "" && !key.Rank.Optional() {
		q.deferral.merging[key] = struct{}{}
	}
	late := time.Since(cmp.Or(cause.At, time.Now()))
	q.work.AddAfter(key, MergeTime-min(late, MergeTime/2))
}

// Paced delays a key for something that happens all the time in a busy cluster.
// The rate limiter keeps such runs to a small share of a core.
func (q *Queue) Paced(key move.Key, cause move.Cause) {
	q.items.ignoreFrequent(key)
	if q.items.trigger(key, delayed, cause) {
		q.work.AddRateLimited(key)
	}
}

// Throttle puts a key in the throttle's line. The cause may be nil.
func (q *Queue) Throttle(key move.Key, cause *move.Cause) { q.items.throttle(key, cause) }

// At sets a timer that makes the key active, whatever its state is by then. The queue keeps
// only a key's earliest timer, so every run must ask again for the time that it still needs.
func (q *Queue) At(key move.Key, t time.Time) { q.work.AddAfter(key, time.Until(t)) }

// Block makes a key that has just run wait for these events, and for any change to its workload.
// With OnTurn among them it is throttled. Gates, if there are any, narrow OnMoves to their opening.
func (q *Queue) Block(key move.Key, on move.Wake, gates []move.Gate) { q.items.block(key, on, gates) }

// Forget ends a key's wait for events, because it holds no pod any more.
func (q *Queue) Forget(key move.Key) { q.items.endWait(key) }

// ForgetAll is for when a full pass is about to decide everything afresh.
func (q *Queue) ForgetAll() {
	for key := range q.items.byKey {
		q.items.endWait(key)
	}
	q.items.turns = line{}
	clear(q.items.byGate)
}

// WaitingFor returns the keys that any of the events wakes, longest waiting first.
func (q *Queue) WaitingFor(events move.Wake) []move.Key { return q.items.waitingFor(events) }

// Of returns a workload's waiting keys. For the zero workload, it returns those with a wider scope.
func (q *Queue) Of(workload cluster.Key) []move.Key {
	return slices.Clone(q.items.byWorkload[workload])
}

// throttle is what the queue asks of a ratelimit.Limiter.
type throttle interface {
	Open(move.Gate) bool
	NextTurn(now time.Time) (at time.Time, timed bool)
}

// GiveTurn makes the first throttled key active if a move could start now. Keys get their turn one
// at a time, so workloads alternate and a new trigger never waits behind them all. It returns
// when a token is due for the next one, or zero if no key waits or only a move's end can help.
func (q *Queue) GiveTurn(limiter throttle, now time.Time) time.Time {
	if q.turn != (move.Key{}) {
		return time.Time{}
	}
	if q.items.admit(limiter.Open); q.Throttled() == 0 {
		return time.Time{}
	}
	if at, timed := limiter.NextTurn(now); !timed || at.After(now) {
		return at
	}
	key, cause := q.items.nextTurn()
	q.turn = key
	q.Now(key, *cmp.Or(cause, &move.Cause{Kind: move.Timer, At: now}))
	return time.Time{}
}

// Has reports whether the key is delayed, throttled or active.
func (q *Queue) Has(key move.Key) bool {
	it := q.items.byKey[key]
	return it != nil && it.state != blocked
}

// Len returns the number of keys that are delayed, throttled or active. Those that only have a timer don't count.
func (q *Queue) Len() int { return max(q.items.pending, q.work.Len()) }

// Throttled returns the number of keys in the throttle's line.
func (q *Queue) Throttled() int { return q.items.inLine() }

// Due reports whether Next has a key to give.
func (q *Queue) Due() bool { return q.work.Len() > 0 }

// Next takes the due key of the best rank. Call it only if one is Due. After
// the run, call Block if it held a pod, and Forget if not.
func (q *Queue) Next(now time.Time) *move.Run {
	key, _ := q.work.Get()
	// Nothing runs beside the deciding goroutine, so the work queue need not guard the key during its run.
	q.work.Done(key)
	delete(q.deferral.merging, key)
	if key == q.turn {
		q.turn = move.Key{}
	}
	run := &move.Run{Key: key, Causes: []move.Cause{{Kind: move.Timer, At: now}}, Queued: now, Started: now}
	if it := q.items.byKey[key]; it != nil {
		if len(it.causes) > 0 {
			run.Causes, run.Queued, it.causes = it.causes, it.queued, nil
		}
		if q.items.enter(it, blocked); it.wait == nil {
			delete(q.items.byKey, key)
		}
	}
	return run
}

// Ran tells the rate limiter what a run cost.
func (q *Queue) Ran(run *move.Run) { q.pacer.charge(run) }

// storage keeps the work queue's due keys in a line, and signals each. The work queue locks around it.
type storage struct {
	line
	ready chan<- struct{}
}

func (s *storage) Touch(move.Key) {}

func (s *storage) Push(key move.Key) {
	s.line.Push(key)
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
