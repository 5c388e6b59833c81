package move

import "reseat.dev/reseat/internal/cluster"

// CouldLandOn returns Landings.
//
// Deprecated: Use Landings.
func (m *Move) CouldLandOn() cluster.NodeSet { return m.Landings }
