// Package state keeps what must outlive the process in one ConfigMap: the pause,
// back-off, recent moves, and the policy and flags in force.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/textutil"
)

// Name is the ConfigMap's name.
const Name = "reseat-state"

// MaxRecent is how many ended moves are kept.
const MaxRecent = move.MaxRecent

// The ConfigMap's keys. The commands write only keyPause, and the controller
// everything else, so neither overwrites the other.
const (
	keyVersion   = "version"
	keyPause     = "pause"
	keyMemory    = "state.json"
	keyPolicy    = "policy.yaml"
	keyScheduler = "scheduler-config.yaml"

	version = 1
)

// The ways in which the ConfigMap can be of no use. None is fatal.
var (
	ErrMissing   = errors.New("it does not exist")
	ErrForbidden = errors.New("it may not be read")
	ErrCorrupt   = errors.New("it is corrupt")
	ErrNewer     = errors.New("a newer reseat wrote it")
)

// Pause is the last pause or resume. Its JSON form is the same in every version
// of the ConfigMap, so that any reseat obeys any other's pause.
type Pause struct {
	Paused   bool      `json:"paused"`
	By       string    `json:"by,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	PausedAt time.Time `json:"pausedAt,omitzero"`
	// ResumedAt changes with every resume, paused or not: that closes the breaker.
	ResumedAt time.Time `json:"resumedAt,omitzero"`

	// Unreadable is set only by WatchPause, and then alone. It wraps ErrForbidden if that is the cause.
	Unreadable error `json:"-"`
}

// State is the ConfigMap's content.
type State struct {
	// Pause is filled by Load and ignored by Save.
	Pause `json:"-"`

	Backoffs []move.Backoff `json:"backoffs,omitempty"`
	InFlight []move.Record  `json:"inFlight,omitempty"`
	// Requests are the holds on pods that were asked to move.
	Requests []move.HeldRequest `json:"requests,omitempty"`
	// Recent holds ended moves, oldest first.
	Recent []move.Record     `json:"recent,omitempty"`
	Flags  map[string]string `json:"flags,omitempty"`
	// PauseSeen is the PausedAt of the pause that the leader is obeying, or zero.
	PauseSeen time.Time `json:"pauseSeen,omitzero"`
	// Checkpoint is nil if the state was written by a reseat that takes none.
	Checkpoint *move.Checkpoint `json:"-"`

	// Policy is the policy in force, in its plain form.
	Policy          string `json:"-"`
	SchedulerConfig string `json:"-"`
	// TooLarge says that the policy, the scheduler's configuration or the flags
	// were left out for their size, so that what is here is not what is in force.
	TooLarge bool `json:"tooLarge,omitempty"`
}

// memory is the form of keyMemory. The checkpoint is in it, and has no key of its own,
// so that a reseat which knows of none drops it along with the moves that it describes.
type memory struct {
	*State
	Checkpoint []byte `json:"checkpoint,omitempty"`
}

// decodePause reads a pause that can't be understood as a pause.
func decodePause(data map[string]string) Pause {
	var pause Pause
	text := strings.TrimSpace(data[keyPause])
	if text == "" {
		return pause
	}
	// A bare true or false is what people write with kubectl.
	if paused, err := strconv.ParseBool(text); err == nil {
		return Pause{Paused: paused}
	}
	pause.Paused = true
	if err := json.Unmarshal([]byte(text), &pause); err != nil {
		return Pause{Paused: true, Reason: "the ConfigMap's pause key can't be read; reseat resume rewrites it"}
	}
	return pause
}

func newer(data map[string]string) bool {
	written, err := strconv.Atoi(strings.TrimSpace(data[keyVersion]))
	return err == nil && written > version
}

// decode returns the pause even when it can read nothing else.
func decode(data map[string]string) (State, error) {
	bare := State{Pause: decodePause(data)}
	written, text := strings.TrimSpace(data[keyVersion]), data[keyMemory]
	switch {
	case newer(data):
		return bare, fmt.Errorf("%w (format %s, and this one knows %d)", ErrNewer, written, version)
	case written == "" && text == "":
		return bare, nil
	case written != strconv.Itoa(version):
		return bare, fmt.Errorf("%w: its version is %q", ErrCorrupt, textutil.Clip(written, textLimit))
	case text == "":
		return bare, nil
	}
	state := bare
	stored := memory{State: &state}
	err := json.Unmarshal([]byte(text), &stored)
	if err == nil && stored.Checkpoint != nil {
		state.Checkpoint, err = unpack(stored.Checkpoint)
	}
	if err != nil {
		return bare, fmt.Errorf("%w: %s: %w", ErrCorrupt, keyMemory, err)
	}
	state.Policy, state.SchedulerConfig = data[keyPolicy], data[keyScheduler]
	return state, nil
}
