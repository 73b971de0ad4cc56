package core

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/request"
)

// ErrStoreUnavailable is in every error that comes from a failure of the store.
var ErrStoreUnavailable = decide.ErrStoreUnavailable

// Caller names a budget by the values that a policy reads from a request.
type Caller struct {
	// IP is an address, an IPv6 prefix, or "unix" for callers that have none.
	IP     string
	User   string
	Claims map[string]any
	// Values holds any other input by its spelling in a policy file, as in
	// `header("X-Api-Key")` or `body("email")`.
	Values map[string]string
	// LimiterKey, in place of all that, is a key given to a Limiter.
	LimiterKey string
}

// KeyPart is one part of a key, for people to read.
type KeyPart struct {
	// Source is where the part came from, as in `ip` or `header("X-Api-Key")`; "" for a Limiter's key.
	Source string
	Text   string
}

func publicKey(parts []expr.KeyPart) (key []KeyPart) {
	for _, part := range parts {
		key = append(key, KeyPart(part))
	}
	return key
}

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
	decider *decide.Decider
	// charge names the budget, and is never put to the counters.
	charge decide.Charge
	key    []KeyPart
}

// Budget finds a caller's budget under a policy. The key is worked out as for a
// request, and so is the tier.
func (e *Engine) Budget(policy string, caller Caller) (*Budget, error) {
	version := e.decider.Version()
	found, err := version.PolicyNamed(policy)
	if err != nil {
		return nil, err
	}
	if caller.LimiterKey != "" {
		return limiterBudget(e.decider, found, caller.LimiterKey), nil
	}
	given, err := request.NewGiven(request.Caller(caller), found.Policy)
	if err != nil {
		return nil, err
	}
	parts := found.Key.KeyParts(given, found.IPv6Prefix)
	if err := given.CheckKey(found.Policy, parts); err != nil {
		return nil, err
	}
	tier := found.TierFor(given)
	key := found.Key.AppendKey(nil, given, found.IPv6Prefix)
	charge := decide.Charge{Policy: found, Tier: tier, Key: key, Hash: e.decider.HashRequestKey(key), Limit: tier.Limit.AsLimit(given)}
	if err := given.Err(); err != nil {
		return nil, err
	}
	return &Budget{decider: e.decider, charge: charge, key: publicKey(parts)}, nil
}

func limiterBudget(d *decide.Decider, policy *decide.Policy, key string) *Budget {
	charge := decide.Charge{
		Policy: policy, Tier: &policy.Base, Limit: limiterLimit(policy),
		Key: expr.AppendLimiterKey(nil, key), Hash: d.HashLimiterKey(key),
	}
	return &Budget{decider: d, charge: charge, key: []KeyPart{{Text: key}}}
}

// Key describes the budget, as Decision.Key does.
func (b *Budget) Key() []KeyPart { return b.key }

// Stats returns the budget's state, and changes nothing.
func (b *Budget) Stats() (Stats, error) { return b.stats(context.Background()) }

func (b *Budget) stats(ctx context.Context) (Stats, error) {
	stats, err := b.decider.Stats(ctx, &b.charge)
	return Stats(stats), err
}

// Reset forgets the key's use, debt, ban and ban history. Concurrency permits that are out stay out.
func (b *Budget) Reset() error { return b.decider.Reset(context.Background(), &b.charge) }

// Unban ends the key's ban or block, and forgets its history. Its use stays.
func (b *Budget) Unban() error { return b.decider.Unban(context.Background(), &b.charge) }

// Block has the policy refuse the key for d from now, in place of any ban.
func (b *Budget) Block(d time.Duration) error {
	if d < minDuration || d > maxDuration {
		return fmt.Errorf("penstock: a block lasts from 1 ms to 400 days, not %v", d)
	}
	return b.decider.Block(context.Background(), &b.charge, d.Truncate(time.Microsecond))
}
