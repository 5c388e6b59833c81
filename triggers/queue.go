package triggers

import (
	"cmp"
	"time"

	"k8s.io/client-go/util/workqueue"

	"reseat.dev/reseat/internal/move"
)

// MergeTime is how long "at once" waits, so that kubectl taint --all is seen as
// one change.
const MergeTime = 250 * time.Millisecond

// maxCauses bounds the triggers that one run remembers.
const maxCauses = 16

// Queue is client-go's rate-limited work queue, ordered by rank and with the
// causes of each key kept beside it. Only the deciding goroutine may use it.
type Queue struct {
	work    workqueue.TypedRateLimitingInterface[move.Key]
	pacer   *pacer
	ready   chan struct{}
	tickets map[move.Key]*move.Run
}

// NewQueue starts a queue. ShutDown stops it.
func NewQueue() *Queue {
	q := &Queue{pacer: newPacer(), ready: make(chan struct{}, 1), tickets: map[move.Key]*move.Run{}}
	ranked := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[move.Key]{Queue: &signalling{ready: q.ready}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[move.Key]{Queue: ranked})
	q.work = workqueue.NewTypedRateLimitingQueueWithConfig[move.Key](q.pacer,
		workqueue.TypedRateLimitingQueueConfig[move.Key]{DelayingQueue: delaying})
	return q
}

// ShutDown stops the queue's timers.
func (q *Queue) ShutDown() { q.work.ShutDown() }

// Ready receives when a key has become due.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Now queues a key with no delay.
func (q *Queue) Now(key move.Key, cause move.Cause) {
	q.note(key, cause)
	q.work.Add(key)
}

// Soon queues a key for MergeTime after its cause. A loop that was busy meanwhile still
// waits half of that, to catch up with what came since.
func (q *Queue) Soon(key move.Key, cause move.Cause) {
	q.note(key, cause)
	late := time.Since(cmp.Or(cause.At, time.Now()))
	q.work.AddAfter(key, MergeTime-min(late, MergeTime/2))
}

// Paced queues a key for something that happens all the time in a busy
// cluster. The rate limiter keeps such runs to a small share of a core.
func (q *Queue) Paced(key move.Key, cause move.Cause) {
	if q.note(key, cause) {
		q.work.AddRateLimited(key)
	}
}

// At queues a key for a moment in the future. The queue keeps only a key's
// earliest time, so every run must ask again for the time that it still needs.
func (q *Queue) At(key move.Key, t time.Time) { q.work.AddAfter(key, time.Until(t)) }

// Has reports whether a trigger has queued the key.
func (q *Queue) Has(key move.Key) bool { return q.tickets[key] != nil }

// Len returns the number of keys that triggers have queued. Timers don't count.
func (q *Queue) Len() int { return max(len(q.tickets), q.work.Len()) }

// Due reports whether Next has a key to give.
func (q *Queue) Due() bool { return q.work.Len() > 0 }

// Next takes the due key of the best rank. Call it only if one is Due.
func (q *Queue) Next(now time.Time) *move.Run {
	key, _ := q.work.Get()
	// Nothing runs beside the deciding goroutine, so the key needs no guarding.
	q.work.Done(key)
	run := q.tickets[key]
	delete(q.tickets, key)
	if run == nil {
		run = &move.Run{Key: key, Causes: []move.Cause{{Kind: move.Timer, At: now}}, Queued: now}
	}
	run.Started = now
	return run
}

// Ran tells the rate limiter what a run cost.
func (q *Queue) Ran(run *move.Run) { q.pacer.charge(run) }

// note reports whether the key was not yet queued.
func (q *Queue) note(key move.Key, cause move.Cause) bool {
	run := q.tickets[key]
	if run == nil {
		q.tickets[key] = &move.Run{Key: key, Causes: []move.Cause{cause}, Queued: time.Now()}
		return true
	}
	if len(run.Causes) < maxCauses && run.Causes[len(run.Causes)-1] != cause {
		run.Causes = append(run.Causes, cause)
	}
	return false
}

// signalling is the work queue's storage. The work queue locks around it.
type signalling struct {
	line
	ready chan<- struct{}
}

func (s *signalling) Touch(move.Key) {}

func (s *signalling) Push(key move.Key) {
	s.line.Push(key)
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
