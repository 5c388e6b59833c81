package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/textutil"
)

// What each part may take. Together with the pause and the object's metadata
// they stay under 256 KiB.
const (
	policyBudget    = 64 << 10
	schedulerBudget = 16 << 10
	flagsBudget     = 8 << 10
	totalBudget     = 240 << 10
	textLimit       = 300
)

// encoder writes the controller's keys. Ended moves are most of them and never
// change, so each is encoded once.
type encoder struct {
	ended map[ending][]byte
	text  bytes.Buffer
	zip   *gzip.Writer
	err   error
}

type ending struct {
	pod types.UID
	at  time.Time
}

// encode returns the keys. When not everything fits, it keeps the checkpoint and the moves in flight first,
// then the longest back-offs, then held requests, then the latest moves.
func (e *encoder) encode(state *State) (map[string]string, error) {
	e.err = nil
	settings := State{Flags: state.Flags, Policy: state.Policy, SchedulerConfig: state.SchedulerConfig}
	if len(settings.Policy) > policyBudget || len(settings.SchedulerConfig) > schedulerBudget || len(marshal(e, settings.Flags)) > flagsBudget {
		settings = State{TooLarge: true}
	}
	settings.PauseSeen = state.PauseSeen
	head := marshal(e, &memory{&settings, e.pack(state.Checkpoint)})
	room := totalBudget - len(settings.Policy) - len(settings.SchedulerConfig) - len(head)

	backoffs := slices.Clone(state.Backoffs)
	slices.SortStableFunc(backoffs, func(a, b move.Backoff) int { return b.Until.Compare(a.Until) })

	// Each part leaves a share to those after it.
	inFlight, room := fit(state.InFlight, room, room/2, e.record)
	backingOff, room := fit(backoffs, room, room*3/4, e.backoff)
	requests, room := fit(state.Requests, room, room/2, e.request)
	recent, _ := fit(e.latestFirst(state.Recent), room, room, func(text []byte) []byte { return text })
	slices.Reverse(recent)
	if e.err != nil {
		return nil, fmt.Errorf("encoding the state: %w", e.err)
	}

	e.text.Reset()
	e.text.Write(bytes.TrimSuffix(head, []byte("}")))
	e.list("backoffs", backingOff)
	e.list("inFlight", inFlight)
	e.list("requests", requests)
	e.list("recent", recent)
	e.text.WriteByte('}')
	return map[string]string{
		keyVersion: strconv.Itoa(version), keyMemory: e.text.String(), keyPolicy: settings.Policy, keyScheduler: settings.SchedulerConfig,
	}, nil
}

// list adds a field to the open object, under the name that State gives it.
func (e *encoder) list(name string, items [][]byte) {
	if len(items) == 0 {
		return
	}
	if e.text.Len() > len("{") {
		e.text.WriteByte(',')
	}
	separator := `"` + name + `":[`
	for _, item := range items {
		e.text.WriteString(separator)
		e.text.Write(item)
		separator = ","
	}
	e.text.WriteByte(']')
}

func (e *encoder) latestFirst(recent []move.Record) [][]byte {
	recent = recent[max(0, len(recent)-MaxRecent):]
	texts, known := make([][]byte, 0, len(recent)), e.ended
	e.ended = make(map[ending][]byte, len(recent))
	for i := len(recent) - 1; i >= 0; i-- {
		key := ending{recent[i].UID, recent[i].Ended}
		text := known[key]
		if text == nil || key.pod == "" {
			text = e.record(recent[i])
		}
		texts, e.ended[key] = append(texts, text), text
	}
	return texts
}

func (e *encoder) record(r move.Record) []byte {
	r.Why, r.Detail, r.Trigger = textutil.Clip(r.Why, textLimit), textutil.Clip(r.Detail, textLimit), textutil.Clip(r.Trigger, textLimit)
	return marshal(e, &r)
}

func (e *encoder) backoff(b move.Backoff) []byte {
	b.Why = textutil.Clip(b.Why, textLimit)
	return marshal(e, &b)
}

func (e *encoder) request(r move.HeldRequest) []byte {
	r.Detail, r.Fix = textutil.Clip(r.Detail, textLimit), textutil.Clip(r.Fix, textLimit)
	return marshal(e, &r)
}

func marshal[T any](e *encoder, value T) []byte {
	text, err := json.Marshal(value)
	e.err = errors.Join(e.err, err)
	return text
}

// fit encodes the first items that fit in share bytes, and returns what is then left of room.
func fit[T any](items []T, room, share int, encode func(T) []byte) (kept [][]byte, left int) {
	used := 0
	for _, item := range items {
		text := encode(item)
		if used+len(text)+len(",") > share {
			break
		}
		kept, used = append(kept, text), used+len(text)+len(",")
	}
	return kept, room - used
}
