package algorithm

func (r *Rule) advanceBucket(s *State, limit, now int64) {
	if r.Rescaled != 0 && s.At < r.Rescaled {
		s.Used = min(s.Used, limit)
	}
	if s.Used == 0 {
		*s = State{At: now}
		return
	}
	if s.Extra >= r.Window { // measured against a longer period, before a reload
		s.Extra = 0
	}
	if now <= s.At {
		return
	}
	gained, progress := mulDiv(now-s.At, r.Refill, s.Extra, r.Window)
	if gained >= s.Used {
		*s = State{At: now}
		return
	}
	*s = State{At: now, Used: s.Used - gained, Extra: progress}
}

func (r *Rule) untilBucket(s *State, target, now int64) int64 {
	// (tokens*Window - Extra) / Refill, rounded up, with no term below zero.
	wait, _ := mulDiv(s.Used-target-1, r.Window, r.Window-s.Extra+r.Refill-1, r.Refill)
	return min(min(wait, LongestWait)+s.At-now, LongestWait)
}

// refundBucket gives back no more than the bucket has certainly lacked all the
// time since the Take. Had it filled up in between, the tokens would have
// spilled, and returning them now would allow a burst above the limit.
func (r *Rule) refundBucket(s *State, receipt Receipt, permits int64) {
	gained, _ := mulDiv(max(s.At-receipt.At, 0), r.Refill, 0, r.Window)
	s.Used -= min(permits, s.Used, max(receipt.Used-gained, 0))
}
