package core

// counts reports whether the reservation is kept for a status. With none, it stands.
func (c *claim) counts(status int) bool { return status == 0 || c.policy.counts(status) }

func (c *claim) settleAs(actual int64, status int) {
	c.correct(actual)
	c.MayBan = c.policy.counted != nil && c.hasBans() && status != 0 && c.policy.counts(status)
}

// Hold is an adapter's side of an admitted request: the permits to release and the reservations to settle.
type Hold Admission

// NeedsStatus reports whether Finish has a use for the response's status.
func (h *Hold) NeedsStatus() bool {
	return h.needsStatus
}

// Finish must be called when the response has really ended, with its final
// status: 500 after a panic, 0 if there is none. Further calls do nothing.
func (h *Hold) Finish(status int) {
	due := make([]*claim, 0, 4)
	h.mu.Lock()
	if !h.finished {
		h.finished, h.status = true, status
		for i := range h.stakes {
			if s := &h.stakes[i]; s.needsFinish() && s.finish(status) {
				due = append(due, &s.claim)
			}
		}
		if h.authEvidence > 0 {
			h.engine.hintLateAuth(h.authEvidence, status)
		}
	}
	// The lock is kept, as the claims are worked on in place.
	defer h.mu.Unlock()
	_ = h.engine.amend(due...) // logged; the reservation stands, and a permit's lease runs out
}

// finish makes the claim into its Settle, and reports whether that would change anything.
func (s *stake) finish(status int) bool {
	actual := s.Cost
	if !s.policy.countsOverTime() || !s.counts(status) {
		actual = 0
	} else if s.reported {
		actual = s.actual
	}
	s.settleAs(actual, status)
	return actual != s.Cost || s.Provisional
}
