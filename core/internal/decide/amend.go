package decide

import (
	"cmp"
	"context"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/store"
)

// amendment changes a budget without asking whether anything fits.
type amendment struct {
	Charge
	// verb is Settle, Reset, Unban or Block.
	verb store.Verb
	// actual is the cost that a Settle corrects the charge to, or the duration of a Block.
	actual int64
	// failed says that the request of a Settle got an error, or no answer.
	failed bool
	// mayBan lets a Settle start a ban.
	mayBan bool
	// again says that an earlier Settle has ended the reservation already.
	again bool
	// corrects says that the listeners have been told of the charge's Cost already.
	corrects bool
	// noRoom comes back set if the key is new and the table is full.
	noRoom bool
}

// Settle corrects a charge that was taken to what the work really cost. For
// concurrency, settling to 0 releases the permits.
func (d *Decider) Settle(c *Charge, actual int64) error {
	settlement := amendment{Charge: *c, verb: store.Settle, actual: actual, corrects: !c.Policy.Estimates}
	return d.settle(&settlement)
}

// settle carries out one settlement, also of a charge that no counter has.
func (d *Decider) settle(m *amendment) error {
	if m.taken {
		return d.amend(context.Background(), []amendment{*m})
	}
	d.accountSettled(m, nil)
	return nil
}

// GiveBack undoes a grant that will not be used.
func (d *Decider) GiveBack(charges []Charge) {
	var refunds []amendment
	for i := range charges {
		c := &charges[i]
		c.billable = false
		if c.taken {
			refunds = append(refunds, amendment{Charge: *c, verb: store.Settle, failed: true})
			c.taken = false
		}
	}
	_ = d.amend(context.Background(), refunds) // logged; nobody is left to tell
}

// amend carries out amendments that have the same verb, each where its charge
// is counted, and lets the waiters of those keys try again.
func (d *Decider) amend(ctx context.Context, amendments []amendment) error {
	if len(amendments) == 0 {
		return nil
	}
	now, latest := d.Clock.Now(), d.Version()
	anyInStore := false
	var err error
	for i := range amendments {
		m := &amendments[i]
		overridden := m.Tier.Override != nil
		m.renew(latest)
		if overridden && m.Tier.Override == nil {
			d.adjust(&m.Charge, now)
		}
		if m.place == inStore {
			anyInStore = true
			continue
		}
		var step keytable.Step
		m.prepare(&step)
		step.Now = d.instant(step.Rule, now)
		if m.standIn {
			err = cmp.Or(d.settleStandIn(ctx, m, &step), err)
		} else {
			step.Do()
		}
		m.noRoom = step.NoRoom
		d.amended(m, &step.Result)
		d.accountSettled(m, &step.Op)
	}
	if !anyInStore {
		return err
	}
	return cmp.Or(d.amendStore(ctx, amendments, now), err)
}

func (d *Decider) amendStore(ctx context.Context, amendments []amendment, now int64) error {
	b := batches.Get().(*batch)
	defer b.free()
	for i := range amendments {
		if m := &amendments[i]; m.place == inStore {
			step := b.add(i)
			m.prepare(step)
			if m.verb == store.Settle {
				step.Recorded = d.whenRecorded(&m.Charge)
			}
		}
	}
	err := d.callStore(ctx, b, now)
	for i, index := range b.charges {
		d.amendStandIn(&amendments[index], &b.steps[i], err)
		d.amended(&amendments[index], &b.steps[i].Result)
		if err != nil {
			d.accountSettled(&amendments[index], nil)
		} else {
			d.accountSettled(&amendments[index], &b.steps[i].Op)
		}
	}
	return err
}

// prepare makes a zero step into the amendment.
func (m *amendment) prepare(step *keytable.Step) {
	m.Charge.prepare(step, m.verb)
	step.Receipt = m.Receipt
	step.Actual = m.actual
	if step.Unreserved && m.verb == store.Settle {
		step.Cost = 0
	}
	if m.verb == store.Settle {
		step.Actual = min(m.actual, algorithm.MaxUse)
	}
	step.MayBan = m.mayBan && m.Policy.HasBans()
	step.Provisional = step.Provisional && m.verb == store.Settle && !m.again
}

func (d *Decider) amended(m *amendment, answer *store.Result) {
	policy := m.Policy
	if m.verb == store.Settle && !policy.CountsOverTime() {
		policy.totals.permitsOut.Add(-m.Cost)
		if m.measurement != nil {
			d.completeMeasurement(&m.Charge, m.failed)
		}
		if m.hasTenant() {
			place := m.queuePlace()
			d.room.Released(&place, m.at)
		}
	}
	if answer.BanLeft > 0 {
		d.noteBan(&m.Charge, answer)
	}
	d.room.Wake(&policy.counters.gate, m.Hash)
}
