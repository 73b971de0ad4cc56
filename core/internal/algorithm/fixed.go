package algorithm

func (r *Rule) advanceFixed(s *State, limit, now int64) {
	opens, passed := now, int64(0)
	if r.Calendar != nil {
		opens, _ = r.Calendar.Current(now)
	}
	switch {
	case s.Used == 0:
	case r.Calendar == nil:
		passed = (now - s.At) / r.Window
	case isAnchored(s.At):
		if now < r.WindowEnd(s.At) {
			return
		}
		passed = max((r.opening(now)-s.At+r.Window/2)/r.Window, 1)
	default:
		// Periods differ from their average by far less than half, so rounding counts
		// them exactly. It also keeps the use when a reload moves the time zone.
		passed = (opens - s.At + r.Window/2) / r.Window
		if passed <= 0 {
			if opens < s.At && s.At <= now { // it opened under a shorter period, and must not round up to the next
				s.At = opens
			}
			return
		}
	}
	if r.Anchored != nil {
		opens = r.opening(now)
	}
	if passed > 0 && s.Extra > 0 {
		pace := debtPace(s, limit)
		if passed-1 <= (s.Extra-1)/pace {
			if r.Calendar == nil {
				opens = s.At + passed*r.Window
			}
			carried := s.Extra - (passed-1)*pace
			*s = State{At: opens, Used: carried, Extra: max(carried-pace, 0)}
			return
		}
	}
	*s = State{At: opens}
}

// debtPace is how much debt one window pays off: the limit, but never less
// than the key held when it ran into debt.
func debtPace(s *State, limit int64) int64 {
	return max(s.Used-s.Extra, limit, 1)
}

// WindowEnd is the end of the fixed window whose State has that At.
func (r *Rule) WindowEnd(at int64) int64 {
	if r.Calendar == nil {
		return at + r.Window
	}
	return r.periodEnd(at)
}

func (r *Rule) periodEnd(at int64) int64 {
	if isAnchored(at) {
		return at - anchoredMark + r.Window
	}
	_, end := r.Calendar.Current(at + r.Window/2 - 1) // as advanceFixed rounds
	return end
}

// debtPaidAt is the end of the window in which a debt of more than target has shrunk to that.
func (r *Rule) debtPaidAt(s *State, limit, target int64) int64 {
	end := r.WindowEnd(s.At) + r.windows((s.Extra-target-1)/debtPace(s, limit)+1)
	switch {
	case r.Calendar == nil:
	case isAnchored(s.At):
		_, end = r.periods().Bounds(end - r.Window/2)
	default:
		_, end = r.Calendar.Bounds(end - r.Window/2)
	}
	return end
}

func (r *Rule) refundFixed(s *State, receipt Receipt, permits, now int64) {
	// A window may have been moved back since the Take, to the start of a longer period.
	if s.At <= receipt.At && now < r.WindowEnd(s.At) {
		s.Used -= min(permits, s.Used)
		s.Extra -= min(permits, s.Extra)
	}
}
