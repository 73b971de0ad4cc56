package keytable

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// slot is one key: 32 bytes and no pointer, so the collector never looks at it.
type slot struct {
	// id is the key's hash. Its low byte chose the shard and is the same for
	// every key there, so it holds the marks instead.
	id    uint64
	state algorithm.State
}

const (
	markHeavy     uint64 = 1 << iota // the last charge left less than half the limit, or too little to repeat it
	markPenalised                    // the shard's penalties have an entry
	markOverflow                     // an overflow budget, outside the cap
	marks         uint64 = shardCount - 1
)

func (s *slot) has(mark uint64) bool { return s.id&mark != 0 }

// markIfHeavy notes whether the key must be kept from eviction. That cannot wait
// until an eviction, since the limit may differ from one request to the next.
func (s *slot) markIfHeavy(used, limit, cost int64) {
	id := s.id &^ markHeavy
	if left := limit - used; left < used || left < cost {
		id |= markHeavy
	}
	s.id = id
}

// key identifies a slot within its shard.
func (s *slot) key() uint64 { return s.id &^ marks }

// slots is an open-addressed hash table in groups of seven. A Go map would do
// the job, but doubles when it grows and so takes up to 75 bytes a key.
//
// A group's control word has a tag byte for each slot (0 if empty) and, in its
// top byte, the number of keys that had to pass the group by. A search ends at
// a group that nobody passed, so removal needs no tombstones.
type slots struct {
	groups []group
	count  int
	// touched is written only so that the loads in find are not dropped.
	touched uint64
}

type group struct {
	control uint64
	slots   [groupSize]slot
}

const (
	groupSize    = 7
	keysPerGroup = 6 // the fullest that the table gets
	lowBits      = 0x0001010101010101
	highBits     = 0x0080808080808080
	passedShift  = 56
	passedMax    = 0xff // a count that reaches this stays there until the next resize
)

func tagOf(hash uint64) uint64 { return hash>>8&0x7f | 0x80 }

func (t *slots) home(hash uint64) int { return int(hash >> 32 * uint64(len(t.groups)) >> 32) }

func (t *slots) next(g int) int {
	if g+1 == len(t.groups) {
		return 0
	}
	return g + 1
}

func (t *slots) find(hash uint64) *slot {
	g, tags := t.home(hash), tagOf(hash)*lowBits
	for range t.groups {
		control, in := t.groups[g].control, &t.groups[g].slots
		// Load all the group's cache lines at once, not the slot's after the control word's.
		t.touched = in[2].id | in[4].id | in[6].id | uint64(in[6].state.Extra)
		diff := control ^ tags
		for hits := (diff - lowBits) &^ diff & highBits; hits != 0; hits &= hits - 1 {
			if s := &in[bits.TrailingZeros64(hits)/8]; s.id^hash <= marks {
				return s
			}
		}
		if control>>passedShift == 0 {
			break
		}
		g = t.next(g)
	}
	return nil
}

// insert adds a key that is not there. It may move every other slot.
func (t *slots) insert(hash uint64) *slot {
	if t.count >= len(t.groups)*keysPerGroup {
		t.resize(len(t.groups) + len(t.groups)/8 + 1)
	}
	t.count++
	return t.place(slot{id: hash &^ marks})
}

func (t *slots) place(s slot) *slot {
	for g := t.home(s.id); ; g = t.next(g) {
		control := &t.groups[g].control
		if empty := ^*control & highBits; empty != 0 {
			i := bits.TrailingZeros64(empty) / 8
			*control |= tagOf(s.id) << (8 * i)
			t.groups[g].slots[i] = s
			return &t.groups[g].slots[i]
		}
		if *control>>passedShift != passedMax {
			*control += 1 << passedShift
		}
	}
}

// remove moves no other slot, so it is safe while ranging.
func (t *slots) remove(s *slot) {
	for g := t.home(s.id); ; g = t.next(g) {
		for i := range groupSize {
			if &t.groups[g].slots[i] == s {
				t.groups[g].control &^= 0xff << (8 * i)
				t.count--
				return
			}
		}
		if t.groups[g].control>>passedShift != passedMax {
			t.groups[g].control -= 1 << passedShift
		}
	}
}

func (t *slots) resize(groups int) {
	old := *t
	// The allocator rounds sizes up; Grow lets the table use what it is given.
	t.groups = slices.Grow([]group(nil), groups)
	t.groups = t.groups[:cap(t.groups)]
	for s := range old.from(0) {
		t.place(*s)
	}
}

// size is the number of slots, used or not.
func (t *slots) size() int { return len(t.groups) * groupSize }

// at returns the slot at a position, or nil if no key is there.
func (t *slots) at(position int) *slot {
	if position >= t.size() {
		return nil
	}
	g, i := &t.groups[position/groupSize], position%groupSize
	if tag := byte(g.control >> (8 * i)); tag == 0 {
		return nil
	}
	return &g.slots[i]
}

// from yields every slot, starting at the group where hash belongs.
func (t *slots) from(hash uint64) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		g := t.home(hash)
		for range t.groups {
			for s := range t.groups[g].used {
				if !yield(s) {
					return
				}
			}
			g = t.next(g)
		}
	}
}

// used ranges over the slots that hold a key.
func (g *group) used(yield func(*slot) bool) {
	for used := g.control & highBits; used != 0; used &= used - 1 {
		if !yield(&g.slots[bits.TrailingZeros64(used)/8]) {
			return
		}
	}
}
