package core

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// Limiter applies one policy to anything that is not an HTTP request: jobs,
// messages, outgoing calls. Its keys are apart from those of requests. It knows no
// tier, condition or key expression, as Engine.Acquire does. It is safe for concurrent use.
//
// It follows reloads and renamings. If a reload removes its policy, it goes on with the last that it had.
type Limiter struct {
	engine     *Engine
	ownsEngine bool
	latest     atomic.Pointer[limiterPolicy]
}

// limiterPolicy is a Limiter's policy under one version of the config.
type limiterPolicy struct {
	version *decide.Version
	policy  *decide.Policy
	limit   int64
	// isPlain says that the policy counts, and needs no more of a key than its hash.
	isPlain bool
}

func newLimiterPolicy(version *decide.Version, policy *decide.Policy) *limiterPolicy {
	return &limiterPolicy{version, policy, limiterLimit(policy), !policy.Idle && !policy.NeedsKey}
}

// fill puts all but the key into a lease's charge.
func (p *limiterPolicy) fill(lease *Lease, cost int64) {
	c := &lease.charge[0]
	c.Policy, c.Tier, c.Limit, c.Cost = p.policy, &p.policy.Base, p.limit, cost
	c.NeedsReset, c.NoResponse = true, true
	lease.mayHoldPermits = !p.policy.CountsOverTime()
}

// limiterLimit works a computed limit out as for a request that has no values.
func limiterLimit(policy *decide.Policy) int64 { return policy.Base.Limit.AsLimit(new(request.Given)) }

// Limiter returns a Limiter for the policy of that name.
func (e *Engine) Limiter(policy string) (*Limiter, error) {
	version := e.decider.Version()
	found, err := version.PolicyNamed(policy)
	if err != nil {
		return nil, err
	}
	l := &Limiter{engine: e}
	l.latest.Store(newLimiterPolicy(version, found))
	return l, nil
}

// NewLimiter returns a Limiter with an engine of its own. The policy needs no Name and no Key.
func NewLimiter(policy Policy, opts ...Option) (*Limiter, error) {
	policy.Name = cmp.Or(policy.Name, "limiter")
	if !policy.Key.IsSet() {
		policy.Key = IP() // never read, but concurrency has no default
	}
	e, err := New(Config{Policies: []Policy{policy}}, opts...)
	if err != nil {
		return nil, err
	}
	l, err := e.Limiter(policy.Name)
	if err != nil {
		return nil, err
	}
	l.ownsEngine = true
	return l, nil
}

// Close closes the engine of a Limiter from NewLimiter. For any other it does nothing.
func (l *Limiter) Close() error {
	if l.ownsEngine {
		return l.engine.Close()
	}
	return nil
}

func (l *Limiter) current() *limiterPolicy {
	if known := l.latest.Load(); known.version == l.engine.decider.Version() {
		return known
	}
	return l.followReload()
}

func (l *Limiter) followReload() *limiterPolicy {
	version, last := l.engine.decider.Version(), l.latest.Load().policy
	policy := version.Following(last.Name)
	if policy == nil {
		policy = last
		l.engine.decider.Log.Warn(last.Name, "penstock: a reload removed a policy that a Limiter uses; it goes on with the last numbers")
	}
	next := newLimiterPolicy(version, policy)
	l.latest.Store(next)
	return next
}

// Try takes n permits for key if they are there now. It never queues, and
// overtakes no waiter that the queue's order protects. If ctx ends while a store
// is being asked, the lease has the context's error.
func (l *Limiter) Try(ctx context.Context, key string, n int64) *Lease {
	lease := new(Lease) // Try is inlined, so this stays on the caller's stack
	l.acquire(ctx, lease, key, n, nil)
	return lease
}

// Wait takes n permits for key, waiting in the policy's queue if it has one. A
// nil error means go ahead; any other is Lease.Err. The lease is never nil.
func (l *Limiter) Wait(ctx context.Context, key string, n int64) (*Lease, error) {
	lease := new(Lease) // as in Try
	return lease, l.wait(ctx, lease, key, n, Share{})
}

// Share is a call's standing in a queue. It takes the place of what the queue's
// ShareBy, Weight and Priority would read from a request.
type Share struct {
	// Tenant and Weight count only if the queue has ShareBy. A Weight of 0 stands for 1.
	Tenant string
	Weight float64
	// Priority is higher for the calls that go first.
	Priority int
}

// WaitAs is Wait for a tenant, or at a priority. Wait and Try have the zero Share.
func (l *Limiter) WaitAs(ctx context.Context, key string, n int64, share Share) (*Lease, error) {
	lease := new(Lease) // as in Try
	return lease, l.wait(ctx, lease, key, n, share)
}

// inQueue is the share as a policy's queue knows it. It is nil where all are equal.
func (s *Share) inQueue(d *decide.Decider, queue *plan.Queue) *decide.Share {
	if s == nil {
		s = new(Share)
	}
	priority := plan.Priority(float64(s.Priority))
	switch {
	case queue.ShareBy != nil:
		return &decide.Share{Priority: priority, Tenant: d.HashLimiterKey(s.Tenant), Weight: plan.Weight(cmp.Or(s.Weight, 1))}
	case priority != 0:
		return &decide.Share{Priority: priority}
	}
	return nil
}

func (l *Limiter) wait(ctx context.Context, lease *Lease, key string, n int64, share Share) error {
	l.acquire(ctx, lease, key, n, &share)
	return lease.Err()
}

// acquire waits only if it has a share to wait with. Most calls concern nothing but a counter in this process.
func (l *Limiter) acquire(ctx context.Context, lease *Lease, key string, n int64, share *Share) {
	d, known, c := l.engine.decider, l.latest.Load(), &lease.charge[0]
	lease.decider = d
	if !known.isPlain || known.version != d.Version() || n < 1 || ctx.Err() != nil {
		l.acquireByAttempt(ctx, lease, key, n, share)
		return
	}
	known.fill(lease, n)
	c.Hash = d.HashLimiterKey(key)
	outcome, decided := d.DecideDirectly(c)
	if !decided {
		l.acquireByAttempt(ctx, lease, key, n, share)
		return
	}
	lease.allowed = outcome == decide.Granted
	l.engine.report(&decide.Decision{Outcome: outcome}, lease.charge[:], nil, key)
}

func (l *Limiter) acquireByAttempt(ctx context.Context, lease *Lease, key string, n int64, share *Share) {
	lease.err = checkAsk(ctx, n)
	if lease.err != nil {
		return
	}
	d := l.engine.decider
	terms := decide.Terms{MayQueue: share != nil}
	for {
		current, c := l.current(), &lease.charge[0]
		*c = decide.Charge{Hash: d.HashLimiterKey(key)}
		current.fill(lease, n)
		if c.Policy.Idle {
			lease.allowed = true
			return
		}
		if c.Policy.Queue.Limit > 0 {
			c.Share = share.inQueue(d, &c.Policy.Queue)
		}
		if c.Policy.NeedsKey {
			c.Key = expr.AppendLimiterKey(nil, key)
		}
		terms.Version = current.version
		decision := d.Decide(ctx, lease.charge[:], &terms)
		if decision.Outcome == decide.Queued {
			decision = decision.Waiter.Wait(ctx, lease.charge[:])
		}
		if decision.Outcome != decide.Outdated {
			lease.err, lease.allowed = decision.Err, decision.Outcome == decide.Granted
			l.engine.report(&decision, lease.charge[:], nil, key)
			return
		}
		terms.Earlier = decision.Waiter
	}
}

// Stats returns the state of a key's budget.
func (l *Limiter) Stats(ctx context.Context, key string) (Stats, error) {
	if err := ctx.Err(); err != nil {
		return Stats{}, err
	}
	return limiterBudget(l.engine.decider, l.current().policy, key).stats(ctx)
}

// Reset forgets a key's use, debt and bans. Concurrency permits that are out stay out.
func (l *Limiter) Reset(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	budget := limiterBudget(l.engine.decider, l.current().policy, key)
	return budget.decider.Reset(ctx, &budget.charge)
}
