package redisstore

import (
	"cmp"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// This file puts a key's latest sighting to use: to notice that Redis has lost the
// record, to restore it, and to let the engine go on from it while Redis fails.

// expected is the mark that the key's record must follow from, or zero if any will do.
// Leases need none, since their holders renew them.
func (st *step) expected(now time.Duration) mark {
	if st.seen == nil || st.restoring || st.leased() || st.seen.record.expires() <= st.seen.instant(&st.order, now) {
		return mark{}
	}
	return st.seen.record.mark()
}

// snapshot is the key's count, brought up to the present of an order.
func (s *sighting) snapshot(o *order) *store.Snapshot {
	var logs store.Logs
	var state store.State
	now := s.instant(o, sinceStart())
	if now < s.record.expires() {
		state = s.record.state(o.rule.Kind, &logs, 0)
	}
	o.rule.Advance(&state, &logs, o.limit, now)
	return o.rule.Snapshot(&state, &logs, now)
}

// asideNotes hold the count of another version of a fixed window.
var asideNotes = [...]string{"def", "till", "base", "at", "used", "debt"}

// count is what a restore brings.
func (s *sighting) count(o *order) *otherCount {
	snapshot, penalty := s.snapshot(o), s.record.penalty()
	other := &otherCount{
		at: snapshot.State.At, used: snapshot.State.Used, ends: s.record.expires(), when: s.clock,
		banEnd: penalty.Until, level: penalty.Level, mark: s.record.mark(), kept: s.record.used(), touched: s.record.touched(),
	}
	for i, name := range asideNotes {
		other.aside[i] = s.record.note(name)
	}
	switch o.rule.Kind {
	case store.FixedWindow:
		other.extra, other.ends = snapshot.State.Extra, o.rule.WindowEnd(other.at)
	case store.SlidingWindow:
		other.extra, other.segments = snapshot.Log.Debt, snapshot.Log.Segments
	default:
		other.extra = snapshot.State.Extra / micro
	}
	return other
}

// last is what the engine goes on from, after a task has failed.
func (s *Store) last(t *task) *store.Last {
	behindSince, owing := s.laneOf(t.id).standing(t.id)
	last := &store.Last{Snapshot: store.Snapshot{Now: s.instant(&t.order)}, Stamp: int64(behindSince)}
	seen := s.memory.find(t)
	if seen != nil {
		last.Snapshot, last.Penalty, last.Known = *seen.snapshot(&t.order), seen.record.penalty(), true
	}
	switch {
	case t.leased():
		// Only this instance's permits count: nothing would tell it when others release theirs.
		last.State, last.Known = store.State{Used: s.leases.permitsOf(t.id)}, true
		last.Stamp = int64(cmp.Or(behindSince, sinceStart()))
	case seen != nil && !owing:
		// The answer has all that the engine has granted, so it may replace the engine's count.
		last.Stamp = int64(max(behindSince, seen.received))
	}
	return last
}

// standing returns since when the lane is behind, or 0, and whether the backlog has tasks for a key.
func (l *lane) standing(id keyID) (behindSince time.Duration, owing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.behindSince, l.backlog.owing[id] > 0
}
