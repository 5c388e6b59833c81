package state

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// checkpointOf has that many evictions, a second apart, of workloads whose names have little in common.
func checkpointOf(evictions int) *move.Checkpoint {
	start := time.Unix(1_800_000_000, 0).UTC()
	checkpoint := &move.Checkpoint{
		At: start, BreakerOpen: true, Misses: map[string]int{"n1": 2}, Nodes: map[string]move.NodeTrial{"n2": {Since: start, FailedPod: "shop/web-1"}},
		Moves: map[types.UID]move.Tracking{"u1": {Phase: move.PhaseProbation, ReadyRestarts: new(int32(0)), ProbationEnds: start}},
	}
	for i := range evictions {
		at, name := start.Add(time.Duration(i)*time.Second), fmt.Sprintf("app-%.2x", sha256.Sum256(fmt.Append(nil, i)))
		checkpoint.Limits.Evictions = append(checkpoint.Limits.Evictions, move.Eviction{
			Workload: cluster.Key{Kind: cluster.KindDeployment, Namespace: "shop", Name: name}, Node: fmt.Sprint("node-", i/30), At: at, Expires: at.Add(time.Hour),
		})
	}
	return checkpoint
}

func roundTrip(t *testing.T, checkpoint *move.Checkpoint) (map[string]string, *move.Checkpoint) {
	t.Helper()
	data, err := new(encoder).encode(&State{Checkpoint: checkpoint})
	if err != nil {
		t.Fatal(err)
	}
	state, err := decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return data, state.Checkpoint
}

func TestACheckpointWithAnHourOfMovesComesBackWhole(t *testing.T) {
	want := checkpointOf(3600)
	if _, got := roundTrip(t, want); !cmp.Equal(want, got) {
		t.Errorf("it came back with %d evictions, and differs", len(got.Limits.Evictions))
	}
}

func TestACheckpointThatIsTooLargeLosesItsOldestEvictions(t *testing.T) {
	want := checkpointOf(20_000)
	data, got := roundTrip(t, want)
	kept := len(got.Limits.Evictions)
	want.Limits.Evictions = want.Limits.Evictions[20_000-kept:]
	if size := len(data[keyMemory]); !cmp.Equal(want, got) || kept < 2000 || size > 100<<10 {
		t.Errorf("it takes %d bytes, and keeps %d evictions", size, kept)
	}
}

// The commands of every release pause and resume a ConfigMap of this version, and the controller of an older one drops no key.
func TestACheckpointNeedsNoNewVersionOrKey(t *testing.T) {
	data, _ := roundTrip(t, checkpointOf(1))
	if keys := slices.Sorted(maps.Keys(data)); data["version"] != "1" || !slices.Equal(keys, []string{"policy.yaml", "scheduler-config.yaml", "state.json", "version"}) {
		t.Errorf("it has the version %s, and the keys %v", data["version"], keys)
	}
}

func TestADamagedCheckpointIsCorrupt(t *testing.T) {
	if _, err := decode(map[string]string{keyVersion: "1", keyMemory: `{"checkpoint":"AAAA"}`}); !errors.Is(err, ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestFlushReturnsOnceTheStateIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(versioned().CoreV1(), "ns")
		defer keep(t, store, always)()
		for i := range 3 {
			began := time.Now()
			store.Save(State{Checkpoint: checkpointOf(i)})
			store.Flush(context.Background())
			state, err := store.Read(t.Context())
			if waited := time.Since(began); err != nil || len(state.Checkpoint.Limits.Evictions) != i || waited >= writeGap {
				t.Errorf("after %s, write %d reads as %+v, %v", waited, i, state.Checkpoint, err)
			}
		}
	})
}
