package core

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/store"
)

// Reason is why a policy refused.
type Reason string

const (
	// LimitReached means that too few permits are left.
	LimitReached Reason = "limit_reached"
	// NeverFits means that the cost is over the whole limit, so waiting will not help.
	NeverFits Reason = "never_fits"
	// Banned means that the key is banned or blocked.
	Banned Reason = "banned"
	// QueueFull means that the queue had no room, or needed this request's.
	QueueFull Reason = "queue_full"
	// QueueTimeout means that the wait was, or would have been, too long.
	QueueTimeout Reason = "queue_timeout"
	// Closed means that the request would have had to wait, and the engine is closed.
	Closed Reason = "closed"
)

// concurrencyRetry is the wait that a concurrency policy names, as it cannot know the true one.
const concurrencyRetry = int64(time.Second)

// venue is where a claim is counted.
type venue uint8

const (
	inMemory venue = iota
	inStore
	nowhere // the store failed, and the policy lets requests through then
)

// claim is one policy's part in a request: what is asked of it, and its answer.
type claim struct {
	keytable.Step
	policy *policy
	tier   *tier
	route  *route // that bound it, or nil
	// askedAt is the instant of the answer.
	askedAt int64
	// reason is set if the policy refuses the request.
	reason Reason
	// wait is the time until the claim would be granted, waiters included, if it is blocked.
	wait    int64
	blocked bool
	charged bool
	venue   venue
}

// size fills in a zero claim, except its key.
func (c *claim) size(p *policy, t *tier, limit, cost int64) {
	c.policy, c.tier = p, t
	c.Table, c.Rule, c.Limit, c.Cost, c.Shadow = p.ledger.table, &t.rule, limit, cost, p.shadow
}

// renew takes on the numbers that a reload gave the policy, without the request,
// which may be gone. It reports false if the policy did not keep its counters.
func (c *claim) renew(in *plan) bool {
	if i := c.policy.index; i < len(in.policies) && in.policies[i] == c.policy {
		return true
	}
	p := in.byName[c.policy.name]
	if p == nil || p.ledger != c.policy.ledger {
		return false
	}
	t, limit := p.tierNamed(c.tier.name), c.Limit
	if t.limit.computed == nil {
		limit = t.limit.fixed
	}
	c.size(p, t, limit, c.Cost)
	return true
}

func (c *claim) mayQueue() bool { return c.policy.queue.Limit > 0 && !c.Shadow }

func (c *claim) hasBans() bool { return len(c.Rule.Bans) > 0 }

// bansOnRefusal is false with count_status, where only a counted response starts a ban.
func (c *claim) bansOnRefusal() bool { return c.hasBans() && c.policy.counted == nil }

func (c *claim) failsClosed() bool {
	return c.policy.inStore && c.policy.onStoreError == FailReject && !c.Shadow
}

// block notes that the claim cannot be granted for the time given.
func (c *claim) block(wait int64) {
	if c.blocked, c.wait = true, wait; c.Rule.Kind == algorithm.Concurrency {
		c.wait = max(wait, concurrencyRetry)
	}
}

// shortfall is why a blocked claim is refused, where no queue comes into it.
func (c *claim) shortfall() Reason {
	switch {
	case c.Cost > c.Limit:
		return NeverFits
	case c.BanLeft > 0:
		return Banned
	}
	return LimitReached
}

// remaining is what the key could take now.
func (c *claim) remaining() int64 {
	if c.BanLeft > 0 || (c.blocked && c.Fits) {
		return 0
	}
	return max(c.Limit-c.Used, 0)
}

// resetIn is the time until the claim's Horizon.
func (c *claim) resetIn() int64 {
	if c.blocked && c.wait != store.Never && (c.Fits || c.Horizon == store.UntilFull || c.Rule.Kind == algorithm.Concurrency) {
		return max(c.ResetIn, c.wait)
	}
	return max(c.ResetIn, c.BanLeft)
}

// grant notes that a Take succeeded.
func (c *claim) grant() {
	c.charged = c.Fits && c.venue != nowhere
	if c.charged && c.Rule.Kind == algorithm.Concurrency {
		c.policy.ledger.accounts.permitsOut.Add(c.Cost)
	}
}

// decideAlone decides a request of one claim without a ticket, if nothing but the
// key table has a say: no store and no queue. Otherwise it charges nothing, and
// reports false. Reporting the decision is left to the caller.
func (e *Engine) decideAlone(c *claim, mayQueue bool) (decided bool) {
	if !c.policy.local || e.room.MayHave(&c.policy.ledger.gate, c.Hash) {
		return false
	}
	mayQueue = mayQueue && c.mayQueue()
	c.Verb, c.MayBan = store.Take, !mayQueue && c.bansOnRefusal()
	c.askedAt = e.clock.Now()
	c.Now = e.instant(c.Rule, c.askedAt)
	if c.Do(); c.Fits && !c.NoRoom {
		c.grant()
		return true
	}
	if e.noteBan(c); c.Fits || mayQueue {
		return false
	}
	c.block(c.Wait)
	c.reason = c.shortfall()
	return true
}

// noteBan counts a ban that the claim started, and copies any that the store
// told of to memory, where it will be needed if the store fails.
func (e *Engine) noteBan(c *claim) {
	if c.BanLeft > 0 {
		e.recordBan(c)
	}
}

func (e *Engine) recordBan(c *claim) {
	if c.BanStarted {
		c.policy.ledger.accounts.bans.Add(1)
		e.log.warn(c.policy.name, "penstock: a caller was banned", "for", time.Duration(c.BanLeft), "shadow", c.Shadow)
	}
	if c.venue == inStore && c.policy.onStoreError == FailLocal {
		seen := keytable.Step{Op: store.Op{Verb: store.Block, Rule: c.Rule, Actual: c.BanLeft}, Table: c.Table, Hash: c.Hash}
		seen.Now = e.instant(c.Rule, e.clock.Now())
		seen.Do()
	}
}
