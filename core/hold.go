package core

// Hold is an adapter's side of an admitted request: the permits to release and the reservations to settle.
type Hold Admission

// NeedsStatus reports whether Finish has a use for the response's status.
func (h *Hold) NeedsStatus() bool {
	return h.needsStatus
}

// Finish must be called when the response has really ended, with its final
// status: 500 after a panic, 0 if there is none. Further calls do nothing.
func (h *Hold) Finish(status int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.finished {
		return
	}
	h.finished, h.status = true, status
	if h.authEvidence > 0 {
		h.engine.hintLateAuth(h.authEvidence, status)
	}
	due := make([]claim, 0, 1)
	for i := range h.stakes {
		if s := &h.stakes[i]; s.charged && s.policy.needsFinish() && (s.actualCost(status) != s.cost || s.provisional) {
			due = append(due, claim{})
			s.settlement(&due[len(due)-1], status)
		}
	}
	_ = h.engine.amend(due) // logged; the reservation stands, and a permit's lease runs out
}

// counts reports whether the reservation is kept for a status. With none, it stands.
func (s *stake) counts(status int) bool { return status == 0 || s.policy.counts(status) }

func (s *stake) actualCost(status int) int64 {
	switch {
	case !s.policy.countsOverTime() || !s.counts(status):
		return 0
	case s.reported:
		return s.actual
	}
	return s.cost
}

// settlement makes a zero claim into the stake's Settle.
func (s *stake) settlement(c *claim, status int) {
	s.restore(c)
	c.correct(s.actualCost(status))
	c.MayBan = s.policy.counted != nil && c.hasBans() && status != 0 && s.policy.counts(status)
}
