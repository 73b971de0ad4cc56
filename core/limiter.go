package core

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// Limiter applies one policy to anything that is not an HTTP request: jobs, gRPC,
// outgoing calls. Its keys are apart from those of requests. It knows no tier,
// condition or key expression, and is safe for concurrent use.
//
// It follows reloads. If one removes its policy, it goes on with the last that it had.
type Limiter struct {
	engine *Engine
	bound  atomic.Pointer[limiterPolicy]
	owns   bool
}

type limiterPolicy struct {
	plan *plan
	*policy
	limit int64
}

// Limiter returns a Limiter for the policy of that name.
func (e *Engine) Limiter(policy string) (*Limiter, error) {
	plan := e.plan.Load()
	p, err := plan.policyNamed(policy)
	if err != nil {
		return nil, err
	}
	l := &Limiter{engine: e}
	l.bind(plan, p)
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
	if err == nil {
		l.owns = true
	}
	return l, err
}

// Close closes the engine of a Limiter from NewLimiter. For any other it does nothing.
func (l *Limiter) Close() error {
	if l.owns {
		return l.engine.Close()
	}
	return nil
}

func (l *Limiter) bind(in *plan, p *policy) *limiterPolicy {
	bound := &limiterPolicy{in, p, p.base.limit.limit(noRequest{})}
	l.bound.Store(bound)
	return bound
}

func (l *Limiter) current() *limiterPolicy {
	if bound := l.bound.Load(); bound.plan == l.engine.plan.Load() {
		return bound
	}
	return l.rebind()
}

func (l *Limiter) rebind() *limiterPolicy {
	p, latest := l.bound.Load().policy, l.engine.plan.Load()
	if latest.byName[p.name] == nil {
		l.engine.log.warn(p.name, "penstock: a reload removed a policy that a Limiter uses; it goes on with the last numbers")
	}
	return l.bind(latest, cmp.Or(latest.byName[p.name], p))
}

// Try takes n permits for key if they are there now. It never queues, and
// overtakes no waiter that the queue's order protects.
func (l *Limiter) Try(ctx context.Context, key string, n int64) *Lease {
	lease := new(Lease) // Try is inlined, so this stays on the caller's stack
	l.acquire(ctx, lease, key, n, false)
	return lease
}

// Wait takes n permits for key, waiting in the policy's queue if it has one. A
// nil error means go ahead; any other is Lease.Err. The lease is never nil.
func (l *Limiter) Wait(ctx context.Context, key string, n int64) (*Lease, error) {
	lease := new(Lease)
	return lease, l.wait(ctx, lease, key, n)
}

func (l *Limiter) wait(ctx context.Context, lease *Lease, key string, n int64) error {
	l.acquire(ctx, lease, key, n, true)
	return lease.Err()
}

func (l *Limiter) acquire(ctx context.Context, lease *Lease, key string, n int64, mayQueue bool) {
	e, p, c := l.engine, l.current(), &lease.claim
	lease.engine = e
	c.size(p.policy, &p.base, p.limit, n)
	c.Hash = maphash.String(e.limiterSeed, key)
	if lease.err = ctx.Err(); lease.err != nil {
		return
	}
	if n < 1 {
		lease.err = fmt.Errorf("penstock: cannot take %d permits: ask for at least 1", n)
		return
	}
	switch {
	case e.decisionsObserved.Load() || !e.decideAlone(c, mayQueue):
		l.acquireByTicket(ctx, lease, key, mayQueue)
	case c.reason == "":
		e.tally(c, c.Hash, ResultAdmitted)
	case e.watched.Load():
		l.reportRefusal(c, key)
	}
}

func (l *Limiter) reportRefusal(c *claim, key string) {
	t := l.ticketFor(key, c.Hash, false)
	t.only[0], t.verdict = *c, refused
	t.report()
	limiterTickets.Put(t)
}

// limiterTicket is on the heap, where queues, stores and observers can see it.
type limiterTicket struct {
	ticket
	only [1]claim
	key  []byte
}

var limiterTickets = sync.Pool{New: func() any { return new(limiterTicket) }}

func (l *Limiter) ticketFor(key string, hash uint64, mayQueue bool) *limiterTicket {
	t := limiterTickets.Get().(*limiterTicket)
	t.begin(l.engine, nil, mayQueue)
	t.claims, t.stripe = t.only[:], hash
	t.key = expr.AppendLimiterKey(t.key[:0], key)
	t.limiterKey = t.key[1:]
	return t
}

func (l *Limiter) acquireByTicket(ctx context.Context, lease *Lease, key string, mayQueue bool) {
	t := l.ticketFor(key, lease.claim.Hash, mayQueue)
	c, cost, hash := &t.only[0], lease.claim.Cost, lease.claim.Hash
	for t.verdict = outdated; t.verdict == outdated; {
		p := l.current()
		*c = claim{}
		c.size(p.policy, &p.base, p.limit, cost)
		c.Hash, c.Key, t.plan, t.verdict = hash, t.key, p.plan, granted
		if !p.idle && t.decide() {
			t.await(ctx)
		}
	}
	lease.claim = *c
	if lease.claim.Key = nil; c.charged && c.venue == inStore {
		lease.claim.Key = slices.Clone(t.key)
	}
	switch t.verdict {
	case cancelled:
		lease.err = ctx.Err()
	case unavailable:
		lease.err = t.storeErr
	}
	limiterTickets.Put(t)
}

// Stats returns the state of a key's budget.
func (l *Limiter) Stats(ctx context.Context, key string) (Stats, error) {
	if err := ctx.Err(); err != nil {
		return Stats{}, err
	}
	return l.engine.limiterBudget(l.current().policy, key).Stats()
}

// Reset forgets a key's use, debt and bans. Concurrency permits that are out stay out.
func (l *Limiter) Reset(ctx context.Context, key string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.engine.limiterBudget(l.current().policy, key).amend(store.Reset, 0)
}
