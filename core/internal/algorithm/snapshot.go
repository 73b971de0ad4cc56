package algorithm

import "slices"

// Snapshot is a copy of a key's count, up to date at Now.
type Snapshot struct {
	Now   int64
	State State
	// Log is a sliding window's, and stands in for State.Extra. With no
	// segments, all use lies in the segment that starts at State.At.
	Log Log
}

// Run is a number of waiters in a row that ask for the same cost.
type Run struct{ Cost, Count int64 }

// Snapshot copies a state.
func (r *Rule) Snapshot(s *State, logs *Logs, now int64) *Snapshot {
	snapshot := &Snapshot{Now: now, State: *s}
	if r.Kind == SlidingWindow && s.Extra != 0 {
		log := logs.of(s)
		snapshot.Log = Log{Segments: slices.Clone(log.Segments), Debt: log.Debt}
	}
	return snapshot
}

// WaitBehind is the time until cost fits, once the waiters ahead have each been
// granted at the first instant they fit. It uses up the snapshot.
func (r *Rule) WaitBehind(snapshot *Snapshot, ahead []Run, limit, cost int64) int64 {
	if cost > limit {
		return Never
	}
	var logs Logs
	s, now := &snapshot.State, snapshot.Now
	if r.Kind == SlidingWindow {
		s.Extra = 0
		if len(snapshot.Log.Segments) > 0 {
			logs.Attach(s, snapshot.Log)
		}
	}
	for _, run := range ahead {
		each := min(run.Cost, limit)
		if r.Kind == TokenBucket || r.Kind == Concurrency {
			// Nothing is lost to whole grants here, so the sum is enough.
			s.Used = min(s.Used+each*run.Count, MaxUse)
			continue
		}
		for left := run.Count; left > 0; {
			now += r.Wait(s, &logs, limit, each, now)
			if now-snapshot.Now >= LongestWait/2 {
				return LongestWait
			}
			r.Advance(s, &logs, limit, now)
			granted := min(left, max((limit-s.Used)/each, 1))
			r.Take(s, &logs, granted*each, now)
			left -= granted
		}
	}
	return min(now-snapshot.Now+r.Wait(s, &logs, limit, cost, now), LongestWait)
}
