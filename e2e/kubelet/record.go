package kubelet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// A record is what a kubelet remembers of a pod.
type record struct {
	ip string
	// due is when the kubelet first saw the pod since it booted. The start delay counts from there.
	due, deleted time.Time
	// lostPower is set from a boot until the pod's status has shown it.
	lostPower bool

	// rule is nil for a pod that runs as usual. One that befell the pod is in no list, and is never lifted.
	rule   *rule
	befell bool
	// stage counts through the rule's fate, and shown is when the pod's status first showed that stage.
	stage int
	shown time.Time
}

// A step is what a kubelet does next for a pod. The zero step does nothing.
type step struct {
	wait   time.Duration
	remove bool
	status *corev1.PodStatus
}

func (f *Fleet) decide(pod *corev1.Pod, now time.Time) step {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.powered[pod.Spec.NodeName] {
		return step{}
	}
	known := f.recordOf(pod)
	if pod.DeletionTimestamp != nil {
		return f.stop(pod, known, now)
	}
	if hasEnded(pod) {
		return step{}
	}
	if known.lostPower {
		if status := known.statusIn(afterBoot, pod); status != nil {
			return step{status: status}
		}
		known.lostPower = false
	}
	if known.due.IsZero() {
		known.due = now
	}
	if !known.befell {
		if known.rule == nil && IsReady(pod) {
			return step{}
		}
		if wait := known.due.Add(f.startDelay).Sub(now); wait > 0 {
			return step{wait: wait}
		}
		// A pod that is Ready keeps its fate until that is lifted, whatever has been doomed since.
		if !IsReady(pod) || !slices.Contains(f.rules, known.rule) {
			known.follow(f.ruleFor(pod))
		}
	}
	return known.advance(pod, now)
}

func (f *Fleet) ruleFor(pod *corev1.Pod) *rule {
	for _, r := range slices.Backward(f.rules) {
		if r.match(pod) {
			return r
		}
	}
	return nil
}

// stop ends a deleted pod as a real kubelet does: first its phase, and then the object.
func (f *Fleet) stop(pod *corev1.Pod, known *record, now time.Time) step {
	if known.deleted.IsZero() {
		known.deleted = now
	}
	takes, killed := f.stopDelay, false
	for _, slow := range f.slowStops {
		if slow.match(pod) && pod.DeletionGracePeriodSeconds != nil && !known.lostPower {
			grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
			takes, killed = min(slow.takes, grace), slow.takes > grace
		}
	}
	switch wait := known.deleted.Add(takes).Sub(now); {
	case wait > 0:
		return step{wait: wait}
	case hasEnded(pod):
		return step{remove: true}
	case known.lostPower:
		return step{status: known.statusIn(stage{phase: corev1.PodFailed, exit: powerLoss}, pod)}
	}
	return step{status: known.statusIn(stopped(pod, killed), pod)}
}

func (f *Fleet) recordOf(pod *corev1.Pod) *record {
	if f.known[pod.UID] == nil {
		// Nothing connects to this address. EndpointSlices only list pods that have one.
		f.addresses++
		n := f.addresses
		f.known[pod.UID] = &record{ip: fmt.Sprintf("10.%d.%d.%d", 128+n>>16, n>>8&255, n&255)}
	}
	return f.known[pod.UID]
}

func (r *record) follow(rule *rule) {
	if r.rule != rule {
		r.rule, r.stage, r.shown = rule, 0, time.Time{}
	}
}

// advance leaves a stage only after the pod's status has shown it, so that a slow machine skips none.
func (r *record) advance(pod *corev1.Pod, now time.Time) step {
	fate := Runs
	if r.rule != nil {
		fate = r.rule.fate
	}
	for {
		current, last := fate.stage(r.stage)
		if status := r.statusIn(current, pod); status != nil || last {
			return step{status: status}
		}
		if r.shown.IsZero() {
			r.shown = now
		}
		if wait := r.shown.Add(current.lasts).Sub(now); wait > 0 {
			return step{wait: wait}
		}
		r.stage, r.shown = r.stage+1, time.Time{}
	}
}

// statusIn returns the pod's status in a stage, or nil if it has that status already.
func (r *record) statusIn(s stage, pod *corev1.Pod) *corev1.PodStatus {
	status := s.status(pod)
	status.PodIP = r.ip
	if equality.Semantic.DeepEqual(status, pod.Status) {
		return nil
	}
	return &status
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}
