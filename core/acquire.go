package core

import (
	"context"
	"errors"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// Acquire takes n permits from each of the policies, or from none, for work that is done for
// a caller outside a request: a job, or a message from a queue. The caller has the
// same budgets, tiers and exemptions as in a request with these values.
//
// It waits if the policies that lack room have a queue. A nil error means go
// ahead; any other is Lease.Err. The lease is never nil.
func (e *Engine) Acquire(ctx context.Context, caller Caller, n int64, policies ...string) (*Lease, error) {
	lease := &Lease{decider: e.decider, err: checkAsk(ctx, n), mayHoldPermits: true}
	if lease.err == nil {
		lease.several, lease.err = e.acquire(ctx, caller, n, policies)
		lease.allowed = lease.err == nil && decide.Culprit(lease.several) == nil
	}
	return lease, lease.Err()
}

func (e *Engine) acquire(ctx context.Context, caller Caller, n int64, policies []string) ([]decide.Charge, error) {
	terms := decide.Terms{MayQueue: true}
	for {
		terms.Version = e.decider.Version()
		charges, reader, err := e.readJob(terms.Version, caller, n, policies)
		if len(charges) == 0 {
			return nil, err
		}
		for i := range charges {
			charges[i].NeedsReset, charges[i].NoResponse, charges[i].Patience = true, true, decide.AsJob
		}
		decision := e.decider.Decide(ctx, charges, &terms)
		if decision.Outcome == decide.Queued {
			decision = decision.Waiter.Wait(ctx, charges)
		}
		if decision.Outcome != decide.Outdated {
			e.report(&decision, charges, reader, caller.LimiterKey)
			return charges, decision.Err
		}
		terms.Earlier = decision.Waiter
	}
}

// readJob returns the charges, and what observers can read the caller from. That is nil for a Limiter's key.
func (e *Engine) readJob(version *decide.Version, caller Caller, n int64, names []string) ([]decide.Charge, *request.Reader, error) {
	if len(names) == 0 {
		return nil, nil, errors.New("penstock: Acquire needs the name of a policy")
	}
	policies := make([]*plan.Policy, len(names))
	for i, name := range names {
		found := version.Following(name)
		if found == nil {
			_, err := version.PolicyNamed(name)
			return nil, nil, err
		}
		policies[i] = found.Policy
	}
	if caller.LimiterKey == "" {
		reader := new(request.Reader)
		charges, err := reader.ReadJob(e.decider, version, request.Caller(caller), n, policies)
		return charges, reader, err
	}
	var charges []decide.Charge
	for _, compiled := range policies {
		if policy := version.Policy(compiled); !policy.Idle && decide.Find(charges, policy) == nil {
			charge := limiterBudget(e.decider, policy, caller.LimiterKey).charge
			charge.Cost = n
			charges = append(charges, charge)
		}
	}
	return charges, nil, nil
}
