package decide

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// A ban starts when a policy refuses a key that has used up its limit. The
// counters start it in the same step in which they find no room. But a request
// that may yet wait has not been refused, so its bans are postponed until it is.

// banRule says which charges of an attempt may start a ban.
type banRule uint8

const (
	banUnlessQueueable banRule = iota
	banPostponed
	banNone
)

func (a *attempt) mayBan(c *Charge) bool {
	if !c.bansOnRefusal() {
		return false
	}
	switch a.bans {
	case banUnlessQueueable:
		mayWait := a.turn != nil || (a.mayQueue && c.hasQueue())
		return c.Policy.Shadow || !mayWait
	case banPostponed:
		return c.Reason != NotRefused && c.Reason != Closed && c.banLeft == 0
	}
	return false
}

// startPostponedBans asks the counters once more if a refusal has bans still to start.
func (d *Decider) startPostponedBans(ctx context.Context, charges []Charge, first *attempt) {
	second := attempt{verb: store.Check, bans: banPostponed, client: first.client, waiter: first.waiter}
	for i := range charges {
		if c := &charges[i]; second.mayBan(c) && !first.mayBan(c) {
			_, _ = d.ask(ctx, charges, &second) // logged; the request is refused either way
			return
		}
	}
}

// noteBan is told of each answer that has a ban in it.
func (d *Decider) noteBan(c *Charge, answer *store.Result) {
	policy := c.Policy
	if answer.BanStarted {
		policy.totals.bans.Add(1)
		d.listBan(c, time.Duration(answer.BanLeft))
		d.Log.Warn(policy.Name, "penstock: a caller was banned", "for", time.Duration(answer.BanLeft), "shadow", policy.Shadow)
	}
	if answer.BanStarted && c.standIn {
		d.reportBan(c, answer.BanLeft)
	}
	if c.place == inStore {
		d.copyBan(c, answer.BanLeft)
	}
}
