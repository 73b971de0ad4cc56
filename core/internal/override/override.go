// Package override keeps the limits that single callers have been given in place
// of their policy's. Every instance has them all in memory, so a decision asks nobody.
package override

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Capacity is the most overrides that an engine's store, or one policy in memory, may have.
const Capacity = 10_000

// ID tells a budget from the others of its policy.
type ID [16]byte

// Entry is the latest word on one budget. Instants are Unix nanoseconds.
type Entry struct {
	Limit int64 `json:"limit"`
	// Version grows with each entry for a budget. The highest holds.
	Version int64 `json:"version"`
	// Made is when it was set.
	Made int64 `json:"made"`
	// Until is its end. Clearing an override sets one that ends at once.
	Until int64 `json:"until"`
	// Keep is how long the entry matters: it outlives those that it replaced, so that
	// none of them comes back, and the use that a bucket collected under it.
	Keep int64 `json:"keep"`
}

// Set has the entries of one policy. The zero value is empty. It is safe for concurrent use.
type Set struct {
	// size lets a policy without overrides do without the lock.
	size atomic.Int64

	mu      sync.RWMutex
	entries map[ID]Entry
}

// Empty reports whether there is nothing to look up. A nil Set is empty.
func (s *Set) Empty() bool { return s == nil || s.size.Load() == 0 }

// Get returns the entry of a budget.
func (s *Set) Get(id ID) (entry Entry, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	entry, found = s.entries[id]
	return entry, found
}

// Put has an entry replace any that the budget has. It reports false if the set is full.
func (s *Set) Put(id ID, entry Entry) (fits bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, found := s.entries[id]
	if !found && len(s.entries) >= Capacity {
		s.dropLocked(entry.Made)
	}
	if !found && len(s.entries) >= Capacity {
		return false
	}
	s.putLocked(id, entry.replacing(old))
	return true
}

// replacing returns the entry as it must be to prevail over an older one, whatever the clocks said.
func (e Entry) replacing(old Entry) Entry {
	e.Version, e.Keep = max(time.Now().UnixNano(), old.Version+1), max(e.Keep, old.Keep)
	return e
}

// merge takes an entry from elsewhere, unless the set has a later one.
func (s *Set) merge(id ID, entry Entry) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.entries[id]
	if known.Version >= entry.Version {
		return false
	}
	entry.Keep = max(entry.Keep, known.Keep)
	s.putLocked(id, entry)
	return true
}

func (s *Set) putLocked(id ID, entry Entry) {
	if s.entries == nil {
		s.entries = make(map[ID]Entry)
	}
	s.entries[id] = entry
	s.size.Store(int64(len(s.entries)))
}

// Forget removes the entry of a budget, if it no longer matters.
func (s *Set) Forget(id ID, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[id].Keep <= now {
		delete(s.entries, id)
		s.size.Store(int64(len(s.entries)))
	}
}

// current returns a copy of the entries that still matter, and forgets the others.
func (s *Set) current(now int64) map[ID]Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropLocked(now)
	return maps.Clone(s.entries)
}

func (s *Set) dropLocked(now int64) {
	maps.DeleteFunc(s.entries, func(_ ID, entry Entry) bool { return entry.Keep <= now })
	s.size.Store(int64(len(s.entries)))
}
