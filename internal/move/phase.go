package move

// Phase is how far a move has come. internal/tracker has the transitions.
type Phase string

// The phases.
const (
	// PhasePreparing: the temporary writes that the move needs first are being made.
	PhasePreparing Phase = "Preparing"
	// PhaseSurging: the pod is released and still serving, and its replacement is on its way.
	PhaseSurging Phase = "Surging"
	// PhaseEvicting: the eviction has been asked for, and not yet answered.
	PhaseEvicting Phase = "Evicting"
	// PhaseLeaving: the eviction was answered, and the pod has not yet been seen to terminate.
	PhaseLeaving Phase = "Leaving"
	// PhaseAwaitingReplacement: the pod is terminating or gone, and no replacement is bound.
	PhaseAwaitingReplacement Phase = "AwaitingReplacement"
	// PhaseStarting: the replacement is bound, and not yet available.
	PhaseStarting Phase = "Starting"
	// PhaseProbation: the replacement is available and the move has freed its place in flight, but a crash would still fail it.
	PhaseProbation Phase = "Probation"

	PhaseSucceeded Phase = "Succeeded"
	PhaseFailed    Phase = "Failed"
	PhaseCancelled Phase = "Cancelled"
)
