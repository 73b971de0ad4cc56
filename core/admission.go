package core

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// ErrNoAdmission is what every method of a nil Admission returns.
var ErrNoAdmission = errors.New("penstock: this request has no admission: none of its policies has estimate or count_status, " +
	"and the middleware is not mounted with the option WithAdmission")

// Admission is a handler's side of an admitted request. It is safe for
// concurrent use, and stays valid after the handler has returned.
type Admission struct {
	engine *Engine
	// outer is an earlier mount's admission of the same request.
	outer        *Admission
	authEvidence int64

	mu       sync.Mutex
	finished bool
	status   int
	stakes   []stake
	first    [1]stake // spares the usual single policy an allocation
}

// stake is a granted claim, and what the handler has reported about it.
type stake struct {
	claim
	reported bool
	actual   int64
}

// admit makes the Admission and the Hold, if the request needs either.
func (x *Exchange) admit() {
	var evidence int64
	if v := &x.view; v.hasIdentity && v.mount.identifies && !x.engine.hints.authSettled.Load() {
		evidence = x.engine.authSuspicion(v)
	}
	holds := evidence > 0
	for i := range x.claims {
		holds = holds || x.claims[i].needsFinish()
	}
	shown := x.wantsAdmission || x.admission != nil
	if !holds && !shown {
		return
	}
	a := &Admission{engine: x.engine, outer: x.admission, authEvidence: evidence}
	a.stakes = a.first[:0]
	for i := range x.claims {
		if c := &x.claims[i]; shown || c.needsFinish() {
			a.stakes = slices.Grow(a.stakes, 1)[:len(a.stakes)+1]
			s := &a.stakes[len(a.stakes)-1]
			s.claim = *c
			s.Key = slices.Clone(c.Key)
		}
	}
	if shown {
		x.admission = a
	}
	if holds {
		x.hold = (*Hold)(a)
	}
}

func (c *claim) needsFinish() bool {
	return c.charged && (c.policy.settles || !c.policy.countsOverTime())
}

// with calls f, under the lock, on the stake for a policy. It calls nothing for
// a policy that exists but did not count this request.
func (a *Admission) with(name string, f func(*Admission, *stake)) (*policy, error) {
	if a == nil {
		return nil, ErrNoAdmission
	}
	for at := a; at != nil; at = at.outer {
		at.mu.Lock()
		i := slices.IndexFunc(at.stakes, func(s stake) bool { return s.policy.name == name })
		if i >= 0 {
			defer at.mu.Unlock()
			f(at, &at.stakes[i])
			return at.stakes[i].policy, nil
		}
		at.mu.Unlock()
	}
	return a.engine.plan.Load().policyNamed(name)
}

// Settle reports what the request really cost under a policy with an estimate.
// The correction is made once, when the response ends, with the latest report;
// or at once, if it has ended without one. Cost above the estimate is kept as
// debt. For a policy that did not count this request it does nothing.
func (a *Admission) Settle(policy string, cost int64) error {
	if a != nil && cost < 0 {
		return fmt.Errorf("penstock: cannot settle policy %q at the negative cost %d", policy, cost)
	}
	var late *claim
	var engine *Engine
	p, err := a.with(policy, func(at *Admission, s *stake) {
		if !s.policy.estimates || (at.finished && s.reported) {
			return
		}
		s.reported, s.actual = true, cost
		if at.finished && s.charged && s.counts(at.status) {
			engine, late = at.engine, new(s.claim)
			late.Provisional = false
			late.settleAs(cost, at.status)
		}
	})
	switch {
	case err != nil:
		return err
	case !p.estimates:
		return fmt.Errorf("penstock: policy %q has no estimate to settle", policy)
	case late != nil:
		return engine.amend(late)
	}
	return nil
}

// Reset forgets the caller's use, debt and bans under a policy, as after a good
// login. For a policy that did not count this request it does nothing.
func (a *Admission) Reset(policy string) error {
	var budget *Budget
	_, err := a.with(policy, func(at *Admission, s *stake) {
		if s.Overflow {
			return // the budget is shared with strangers
		}
		budget = &Budget{engine: at.engine, claim: s.claim}
		s.charged = s.charged && !s.policy.countsOverTime() // its own reservation goes with the rest
	})
	if budget == nil {
		return err
	}
	return budget.Reset()
}

// Usage returns the caller's present use of a policy that counted this request.
func (a *Admission) Usage(policy string) (Stats, error) {
	var budget *Budget
	_, err := a.with(policy, func(at *Admission, s *stake) { budget = &Budget{engine: at.engine, claim: s.claim} })
	if err != nil {
		return Stats{}, err
	} else if budget == nil {
		return Stats{}, fmt.Errorf("%w: %q", ErrNotCounted, policy)
	}
	return budget.Stats()
}

// ErrNotCounted is Usage's answer for a policy that is not bound to the request, or exempts it.
var ErrNotCounted = errors.New("penstock: the policy did not count this request")

// Policies names the policies that counted this request.
func (a *Admission) Policies() (names []string, err error) {
	if a == nil {
		return nil, ErrNoAdmission
	}
	if a.outer != nil {
		names, _ = a.outer.Policies()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range a.stakes {
		names = append(names, a.stakes[i].policy.name)
	}
	return names, nil
}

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
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.authEvidence > 0 || slices.ContainsFunc(h.stakes, func(s stake) bool { return s.policy.counted != nil })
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
