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

// playedWindows is how many windows of one Run WaitBehind goes through one by one.
const playedWindows = 12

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
	var skipped int64
	for _, run := range ahead {
		each := min(run.Cost, limit)
		if r.Kind == TokenBucket || r.Kind == Concurrency {
			// Nothing is lost to whole grants here, so the sum is enough.
			s.Used = min(s.Used+each*run.Count, MaxUse)
			continue
		}
		// A long run soon takes the same from every window, so most of its windows need not be played through.
		perWindow := limit / each
		laps := max(run.Count/perWindow-playedWindows, 0)
		skipped = min(skipped+r.windows(laps), LongestWait)
		for left := run.Count - laps*perWindow; left > 0; {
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
	return min(now-snapshot.Now+skipped+r.Wait(s, &logs, limit, cost, now), LongestWait)
}
