package simulate

import (
	"math/bits"
	"slices"
)

// mostSampled fills three quarters of a table of 4 MiB.
const mostSampled = 3 << 16

// sample keeps the highest number seen for each caller. When there are too many,
// it keeps those whose ID starts with one more zero bit: a fair half, each with its whole history.
//
// It is looked up for every request, nearly always outside the cache. So it is a
// flat table, worked on in batches whose reads from memory overlap.
type sample struct {
	slots   []record // free if highest is 0
	used    int
	zeros   int
	pending []record
	// warmth only keeps the compiler from dropping reads.
	warmth int64
}

type record struct {
	id      callerID
	highest int64
}

func (s *sample) covers(id callerID) bool { return bits.LeadingZeros64(uint64(id)) >= s.zeros }

// raise notes a number above 0.
func (s *sample) raise(id callerID, n int64) {
	if s.covers(id) {
		s.pending = append(s.pending, record{id, n})
		if len(s.pending) == 64 {
			s.flush()
		}
	}
}

func (s *sample) flush() {
	if s.slots == nil {
		s.slots = make([]record, 16)
	}
	for _, r := range s.pending {
		s.warmth += s.slots[int(r.id)&(len(s.slots)-1)].highest
	}
	for _, r := range s.pending {
		s.put(r)
		if s.used > mostSampled {
			s.zeros++
			s.rebuild(len(s.slots))
		} else if s.used > len(s.slots)/4*3 {
			s.rebuild(2 * len(s.slots))
		}
	}
	s.pending = s.pending[:0]
}

func (s *sample) slot(id callerID) *record {
	for i := int(id); ; i++ {
		if slot := &s.slots[i&(len(s.slots)-1)]; slot.id == id || slot.highest == 0 {
			return slot
		}
	}
}

func (s *sample) put(r record) {
	if r.highest == 0 || !s.covers(r.id) {
		return
	}
	slot := s.slot(r.id)
	if slot.highest == 0 {
		s.used++
	}
	*slot = record{r.id, max(slot.highest, r.highest)}
}

func (s *sample) rebuild(size int) {
	old := s.slots
	s.slots, s.used = make([]record, size), 0
	for _, r := range old {
		s.put(r)
	}
}

// of is 0 for a caller that is not in the sample.
func (s *sample) of(id callerID) int64 {
	s.flush()
	return s.slot(id).highest
}

func (s *sample) callers() int64 {
	s.flush()
	return int64(s.used) << s.zeros
}

// count returns the number of callers whose highest number is n.
func (s *sample) count(n int64) (callers int64) {
	s.flush()
	for _, r := range s.slots {
		if r.highest == n {
			callers++
		}
	}
	return callers << s.zeros
}

// isPartial reports whether some callers were left out, so that counts are estimates.
func (s *sample) isPartial() bool { return s.zeros > 0 }

func (s *sample) sorted() (numbers []int64) {
	s.flush()
	for _, r := range s.slots {
		if r.highest > 0 {
			numbers = append(numbers, r.highest)
		}
	}
	slices.Sort(numbers)
	return numbers
}
