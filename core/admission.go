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
	needsStatus  bool
	// A policy that has no stake is no mistake of the handler's if the request is
	// exempt, or the policy is among those that were bound to it and passed it over.
	exempt     bool
	passedOver []string

	mu       sync.Mutex
	finished bool
	status   int
	stakes   []stake
	first    [1]stake // spares the usual single policy an allocation
}

// stake is a granted claim, and what the handler has reported about it.
type stake struct {
	record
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
	shown := x.admission != nil || x.wantsAdmission()
	if !holds && !shown {
		return
	}
	a := &Admission{engine: x.engine, outer: x.admission, authEvidence: evidence, needsStatus: evidence > 0, exempt: x.exempt}
	a.stakes = a.first[:0]
	if shown && x.admission == nil { // earlier mounts had no use for an admission, but the handler may ask about their policies
		for _, r := range x.earlier {
			r.charged = false
			a.stakes = append(a.stakes, stake{record: r})
		}
	}
	for i := range x.claims {
		if c := &x.claims[i]; shown || c.needsFinish() {
			a.stakes = append(a.stakes, stake{})
			c.save(&a.stakes[len(a.stakes)-1].record)
			a.needsStatus = a.needsStatus || c.policy.counted != nil
		}
	}
	if shown {
		x.admission = a
		for _, b := range x.bindings {
			if claimOn(x.claims, b.policy) == nil {
				a.passedOver = append(a.passedOver, b.policy.name)
			}
		}
	}
	if holds {
		x.hold = (*Hold)(a)
	}
}

func (x *Exchange) wantsAdmission() bool {
	// Handlers that settle should not see errors because a request happened to be exempt.
	return x.view.mount.config.Admission || (x.exempt && x.plan.settles) ||
		slices.ContainsFunc(x.bindings, func(b *binding) bool { return b.policy.settles })
}

func (c *claim) needsFinish() bool { return c.charged && c.policy.needsFinish() }

func (p *policy) needsFinish() bool { return p.settles || !p.countsOverTime() }

// with calls f, under the lock, on the stake for a policy. It calls nothing for
// a policy that passed this request over.
func (a *Admission) with(name string, f func(*Admission, *stake)) (*policy, error) {
	if a == nil {
		return nil, ErrNoAdmission
	}
	excused := false
	for at := a; at != nil; at = at.outer {
		if p := at.withOwn(name, f); p != nil {
			return p, nil
		}
		excused = excused || at.exempt || slices.Contains(at.passedOver, name)
	}
	p, err := a.engine.plan.Load().policyNamed(name)
	if err == nil && !excused {
		err = fmt.Errorf("%w: %q is not bound to it", ErrNotCounted, name)
	}
	return p, err
}

func (a *Admission) withOwn(name string, f func(*Admission, *stake)) *policy {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range a.stakes {
		if s := &a.stakes[i]; s.policy.name == name {
			f(a, s)
			return s.policy
		}
	}
	return nil
}

// Settle reports what the request really cost under a policy with an estimate.
// The correction is made once, when the response ends, with the latest report;
// or at once, if it has ended without one. Cost above the estimate is kept as
// debt. If the policy is off or exempts the request, it does nothing.
func (a *Admission) Settle(policy string, cost int64) error {
	if a != nil && cost < 0 {
		return fmt.Errorf("penstock: cannot settle policy %q at the negative cost %d", policy, cost)
	}
	var late []claim
	var engine *Engine
	p, err := a.with(policy, func(at *Admission, s *stake) {
		if !s.policy.estimates || (at.finished && s.reported) {
			return
		}
		s.reported, s.actual = true, cost
		if at.finished && s.charged && s.counts(at.status) {
			engine, late = at.engine, make([]claim, 1)
			s.settlement(&late[0], at.status)
			late[0].Provisional = false // Finish has seen to that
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
// login. If the policy is off or exempts the request, it does nothing.
func (a *Admission) Reset(policy string) error {
	var budget *Budget
	_, err := a.with(policy, func(at *Admission, s *stake) {
		if s.overflow {
			return // the budget is shared with strangers
		}
		budget = &Budget{engine: at.engine, record: s.record}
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
	_, err := a.with(policy, func(at *Admission, s *stake) { budget = &Budget{engine: at.engine, record: s.record} })
	if err != nil {
		return Stats{}, err
	} else if budget == nil {
		return Stats{}, fmt.Errorf("%w: %q", ErrNotCounted, policy)
	}
	return budget.Stats()
}

// ErrNotCounted is the answer for a policy that is not bound to the request, and Usage's for one that exempts it.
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
