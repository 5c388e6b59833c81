package pin

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/move"
)

const (
	// ConfigMap has the pins in force. It is apart from the state, which is too large to write while a pod's creation waits.
	ConfigMap     = "reseat-pins"
	dataKey       = "pins.json"
	formatVersion = 1
	// claimTime is how long a claim stands. If no gated pod has come of it by then, the pod's creation has failed.
	claimTime  = 10 * time.Second
	watchRetry = 500 * time.Millisecond
)

var conflictRetries = wait.Backoff{Steps: 10, Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1}

type document struct {
	Version int         `json:"version"`
	Pins    []storedPin `json:"pins"`
}

type storedPin struct {
	move.Pin
	// Claimed is when a webhook gated a pod for this pin, or zero.
	Claimed time.Time `json:"claimed,omitzero"`
}

func (p *storedPin) claimed(now time.Time) bool { return now.Before(p.Claimed.Add(claimTime)) }

// origin is what ties a new pod to a pin.
type origin struct {
	// name is "" at admission, if the API server has yet to generate it.
	namespace, name string
	owner           types.UID
}

func originOf(pod *metav1.ObjectMeta) origin {
	o := origin{namespace: pod.Namespace, name: pod.Name}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		o.owner = owner.UID
	}
	return o
}

func (o origin) matches(pin *move.Pin) bool {
	return o.namespace == pin.Namespace && o.owner == pin.Owner && (pin.Name == "" || o.name == pin.Name)
}

// store is the ConfigMap through which the replicas share the pins.
type store struct {
	client corev1client.ConfigMapInterface

	mu      sync.Mutex
	waiting []edit
	// writing keeps this process's writes from conflicting with each other. It guards written, which is the ConfigMap as last written, or nil.
	writing chan struct{}
	written *corev1.ConfigMap

	// latest are the pins as they were last seen, and watched says that a change to them would be seen.
	latest  atomic.Pointer[[]storedPin]
	watched atomic.Bool
}

func newStore(client corev1client.ConfigMapInterface) *store {
	s := &store{client: client, writing: make(chan struct{}, 1)}
	s.latest.Store(new([]storedPin))
	return s
}

func (s *store) follow(ctx context.Context) {
	kube.ConfigMap(s.client, ConfigMap).Follow(ctx, watchRetry, func(object *corev1.ConfigMap) {
		pins, err := decode(object)
		s.latest.Store(&pins)
		s.watched.Store(err == nil)
	}, func(error) { s.watched.Store(false) })
}

func decode(object *corev1.ConfigMap) ([]storedPin, error) {
	if object == nil || object.Data[dataKey] == "" {
		return nil, nil
	}
	var doc document
	if err := json.Unmarshal([]byte(object.Data[dataKey]), &doc); err != nil {
		return nil, fmt.Errorf("ConfigMap %s can't be read, and is safe to delete: %w", ConfigMap, err)
	}
	if doc.Version != formatVersion {
		return nil, fmt.Errorf("ConfigMap %s has format %d, which this reseat doesn't know", ConfigMap, doc.Version)
	}
	return doc.Pins, nil
}

// edit is a change to the pins that waits to be written.
type edit struct {
	change func([]storedPin) []storedPin
	// abandoned is closed if nobody waits for the answer any more.
	abandoned <-chan struct{}
	answer    chan error
}

// edit writes what change makes of the pins whose deadline has not passed. It may call change several times, also after it has failed.
func (s *store) edit(ctx context.Context, change func([]storedPin) []storedPin) error {
	e := edit{change, ctx.Done(), make(chan error, 1)}
	s.mu.Lock()
	s.waiting = append(s.waiting, e)
	s.mu.Unlock()
	go s.flush(context.WithoutCancel(ctx))
	select {
	case err := <-e.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// flush makes all the waiting edits in one write, so that on a slow API server a claim doesn't queue behind each of them.
func (s *store) flush(ctx context.Context) {
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	s.mu.Lock()
	edits := s.waiting
	s.waiting = nil
	s.mu.Unlock()
	if len(edits) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	err := retry.OnError(conflictRetries, raced, func() error { return s.apply(ctx, edits) })
	for _, e := range edits {
		e.answer <- err
	}
}

// apply starts from the last version that it wrote, which saves a call unless another replica has written since.
func (s *store) apply(ctx context.Context, edits []edit) (err error) {
	object, remembered := s.written, s.written != nil
	if s.written = nil; !remembered {
		if object, err = s.client.Get(ctx, ConfigMap, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			object = nil
		} else if err != nil {
			return err
		}
	}
	before, err := decode(object)
	if err != nil {
		return err
	}
	now := time.Now()
	after := slices.DeleteFunc(slices.Clone(before), func(pin storedPin) bool { return now.After(pin.Deadline) })
	for _, e := range edits {
		select {
		case <-e.abandoned:
		default:
			after = e.change(after)
		}
	}
	switch changed := !slices.EqualFunc(before, after, func(a, b storedPin) bool { return reflect.DeepEqual(a, b) }); {
	case changed:
		if object, err = s.write(ctx, object, after); err != nil {
			return err
		}
	case remembered: // only a write shows that the remembered version is the latest
		return s.apply(ctx, edits)
	}
	s.written = object
	s.latest.Store(&after)
	return nil
}

// write creates the ConfigMap if object is nil.
func (s *store) write(ctx context.Context, object *corev1.ConfigMap, pins []storedPin) (*corev1.ConfigMap, error) {
	text, err := json.Marshal(document{formatVersion, pins})
	if err != nil {
		return nil, err
	}
	data := map[string]string{dataKey: string(text)}
	if object == nil {
		return s.client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMap}, Data: data}, metav1.CreateOptions{})
	}
	object.Data = data
	return s.client.Update(ctx, object, metav1.UpdateOptions{})
}

// add keeps the claim of a pin that is there already.
func (s *store) add(ctx context.Context, pin *move.Pin) error {
	return s.edit(ctx, func(pins []storedPin) []storedPin {
		if i := slices.IndexFunc(pins, func(p storedPin) bool { return p.ID == pin.ID }); i >= 0 {
			pins[i].Pin = *pin
			return pins
		}
		return append(pins, storedPin{Pin: *pin})
	})
}

func (s *store) remove(ctx context.Context, id types.UID) error {
	return s.edit(ctx, func(pins []storedPin) []storedPin {
		return slices.DeleteFunc(pins, func(pin storedPin) bool { return pin.ID == id })
	})
}

// claim returns the pin that a new pod is to be gated for, or nil. The claim is a write that
// holds only for the version that was read, so no two replicas gate a pod for one pin.
func (s *store) claim(ctx context.Context, pod origin) (*move.Pin, error) {
	now := time.Now()
	open := func(pin storedPin) bool {
		return pod.matches(&pin.Pin) && !pin.claimed(now) && now.Before(pin.Deadline)
	}
	if !slices.ContainsFunc(*s.latest.Load(), open) {
		return nil, nil
	}
	var claimed *move.Pin
	err := s.edit(ctx, func(pins []storedPin) []storedPin {
		claimed = nil
		if i := slices.IndexFunc(pins, open); i >= 0 {
			pins[i].Claimed, claimed = now.UTC(), new(pins[i].Pin)
		}
		return pins
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

// claimedFor returns the pin that a pod was gated for, or nil if that has ended.
func (s *store) claimedFor(pod origin) *move.Pin {
	for _, pin := range *s.latest.Load() {
		if pod.matches(&pin.Pin) && !pin.Claimed.IsZero() && time.Now().Before(pin.Deadline) {
			return &pin.Pin
		}
	}
	return nil
}
