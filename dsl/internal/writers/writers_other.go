//go:build !linux

package writers

// Tracker knows of no writer: only Linux tells of them.
type Tracker struct{}

// NewTracker returns a Tracker, which must be closed.
func NewTracker() *Tracker { return new(Tracker) }

// Follow does nothing.
func (*Tracker) Follow([]string) {}

// Writing is always false.
func (*Tracker) Writing(string) bool { return false }

// Close does nothing.
func (*Tracker) Close() {}
