package core

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/core/internal/decide"
)

// ErrNoAdmission is what every method of a nil Admission returns.
var ErrNoAdmission = errors.New("penstock: this request has no admission: none of its policies has estimate or count_status, " +
	"and the middleware is not mounted with the option WithAdmission")

// ErrNotCounted is the answer for a policy that is not bound to the request, and that of
// Usage and Estimate for one that exempts it.
var ErrNotCounted = errors.New("penstock: the policy did not count this request")

// Admission is a handler's side of an admitted request. An adapter's From
// returns it. It is safe for concurrent use, and stays valid after the handler has returned.
type Admission struct {
	engine *Engine
	hold   decide.Hold
	// outer is an earlier mount's admission of the same request.
	outer *Admission
	// Asking about a policy that did not count the request is no mistake if the request
	// is exempt, or if the policy was bound to it and passed it over.
	exempt     bool
	passedOver []string
}

// find returns a policy, and the hold that has its charge. The hold is nil for a
// policy that had good reason not to count this request.
func (a *Admission) find(name string) (*decide.Policy, *decide.Hold, error) {
	if a == nil {
		return nil, nil, ErrNoAdmission
	}
	excused := false
	for at := a; at != nil; at = at.outer {
		if charge, found := at.hold.Charge(name); found {
			return charge.Policy, &at.hold, nil
		}
		excused = excused || at.exempt || slices.Contains(at.passedOver, name)
	}
	policy, err := a.engine.decider.Version().PolicyNamed(name)
	if err == nil && !excused {
		err = fmt.Errorf("%w: %q is not bound to it", ErrNotCounted, name)
	}
	return policy, nil, err
}

// Settle reports what the request really cost under a policy with an estimate.
// The correction is made once, when the response ends, with the latest report;
// or at once, if it has ended without one. Cost above the estimate is kept as
// debt. If the policy is off or exempts the request, it does nothing.
func (a *Admission) Settle(policy string, cost int64) error {
	if a != nil && cost < 0 {
		return fmt.Errorf("penstock: cannot settle policy %q at the negative cost %d", policy, cost)
	}
	found, hold, err := a.find(policy)
	switch {
	case err != nil:
		return err
	case !found.Estimates:
		return fmt.Errorf("penstock: policy %q has no estimate to settle", policy)
	case hold == nil:
		return nil
	}
	return hold.Report(policy, cost)
}

// Estimate returns what the request has reserved under a policy that counted it.
// A handler that knows only part of the real cost can settle at the larger of the two.
func (a *Admission) Estimate(policy string) (int64, error) {
	hold, err := a.counting(policy)
	if err != nil {
		return 0, err
	}
	charge, _ := hold.Charge(policy)
	return charge.Cost, nil
}

// counting is find for questions that have no answer unless the policy counted the request.
func (a *Admission) counting(policy string) (*decide.Hold, error) {
	_, hold, err := a.find(policy)
	if err == nil && hold == nil {
		err = fmt.Errorf("%w: %q", ErrNotCounted, policy)
	}
	return hold, err
}

// Reset forgets the caller's use, debt and bans under a policy, as after a good
// login. If the policy is off or exempts the request, it does nothing.
func (a *Admission) Reset(policy string) error {
	_, hold, err := a.find(policy)
	if hold == nil {
		return err
	}
	return hold.Reset(policy)
}

// Usage returns the caller's present use of a policy that counted this request.
func (a *Admission) Usage(policy string) (Stats, error) {
	hold, err := a.counting(policy)
	if err != nil {
		return Stats{}, err
	}
	stats, err := hold.Stats(context.Background(), policy)
	return Stats(stats), err
}

// Policies names the policies that counted this request.
func (a *Admission) Policies() (names []string, err error) {
	if a == nil {
		return nil, ErrNoAdmission
	}
	for at := a; at != nil; at = at.outer {
		names = append(at.hold.Policies(), names...)
	}
	return names, nil
}
