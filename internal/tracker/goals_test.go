package tracker

import (
	"testing"

	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func TestAGoalIsJudgedByItsEnd(t *testing.T) {
	owner, goal := Owner{"default", "HighNodeUtilization"}, move.Emptying("n1")
	m := &move.Move{Pod: clustertest.Pod("web").Shrunk(), Profile: owner.Profile, Strategy: owner.Strategy, Goal: goal}
	made := func(outcome move.Outcome) func(*Goals) {
		return func(g *Goals) { g.MoveStarted(m); g.MoveEnded(m, outcome) }
	}
	withdrawn := func(g *Goals) { g.MoveStarted(m); g.moveWithdrawn(m) }
	dropped := func(g *Goals) { g.Drop(owner, goal, "a pod is held") }
	for name, tc := range map[string]struct {
		steps []func(*Goals)
		want  move.GoalPhase
	}{
		"a move is left":            {[]func(*Goals){made(move.Helped)}, move.GoalActive},
		"a move is withdrawn":       {[]func(*Goals){made(move.Helped), withdrawn}, move.GoalActive},
		"both moves help":           {[]func(*Goals){made(move.Helped), made(move.Helped)}, move.GoalMet},
		"a workload is scaled away": {[]func(*Goals){made(move.Cancelled), made(move.Helped)}, move.GoalMet},
		"the first comes back":      {[]func(*Goals){made(move.DidNotHelp), made(move.Helped)}, move.GoalMissed},
		"it can no longer be met":   {[]func(*Goals){made(move.Helped), dropped, dropped}, move.GoalDropped},
	} {
		t.Run(name, func(t *testing.T) {
			var goals Goals
			goals.Adopt(owner, goal, 2)
			for _, step := range tc.steps {
				step(&goals)
			}
			results, active := goals.Results(), tc.want == move.GoalActive
			if goals.Active(owner, goal) != active || active && len(results) > 0 || !active && (len(results) != 1 || results[0].Phase != tc.want) {
				t.Errorf("the results are %+v, want %s", results, tc.want)
			}
		})
	}
}
