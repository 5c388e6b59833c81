package strategies

// Rehearses is IsDryRun.
//
// Deprecated: Use IsDryRun.
func (s *LowNodeLoad) Rehearses() bool { return s.IsDryRun() }
