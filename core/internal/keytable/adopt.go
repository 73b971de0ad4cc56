package keytable

import (
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// origin says which of a store's answers a key's count goes on from.
type origin struct {
	stamp int64
	// shift turns the store's instants into the table's.
	shift int64
}

// Adopt makes a store's last answer the count of the step's key, unless the key goes on from
// that answer or a later one already. It does not carry out the step. shift turns the
// instants of the store into those of the key.
func (st *Step) Adopt(last *store.Last) (shift int64) {
	st.look()
	defer st.shard.mu.Unlock()
	if st.Rule.Calendar == nil { // a calendar's periods are the same on every clock
		shift = st.Now - last.Now
	}
	if !st.claimSlot() {
		if !last.Known {
			return shift
		}
		// A flood of new keys must not free this one. It goes outside the cap, as the store remembers only so many.
		st.slot = st.Table.admit(st.shard, st.Hash, true, st.Now)
	}
	sh, key := st.shard, st.slot.key()
	known, found := sh.origins[key]
	if found && (last.Stamp <= known.stamp || !last.Known) {
		sh.origins[key] = origin{max(last.Stamp, known.stamp), known.shift}
		return known.shift
	}
	if sh.origins == nil {
		sh.origins = make(map[uint64]origin)
	}
	sh.origins[key] = origin{last.Stamp, shift}
	if last.Known {
		st.replace(last, shift)
	}
	return shift
}

func (st *Step) replace(last *store.Last, shift int64) {
	sh := st.shard
	st.state = last.State
	st.state.At += shift
	if st.Rule.Kind == algorithm.SlidingWindow {
		sh.logs.Drop(&st.slot.state)
		st.state.Extra = 0
		if len(last.Log.Segments) > 0 {
			log := algorithm.Log{Debt: last.Log.Debt}
			for _, segment := range last.Log.Segments {
				log.Segments = append(log.Segments, algorithm.Segment{Start: segment.Start + shift, Permits: segment.Permits})
			}
			sh.logs.Attach(&st.state, log)
		}
	}
	st.save()

	p := sh.penalty(st.slot)
	p.Until, p.Level = 0, last.Penalty.Level
	if last.Penalty.Until != 0 {
		p.Until = st.Now + last.Penalty.Until - last.Now
	}
	p.Pending = min(max(p.Pending, last.Penalty.Pending), st.state.Used)
	sh.setPenalty(st.slot, p)
	st.Table.review(st.Hash, st.Now)
}

// Localize turns the step's receipt, whose instant is a store's, into one of the table.
// adopted is false if the key goes on from no answer of a store.
func (st *Step) Localize() (shift int64, adopted bool) {
	st.look()
	defer st.shard.mu.Unlock()
	if st.slot == nil {
		return 0, false
	}
	known, found := st.shard.origins[st.slot.key()]
	st.Receipt.At += known.shift
	st.Receipt.Resets = st.shard.penalty(st.slot).Resets
	return known.shift, found
}

func (sh *shard) dropOrigin(s *slot) {
	delete(sh.origins, s.key())
	if len(sh.origins) == 0 {
		sh.origins = nil // a map never shrinks
	}
}
