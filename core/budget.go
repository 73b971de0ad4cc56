package core

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// Stats is the state of one key's budget.
type Stats struct {
	// Tier is "" for the policy's own numbers.
	Tier string
	// Used includes debt, so it may exceed Limit. Available is never below 0, and is 0 during a ban.
	Limit, Used, Available int64
	// Queued is the permits that wait in this process.
	Queued int64
	// ResetAt is when the whole limit is back; zero for concurrency.
	ResetAt time.Time
	// BannedUntil is zero unless the key is banned.
	BannedUntil time.Time
}

// Budget is one key's budget under one policy, as seen from outside a request.
// Its methods return ErrStoreUnavailable if the store fails.
type Budget struct {
	engine *Engine
	record record
	key    []KeyPart
}

// Budget finds a caller's budget under a policy. The key is worked out as for a
// request, and so is the tier.
func (e *Engine) Budget(policy string, caller Caller) (*Budget, error) {
	plan := e.plan.Load()
	p, err := plan.policyNamed(policy)
	if err != nil {
		return nil, err
	}
	if caller.LimiterKey != "" {
		return e.limiterBudget(p, caller.LimiterKey), nil
	}
	env, err := newCallerEnv(caller, p)
	if err != nil {
		return nil, err
	}
	t, key := p.tierFor(env), p.key.AppendKey(nil, env, plan.ipv6Prefix)
	b := &Budget{engine: e, key: p.keyParts(env, plan), record: record{
		quota: quota{policy: p, limit: t.limit.limit(env)}, tier: t, key: key, hash: maphash.Bytes(e.requestSeed, key),
	}}
	if env.IP == "" && slices.ContainsFunc(b.key, func(part KeyPart) bool { return part.Source == expr.IP.String() }) {
		return nil, fmt.Errorf("penstock: policy %q counts by %s, and by ip where a part is empty: give the values for it", policy, p.key)
	}
	return b, nil
}

func (e *Engine) limiterBudget(p *policy, key string) *Budget {
	return &Budget{engine: e, key: []KeyPart{{Text: key}}, record: record{
		quota: quota{policy: p, limit: p.base.limit.limit(noRequest{})}, tier: &p.base,
		key: expr.AppendLimiterKey(nil, key), hash: maphash.String(e.limiterSeed, key),
	}}
}

func (p *plan) policyNamed(name string) (*policy, error) {
	if found := p.byName[name]; found != nil {
		return found, nil
	}
	return nil, errors.New("penstock: " + p.unknownPolicy(name))
}

// Key describes the budget, as Decision.Key does.
func (b *Budget) Key() []KeyPart { return b.key }

// op returns a claim on the budget that carries nothing over from a request.
func (b *Budget) op(verb store.Verb) *claim {
	c := new(claim)
	b.record.restore(c)
	c.renew(b.engine.plan.Load())
	c.Verb, c.Cost, c.Receipt, c.Provisional, c.venue = verb, 1, store.Receipt{}, false, inMemory
	return c
}

// Stats returns the budget's state, and changes nothing.
func (b *Budget) Stats() (Stats, error) {
	e, c := b.engine, b.op(store.Check)
	now := e.clock.Now()
	c.Horizon, c.askedAt = store.UntilFull, now
	switch {
	case c.policy.idle:
	case c.policy.inStore:
		if err := e.callStore([]*store.Op{&c.Op}, now); err != nil {
			return Stats{}, err
		}
	default:
		c.Now = e.instant(c.Rule, now)
		c.Do()
	}
	stats := Stats{
		Tier: c.tier.name, Limit: c.Limit, Used: c.Used, Available: c.remaining(),
		Queued: e.room.Queued(&c.policy.ledger.gate, c.Hash),
	}
	if c.policy.countsOverTime() {
		q := c.quota()
		stats.ResetAt = e.clock.wallTime(q.resetAt(&e.clock))
	}
	if c.BanLeft > 0 {
		stats.BannedUntil = e.clock.time(now + c.BanLeft)
	}
	return stats, nil
}

// Reset forgets the key's use, debt, ban and ban history. Concurrency permits that are out stay out.
func (b *Budget) Reset() error { return b.amend(store.Reset, 0) }

// Unban ends the key's ban or block, and forgets its history. Its use stays.
func (b *Budget) Unban() error { return b.amend(store.Unban, 0) }

// Block has the policy refuse the key for d from now, in place of any ban.
func (b *Budget) Block(d time.Duration) error {
	if d < minDuration || d > maxDuration {
		return fmt.Errorf("penstock: a block lasts from 1 ms to 400 days, not %v", d)
	}
	return b.amend(store.Block, int64(d.Truncate(time.Microsecond)))
}

// amend works on memory also for a policy in the store, since that is what counts when the store fails.
func (b *Budget) amend(verb store.Verb, duration int64) error {
	claims := []claim{*b.op(verb)}
	local := &claims[0]
	if local.Actual = duration; local.policy.inStore {
		claims = append(claims, *local)
		claims[1].venue = inStore
		return b.engine.amend(claims)
	}
	if err := b.engine.amend(claims); err != nil || !local.NoRoom {
		return err
	}
	return fmt.Errorf("penstock: policy %q has reached max_keys, and no key can be evicted", local.policy.name)
}
