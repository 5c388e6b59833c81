package pin

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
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
	// turn keeps this process's edits from conflicting with each other. Unlike a mutex, it can be given up on.
	turn chan struct{}
	// latest are the pins as they were last seen, and watched says that a change to them would be seen.
	latest  atomic.Pointer[[]storedPin]
	watched atomic.Bool
}

func newStore(client corev1client.ConfigMapInterface) *store {
	s := &store{client: client, turn: make(chan struct{}, 1)}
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

// edit writes what change makes of the pins whose deadline has not passed. It may call change several times.
func (s *store) edit(ctx context.Context, change func([]storedPin) []storedPin) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(conflictRetries, raced, func() error {
		object, err := s.client.Get(ctx, ConfigMap, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ConfigMap}}
		} else if err != nil {
			return err
		}
		before, err := decode(object)
		if err != nil {
			return err
		}
		now := time.Now()
		after := change(slices.DeleteFunc(slices.Clone(before), func(pin storedPin) bool { return now.After(pin.Deadline) }))
		if !slices.EqualFunc(before, after, func(a, b storedPin) bool { return reflect.DeepEqual(a, b) }) {
			if err := s.write(ctx, object, missing, after); err != nil {
				return err
			}
		}
		s.latest.Store(&after)
		return nil
	})
}

func (s *store) write(ctx context.Context, object *corev1.ConfigMap, create bool, pins []storedPin) error {
	text, err := json.Marshal(document{formatVersion, pins})
	if err != nil {
		return err
	}
	if object.Data = map[string]string{dataKey: string(text)}; create {
		_, err = s.client.Create(ctx, object, metav1.CreateOptions{})
	} else {
		_, err = s.client.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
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
func (s *store) claim(ctx context.Context, pod origin) (claimed *move.Pin, err error) {
	now := time.Now()
	open := func(pin storedPin) bool {
		return pod.matches(&pin.Pin) && !pin.claimed(now) && now.Before(pin.Deadline)
	}
	if !slices.ContainsFunc(*s.latest.Load(), open) {
		return nil, nil
	}
	err = s.edit(ctx, func(pins []storedPin) []storedPin {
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
