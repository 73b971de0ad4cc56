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
	markSpent     uint64 = 1 << iota // the last charge left nothing
	markPenalised                    // the shard's penalties have an entry
	markOverflow                     // an overflow budget, outside the cap
	marks         uint64 = shardCount - 1
)

func (s *slot) has(mark uint64) bool { return s.id&mark != 0 }

// key identifies a slot within its shard.
func (s *slot) key() uint64 { return s.id &^ marks }

// slots is an open-addressed hash table in groups of seven. A Go map would do
// the job, but doubles when it grows and so takes up to 75 bytes a key.
//
// A group's control word has a tag byte for each slot (0 if empty) and, in its
// top byte, the number of keys that had to pass the group by. A search ends at
// a group that nobody passed, so removal needs no tombstones.
type slots struct {
	control []uint64
	groups  [][groupSize]slot
	count   int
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

func (t *slots) home(hash uint64) int { return int(hash >> 32 * uint64(len(t.control)) >> 32) }

func (t *slots) next(group int) int {
	if group++; group == len(t.control) {
		return 0
	}
	return group
}

func (t *slots) find(hash uint64) *slot {
	group, tags := t.home(hash), tagOf(hash)*lowBits
	for range t.control {
		control := t.control[group]
		diff := control ^ tags
		for hits := (diff - lowBits) &^ diff & highBits; hits != 0; hits &= hits - 1 {
			if s := &t.groups[group][bits.TrailingZeros64(hits)/8]; s.id^hash <= marks {
				return s
			}
		}
		if control>>passedShift == 0 {
			break
		}
		group = t.next(group)
	}
	return nil
}

// insert adds a key that is not there. It may move every other slot.
func (t *slots) insert(hash uint64) *slot {
	if t.count >= len(t.control)*keysPerGroup {
		t.resize(len(t.control) + len(t.control)/8 + 1)
	}
	t.count++
	return t.place(slot{id: hash &^ marks})
}

func (t *slots) place(s slot) *slot {
	for group := t.home(s.id); ; group = t.next(group) {
		control := &t.control[group]
		if empty := ^*control & highBits; empty != 0 {
			i := bits.TrailingZeros64(empty) / 8
			*control |= tagOf(s.id) << (8 * i)
			t.groups[group][i] = s
			return &t.groups[group][i]
		}
		if *control>>passedShift != passedMax {
			*control += 1 << passedShift
		}
	}
}

// remove moves no other slot, so it is safe while ranging.
func (t *slots) remove(s *slot) {
	for group := t.home(s.id); ; group = t.next(group) {
		for i := range groupSize {
			if &t.groups[group][i] == s {
				t.control[group] &^= 0xff << (8 * i)
				t.count--
				return
			}
		}
		if t.control[group]>>passedShift != passedMax {
			t.control[group] -= 1 << passedShift
		}
	}
}

func (t *slots) resize(groups int) {
	old := *t
	// The allocator rounds sizes up; Grow lets the table use what it is given.
	t.groups = slices.Grow([][groupSize]slot(nil), groups)
	t.groups = t.groups[:cap(t.groups)]
	t.control = make([]uint64, len(t.groups))
	for s := range old.from(0) {
		t.place(*s)
	}
}

// from yields every slot, starting at the group where hash belongs.
func (t *slots) from(hash uint64) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		group := t.home(hash)
		for range t.control {
			for used := t.control[group] & highBits; used != 0; used &= used - 1 {
				if !yield(&t.groups[group][bits.TrailingZeros64(used)/8]) {
					return
				}
			}
			group = t.next(group)
		}
	}
}
