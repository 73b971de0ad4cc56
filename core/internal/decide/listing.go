package decide

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// This file puts bans, blocks, overrides and refusals in the directory, where an operator finds them.

const (
	// refusalsListedPerSecond is for each policy, and bounds what a flood of new keys costs.
	refusalsListedPerSecond = 200
	// refusalListedFor is how long a refusal can be found, unless the caller has to wait longer.
	refusalListedFor = 15 * time.Minute
	longestKeptKey   = 1024
)

func (d *Decider) newDirectory() *directory.Directory {
	lists, _ := d.store.(store.Lists)
	return directory.New(lists, d.Now, func(err error) {
		d.Log.Warn("", "penstock: the store did not take a list's entries, so other instances may not list a ban or a refusal", "error", err)
	})
}

// Now is the present time by the engine's clock.
func (d *Decider) Now() time.Time { return d.Clock.Time(d.Clock.Now()) }

// Subject describes the budget of a key, which is not an alias.
func (d *Decider) Subject(policy *Policy, key []byte) directory.Subject {
	hash := d.HashRequestKey(key)
	if text, ok := expr.CutLimiterKey(key); ok {
		hash = d.HashLimiterKey(text)
	}
	subject := directory.NewSubject(policy.Base.Rule.Budget, key, hash, policy.IPv6Prefix)
	if !d.TakesAliases(policy) && len(key) <= longestKeptKey {
		subject.Key = append([]byte{}, key...)
	}
	return subject
}

// TakesAliases reports whether a Charge of a policy may have a store.Alias as its Key. Only a store with lists has to know those.
func (d *Decider) TakesAliases(policy *Policy) bool { return !policy.InStore || d.Directory.Shares() }

// NeedsKey reports whether a request's charge needs its Key: as the policy says, or so
// that a ban can be listed which starts when the request is gone.
func (d *Decider) NeedsKey(policy *Policy) bool {
	return policy.NeedsKey || (policy.CountStatus != nil && policy.HasBans() && d.Watched())
}

// canList reports whether anyone could read an entry about a charge, and the charge has the key for one.
func (d *Decider) canList(c *Charge) bool {
	hasKey := c.Key != nil || c.Policy.Key.Op == expr.Everyone
	hasReader := d.Watched() || (c.Policy.InStore && d.Directory.Shares())
	return hasKey && hasReader && !store.IsAlias(c.Key) && !c.overflow
}

func (d *Decider) list(policy *Policy, e directory.Entry) {
	if d.Watched() {
		d.Directory.Keep(e)
	}
	if policy.InStore {
		d.Directory.Share(e)
	}
}

func (c *Charge) asListed(reason Reason) *directory.Request {
	tier, limit := c.beforeOverride()
	return &directory.Request{Tier: tier.Name, Limit: limit, Cost: c.Cost, Used: c.Used, Reason: reason.String()}
}

// listBan is told of a ban that has just started. A shadow policy's refuses nobody.
func (d *Decider) listBan(c *Charge, length time.Duration) {
	if c.Policy.Shadow || !d.canList(c) {
		return
	}
	now := d.Now()
	d.list(c.Policy, directory.Entry{
		Subject: d.Subject(c.Policy, c.Key), Kind: directory.Ban, At: now, Until: now.Add(length), Request: c.asListed(Banned),
	})
}

// ListRefusal adds a refused charge to the directory. Its own Key may be nil.
func (d *Decider) ListRefusal(c *Charge, key []byte) {
	now, lasts := d.Clock.Time(c.at), refusalListedFor
	if c.wait != store.Never {
		lasts = max(lasts, time.Duration(c.wait))
	}
	e := directory.Entry{Subject: d.Subject(c.Policy, key), Kind: directory.Refusal, At: now, Until: now.Add(lasts), Request: c.asListed(c.Reason)}
	d.list(c.Policy, e)
	if c.banLeft == 0 {
		return
	}
	// This instance now knows of the ban, and would go on with it if the store failed.
	e.Kind, e.At, e.Until = directory.Ban, time.Time{}, now.Add(time.Duration(c.banLeft))
	if kept, found := d.Directory.Kept(directory.Ban, e.Alias); found {
		e.At = kept.At
	}
	d.Directory.Keep(e)
}

// ListMeasure is told of a block or an override that the program has made.
func (d *Decider) ListMeasure(budget *Charge, kind directory.Kind, until time.Time) {
	if c := d.onBudget(budget); d.canList(&c) {
		e := directory.Entry{Subject: d.Subject(c.Policy, c.Key), Kind: kind, At: d.Now(), Until: until}
		_ = d.ListNow(context.Background(), c.Policy, e) // the measure is in force all the same, and the directory tries again
	}
}

// ListNow adds an entry, or takes out one that has ended. Unless the store is failing, it waits until the fleet can see that.
func (d *Decider) ListNow(ctx context.Context, policy *Policy, e directory.Entry) error {
	if !policy.InStore || d.StoreStatus().Failing {
		d.list(policy, e)
		return nil
	}
	if d.Watched() {
		d.Directory.Keep(e)
	}
	return d.Directory.ShareNow(ctx, e)
}

// perSecond allows refusalsListedPerSecond calls in each second, give or take a race at its start.
type perSecond struct{ second, calls atomic.Int64 }

func (p *perSecond) allow(now int64) bool {
	if second := now / int64(time.Second); second > p.second.Load() {
		p.second.Store(second)
		p.calls.Store(0)
	}
	return p.calls.Load() < refusalsListedPerSecond && p.calls.Add(1) <= refusalsListedPerSecond
}
