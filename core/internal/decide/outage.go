package decide

import (
	"context"

	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/store"
)

// While the store fails, memory stands in for it under on_store_error = "local". Memory
// adopts the store's last answer for a key and counts on from there. Whatever it grants,
// refunds or bans is reported to the store, which records it once it can.
//
// The receipt of a charge that memory stood in for is in the store's time, like any other.

// countWithoutStore has each policy follow its on_store_error. failed is the batch that the store did not answer.
func (d *Decider) countWithoutStore(charges []Charge, failed *batch, verb store.Verb, a *attempt, failure error) (fits bool, err error) {
	for _, index := range failed.charges {
		if charges[index].failsClosed() {
			return false, failure
		}
	}
	a.now = d.Clock.Now() // the store may have taken its time
	shifts := make([]int64, len(charges))
	for i, index := range failed.charges {
		c, step := &charges[index], &failed.steps[i]
		if c.Policy.OnStoreError != plan.FailLocal {
			c.place = nowhere
			c.record(&store.Op{Result: store.Result{Fits: true}}, a.now)
			continue
		}
		c.place, c.standIn = inMemory, step.Last != nil
		if c.standIn {
			step.Now = d.instant(step.Rule, a.now)
			shifts[index] = step.Adopt(step.Last)
		}
	}
	fits = d.countInMemory(charges, verb, a)
	for i := range charges {
		c := &charges[i]
		c.Receipt.At -= shifts[i]
		if c.standIn && fits && verb == store.Take && c.Fits && c.Cost > 0 && !c.countsLater() {
			c.Receipt = d.report(c, c.Cost, 0)
		}
	}
	return fits, nil
}

// report tells the store of permits that memory has granted or refunded, or of a ban
// that it has started. It returns the store's receipt.
func (d *Decider) report(c *Charge, permits, banLeft int64) store.Receipt {
	var step keytable.Step
	c.prepare(&step, store.Add)
	step.Cost, step.Actual, step.BanLeft, step.Provisional = 0, permits, banLeft, false
	step.Receipt = c.Receipt
	if permits != 0 {
		step.Recorded = d.whenRecorded(c)
	}
	if err := d.do(context.Background(), []*store.Op{&step.Op}, d.Clock.Now()); err != nil {
		d.Log.Warn(c.Policy.Name, "penstock: use during the store's failure cannot be recorded", "error", err)
	}
	return step.Receipt
}

// reportBan tells the store of a ban that memory has started in its place.
func (d *Decider) reportBan(c *Charge, banLeft int64) {
	if c.Policy.CountsOverTime() {
		ban := *c
		ban.Receipt = store.Receipt{}
		d.report(&ban, 0, banLeft)
	}
}

// settleStandIn settles a charge that memory stood in for, first there and then with the store.
func (d *Decider) settleStandIn(ctx context.Context, m *amendment, local *keytable.Step) error {
	shift, _ := local.Localize()
	local.Do()
	switch change := local.Actual - local.Cost; {
	case change == 0:
		return nil
	case change < 0 && m.Policy.CountsOverTime():
		d.report(&m.Charge, change, 0)
		return nil
	case m.countsLater() && !m.Policy.Estimates:
		// Nothing was reserved, so this is the grant. As a settlement it could become debt.
		granted := m.Charge
		granted.Receipt = store.Receipt{At: local.Now - shift, Used: local.Used}
		switch rule := local.Rule; rule.Kind {
		case store.FixedWindow:
			granted.Receipt.At = local.Receipt.At - shift
		case store.SlidingWindow:
			granted.Receipt.At -= granted.Receipt.At % (rule.Window / rule.Segments)
		}
		d.report(&granted, change, 0)
		return nil
	}
	b := batches.Get().(*batch)
	defer b.free()
	step := b.add(0)
	m.prepare(step)
	step.MayBan, step.Provisional = false, false // memory has seen to both
	step.Recorded = d.whenRecorded(&m.Charge)
	err := d.callStore(ctx, b, d.Clock.Now())
	if err == nil && step.Recorded != nil {
		step.Recorded(step.Actual-step.Cost, step.Used)
	}
	return err
}

// amendStandIn repeats in memory an amendment that the store has failed, and leaves memory's
// result in the step. It also returns concurrency permits that memory adopted during an earlier failure.
func (d *Decider) amendStandIn(m *amendment, step *keytable.Step, failure error) {
	leased := !m.Policy.CountsOverTime()
	if failure != nil {
		step.Result = store.Result{}
	}
	if m.Policy.OnStoreError != plan.FailLocal || (failure == nil && (!leased || step.Table.Keys() == 0)) {
		return
	}
	local := *step
	local.Now = d.instant(local.Rule, d.Clock.Now())
	// The store no longer counts a released permit as this instance's, so adopting now would return it twice.
	if step.Last != nil && !leased {
		local.Adopt(step.Last)
	}
	if _, adopted := local.Localize(); adopted {
		local.Do()
		if failure != nil {
			step.Result = local.Result
		}
	}
}

// copyBan gives memory the ban in a store's answer, or with 0 the lack of one. So a
// ban outlasts even a store that gives no Last when it fails.
func (d *Decider) copyBan(c *Charge, banLeft int64) {
	if c.Policy.OnStoreError != plan.FailLocal {
		return
	}
	verb := store.Block
	if banLeft == 0 {
		verb = store.Unban
	}
	var step keytable.Step
	c.prepare(&step, verb)
	step.Actual, step.Now = banLeft, d.instant(step.Rule, d.Clock.Now())
	step.Do()
}

// dropLiftedBans lets the store's latest answer replace a ban that was copied earlier.
func (d *Decider) dropLiftedBans(charges []Charge) {
	for i := range charges {
		if c := &charges[i]; c.place == inStore && c.banLeft == 0 && c.Policy.counters.table.Keys() > 0 {
			d.copyBan(c, 0)
		}
	}
}

// recordsUse reports whether ops only tell the store of use. That is worth doing even while
// the budgets' names are guesses: the use follows a name that turns out wrong.
func recordsUse(ops []*store.Op) bool {
	return len(ops) > 0 && (ops[0].Verb == store.Add || ops[0].Verb == store.Settle)
}

// knowNothing lets memory stand in, from nothing, for ops that could not even be put to the store.
func (d *Decider) knowNothing(ops []*store.Op, now int64) {
	for _, op := range ops {
		op.Last = &store.Last{Snapshot: store.Snapshot{Now: d.Clock.Wall(now)}}
	}
}
