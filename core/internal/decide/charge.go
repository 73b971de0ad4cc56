package decide

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/store"
)

// Charge is what one request asks of one policy, and then that policy's answer.
// The caller fills in the fields from Policy to NoResponse.
type Charge struct {
	Policy *Policy
	Tier   *plan.Tier
	// Hash finds the budget in memory. Key finds it in the store, and may be nil unless the policy NeedsKey.
	Hash        uint64
	Key         []byte
	Limit, Cost int64
	// Share is nil unless the policy's queue has priorities or tenants.
	Share *Share
	// Preflight says that the request looks like a CORS preflight, and that the budget is the
	// one kept for those. The cost is a reservation, given back if it is answered as one.
	Preflight bool
	// PassesBan marks the Preflight of a banned caller. Any other answer than a preflight's counts, whatever its status.
	PassesBan bool
	// NeedsReset asks for the time until the whole limit is back, whatever the quota headers need.
	NeedsReset bool
	Patience   Patience
	// NoResponse says that the charge is a Lease's, which no status will decide.
	NoResponse bool

	// Reason is set if this policy refuses the request.
	Reason Reason

	// blocked says that the request cannot go on: it lacks room, or would overtake a waiter.
	blocked bool
	// undecided says that the budget would have room, but for reservations that may yet turn out not to count.
	undecided bool
	// watched says that the store will tell when permits of the key come back.
	watched bool
	// taken says that the cost has been counted.
	taken bool
	// billable says that the listeners are to hear of the cost, even if no counter could take it.
	billable bool
	place    place
	// overflow says that Hash has been changed to that of an overflow budget.
	overflow bool
	// standIn says that memory counts it in place of the store, and reports to that.
	standIn bool

	// Answer is that of the counters, in memory or in the store.
	keytable.Answer
	// at is the instant of the answer, from which the waits are measured.
	at int64
	// wait is UntilFit with the waiters ahead counted too. It is set only if blocked.
	wait    int64
	banLeft int64
	// measurement is set by an adaptive policy's grant.
	measurement *measurement
}

// place is where a charge is counted.
type place uint8

const (
	inMemory place = iota
	inStore
	nowhere // the store failed, and the policy lets requests through then
)

// Reason is why a policy refuses a request. Package core describes each.
type Reason uint8

// The reasons.
const (
	NotRefused Reason = iota
	LimitReached
	NeverFits
	Banned
	QueueFull
	QueueTimeout
	Closed
	Overloaded
)

func (r Reason) String() string {
	return [...]string{"", "limit_reached", "never_fits", "banned", "queue_full", "queue_timeout", "closed", "overloaded"}[r]
}

// unknownWait is the wait that a refusal names where room comes when another request ends.
const unknownWait = int64(time.Second)

// Find returns the charge for a policy, or nil.
func Find(charges []Charge, policy *Policy) *Charge {
	for i := range charges {
		if charges[i].Policy.Is(policy) {
			return &charges[i]
		}
	}
	return nil
}

// Taken reports whether the cost has been counted.
func (c *Charge) Taken() bool { return c.taken }

// Unsettled reports whether there is anything to settle: a cost that was counted, or that the listeners are to hear of.
func (c *Charge) Unsettled() bool { return c.taken || c.billable }

// ceiling is the most that the budget admits: the limit, and the overage past it.
func (c *Charge) ceiling() int64 { return c.Limit + c.Tier.Rule.Overage }

// Shortfall is why a charge cannot be granted, queues aside.
func (c *Charge) Shortfall() Reason { return c.reasonFor(c.lack()) }

// lack is Shortfall before an adaptive policy has put it in its own words.
func (c *Charge) lack() Reason {
	switch {
	case c.Cost > c.ceiling():
		return NeverFits
	case c.banLeft > 0 && !c.waitsOutBlock():
		return Banned
	}
	return LimitReached
}

// prepare makes a zero step into an operation on the charge's budget.
func (c *Charge) prepare(step *keytable.Step, verb store.Verb) {
	policy := c.Policy
	step.Verb, step.Rule, step.Key = verb, &c.Tier.Rule, c.Key
	step.Limit, step.Cost = c.ceiling(), c.Cost
	step.Horizon, step.Shadow = c.horizon(), policy.Shadow
	step.Provisional, step.Unreserved = c.reserves() || c.pendingForEvents(), c.countsLater()
	if step.Unreserved && verb == store.Take && c.place == inStore {
		step.Verb = store.Check
	}
	step.Table, step.Hash, step.Overflow = policy.counters.table, c.Hash, c.overflow
}

func (c *Charge) horizon() store.Horizon {
	if c.NeedsReset {
		return store.UntilFull
	}
	return c.Policy.Horizon
}

// record notes the answer to a Take or a Check.
func (c *Charge) record(op *store.Op, now int64) {
	c.Used, c.Fits, c.blocked = op.Used, op.Fits, false
	c.at, c.UntilFit, c.UntilHorizon, c.banLeft = now, op.Wait, op.ResetIn, op.BanLeft
	c.Receipt, c.watched = op.Receipt, op.Watched
	c.undecided = op.Provisional && c.reserves() && fitsButForPending(op)
}

// grant notes that the request may go on. A shadow policy that has no room lets it, and counts nothing.
func (c *Charge) grant() {
	counts := c.Fits && c.Cost > 0
	c.taken = counts && c.place != nowhere
	if c.Policy.hasEvents {
		c.billable = counts && !c.Preflight
	}
	if c.taken && !c.Policy.CountsOverTime() {
		c.Policy.totals.permitsOut.Add(c.Cost)
	}
}

// block notes that the charge cannot be granted for the time given.
func (c *Charge) block(wait int64) {
	switch {
	case !c.Policy.CountsOverTime():
		wait = max(wait, unknownWait)
	case c.undecided && (!c.Fits || !c.hasQueue()):
		wait = min(wait, unknownWait)
	}
	c.blocked, c.wait = true, wait
}

// renew takes on the numbers that a reload gave the policy. It does without the
// request, which may be gone, and reports false if the policy did not keep its counters.
func (c *Charge) renew(latest *Version) bool {
	policy := latest.successor(c.Policy)
	if policy == nil {
		return false
	}
	if policy != c.Policy {
		c.dropOverride()
		c.Policy, c.Tier = policy, policy.TierNamed(c.Tier.Name).Like(c.Tier)
		if c.Tier.Limit.Computed == nil {
			c.Limit = c.Tier.Limit.Fixed
		}
	}
	return true
}

// hasQueue is false for a preflight, which waits only for other preflights. The queue's size is not meant for those.
func (c *Charge) hasQueue() bool { return c.Policy.Queue.Limit > 0 && !c.Policy.Shadow && !c.Preflight }

// bansOnRefusal is false where the response decides what counts. Only a counted response starts a ban there.
func (c *Charge) bansOnRefusal() bool {
	return c.Policy.HasBans() && c.Policy.CountStatus == nil && !c.Preflight
}

func (c *Charge) failsClosed() bool {
	return c.Policy.InStore && c.Policy.OnStoreError == plan.FailReject && !c.Policy.Shadow && c.Cost > 0
}
