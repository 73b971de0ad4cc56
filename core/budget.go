package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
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
	// Overage is the part of Used that lies past Limit, up to the caller's present overage.
	Overage int64
	// Queued is the permits that wait in this process.
	Queued int64
	// ResetAt is when the whole limit is back; zero for concurrency. Under a calendar,
	// it is the end of the period even if nothing is used.
	ResetAt time.Time
	// BannedUntil is zero unless the key is banned.
	BannedUntil time.Time
	// OverrideUntil is zero unless Limit is that of an override.
	OverrideUntil time.Time
	// Exempt says that a tier or Config.ExemptWhen frees the caller. NotApplicable says that the policy
	// is off, or that its When rules the caller out. No limit is in force then, so Limit and Available are 0.
	Exempt, NotApplicable bool
}

// Budget is one key's budget under one policy, as seen from outside a request.
// Its methods return ErrStoreUnavailable if the store fails.
type Budget struct {
	decider *decide.Decider
	// charge names the budget, and is never put to the counters.
	charge decide.Charge
	key    []KeyPart
	// exempt and ruledOut say that the config's ExemptWhen, or the policy's When, spares the caller.
	exempt, ruledOut bool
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
	given, err := request.NewGiven(request.Caller(caller), version.Plan, found.Policy)
	if err != nil {
		return nil, err
	}
	return e.budgetOf(version.Plan, found, given)
}

func (e *Engine) budgetOf(p *plan.Plan, found *decide.Policy, given *request.Given) (*Budget, error) {
	parts := found.Key.KeyParts(given, found.IPv6Prefix)
	if err := given.CheckKey(found.Policy, parts); err != nil {
		return nil, err
	}
	tier := found.TierFor(given)
	key := found.Key.AppendKey(nil, given, found.IPv6Prefix)
	charge := decide.Charge{Policy: found, Tier: tier.For(given), Key: key, Hash: e.decider.HashRequestKey(key), Limit: tier.Limit.AsLimit(given)}
	budget := &Budget{decider: e.decider, charge: charge, key: publicKey(parts)}
	budget.exempt, budget.ruledOut = given.Certainly(p.ExemptWhen, true), given.Certainly(found.When, false)
	if err := given.Err(); err != nil {
		return nil, err
	}
	return budget, nil
}

// BudgetStats is the state of one of a caller's budgets, ready to be sent to them as JSON.
// [Stats] describes the fields.
type BudgetStats struct {
	Policy        string    `json:"policy"`
	Tier          string    `json:"tier,omitempty"`
	Limit         int64     `json:"limit"`
	Used          int64     `json:"used"`
	Available     int64     `json:"available"`
	Overage       int64     `json:"overage"`
	ResetAt       time.Time `json:"reset_at,omitzero"`
	BannedUntil   time.Time `json:"banned_until,omitzero"`
	OverrideUntil time.Time `json:"override_until,omitzero"`
	Exempt        bool      `json:"exempt,omitempty"`
}

// Budgets lists a caller's budgets in the order of the policies, with one call of the store.
//
// It leaves out the policies that are off or in shadow mode, those whose When rules
// the caller out, and those whose key needs a value that the caller lacks. A policy that
// no route or mount binds, such as one for jobs, is listed only while the caller has use under it.
func (e *Engine) Budgets(caller Caller) ([]BudgetStats, error) {
	budgets, err := e.budgetsOf(caller)
	if err != nil {
		return nil, err
	}
	charges := make([]decide.Charge, len(budgets))
	for i, budget := range budgets {
		charges[i] = budget.charge
	}
	all, err := e.decider.AllStats(context.Background(), charges)
	if err != nil {
		return nil, err
	}
	listed := make([]BudgetStats, 0, len(budgets))
	for i, budget := range budgets {
		s := budget.publicStats(all[i])
		if s.Used == 0 && caller.LimiterKey == "" && !e.enforces(budget.charge.Policy) {
			continue
		}
		listed = append(listed, BudgetStats{
			Policy: budget.charge.Policy.Name, Tier: s.Tier, Limit: s.Limit, Used: s.Used, Available: s.Available, Overage: s.Overage,
			ResetAt: s.ResetAt, BannedUntil: s.BannedUntil, OverrideUntil: s.OverrideUntil, Exempt: s.Exempt,
		})
	}
	return listed, nil
}

// enforces reports whether any request can be put to a policy.
func (e *Engine) enforces(policy *decide.Policy) bool {
	if policy.Bound {
		return true
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for mount := range e.mounts {
		if mount.Require == policy.Name {
			return true
		}
	}
	return false
}

func (e *Engine) budgetsOf(caller Caller) (budgets []*Budget, err error) {
	version := e.decider.Version()
	given, err := request.NewGivenForAny(request.Caller(caller), version.Plan, version.Plan.Policies)
	if err != nil {
		return nil, err
	}
	for _, compiled := range version.Plan.Policies {
		policy := version.Policy(compiled)
		switch {
		case policy.Idle || policy.Shadow:
		case caller.LimiterKey != "":
			budgets = append(budgets, limiterBudget(e.decider, policy, caller.LimiterKey))
		case given.HasKey(compiled) && !given.Certainly(policy.When, false):
			budget, err := e.budgetOf(version.Plan, policy, given)
			if err != nil {
				return nil, err
			}
			budgets = append(budgets, budget)
		}
	}
	return budgets, nil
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
	if err != nil {
		return Stats{}, err
	}
	return b.publicStats(stats), nil
}

func (b *Budget) publicStats(stats decide.Stats) Stats {
	stats.Exempt = stats.Exempt || b.exempt
	stats.NotApplicable = stats.NotApplicable || b.ruledOut
	if stats.Exempt || stats.NotApplicable {
		stats.Limit, stats.Available, stats.Overage, stats.OverrideUntil = 0, 0, 0, time.Time{}
	}
	return Stats(stats)
}

// Override gives the key another limit until the time given, in every tier, and in place of any
// earlier override. A token bucket's refill grows or shrinks with it. Other instances follow within a second.
//
// If the store fails, the override holds on this instance, and reaches the others when the store is back.
func (b *Budget) Override(limit int64, until time.Time) error {
	if limit < 0 || limit > plan.MaxLimit {
		return fmt.Errorf("penstock: an override's limit is from 0 to %d, not %d", int64(plan.MaxLimit), limit)
	}
	err := b.decider.Override(context.Background(), &b.charge, limit, until)
	b.list(directory.Override, until, err)
	return err
}

// ClearOverride ends the key's override, if it has one.
func (b *Budget) ClearOverride() error {
	return b.decider.ClearOverride(context.Background(), &b.charge)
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
	err := b.decider.Block(context.Background(), &b.charge, d.Truncate(time.Microsecond))
	b.list(directory.Block, b.decider.Now().Add(d), err)
	return err
}

// list lets operators find a block or an override. One that the store has failed to take still holds on this instance.
func (b *Budget) list(kind directory.Kind, until time.Time, err error) {
	if err == nil || errors.Is(err, ErrStoreUnavailable) {
		b.decider.ListMeasure(&b.charge, kind, until)
	}
}
