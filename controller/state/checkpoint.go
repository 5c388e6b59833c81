package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"reseat.dev/reseat/internal/move"
)

const (
	// checkpointBudget holds an hour's moves at the default throttle. Base64 adds a third to it.
	checkpointBudget = 66 << 10
	// largestCheckpoint bounds what a damaged one can unpack to.
	largestCheckpoint = 32 << 20
)

// pack returns the checkpoint as gzipped JSON, or nil for nil. If that is too large, it leaves out
// the oldest evictions, and of each other list a share, so that the moves in flight always fit.
func (e *encoder) pack(checkpoint *move.Checkpoint) []byte {
	if checkpoint == nil {
		return nil
	}
	if e.zip == nil {
		e.zip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	}
	for kept := *checkpoint; ; {
		var packed bytes.Buffer
		e.zip.Reset(&packed)
		e.err = errors.Join(e.err, json.NewEncoder(e.zip).Encode(&kept), e.zip.Close())
		if packed.Len() <= checkpointBudget || e.err != nil {
			return packed.Bytes()
		}
		limits := &kept.Limits
		switch {
		case len(kept.Nodes) > move.MaxRecent: // a node that has merely opened is found again by the time at which it turned Ready
			kept.Nodes = stalledOnly(kept.Nodes)
		case len(limits.Evictions)+len(limits.Buckets)+len(kept.Sizes)+len(kept.Failed) > 0:
			limits.Evictions, limits.Buckets, kept.Sizes = dropOldest(limits.Evictions), dropOldest(limits.Buckets), dropOldest(kept.Sizes)
			if len(limits.Evictions) < len(kept.Failed) {
				kept.Failed = dropOldest(kept.Failed)
			}
		default:
			return nil
		}
	}
}

func dropOldest[T any](list []T) []T { return list[(len(list)+3)/4:] }

// stalledOnly returns at most move.MaxRecent nodes.
func stalledOnly(nodes map[string]move.NodeTrial) map[string]move.NodeTrial {
	stalled := map[string]move.NodeTrial{}
	for name, trial := range nodes {
		if trial.FailedPod != "" && len(stalled) < move.MaxRecent {
			stalled[name] = trial
		}
	}
	return stalled
}

func unpack(packed []byte) (*move.Checkpoint, error) {
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	checkpoint := &move.Checkpoint{}
	return checkpoint, json.NewDecoder(io.LimitReader(text, largestCheckpoint)).Decode(checkpoint)
}
