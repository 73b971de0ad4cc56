package keytable

import (
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// amend carries out the verbs that change a count without asking whether anything fits.
func (st *Step) amend() {
	if st.Verb == store.Block || (st.Verb == store.Settle && st.Actual > st.Cost) {
		st.claimSlot()
	}
	if st.slot == nil {
		return
	}
	p := st.shard.penalty(st.slot)
	if st.Verb == store.Settle {
		st.settle(p.Resets != st.Receipt.Resets)
		return
	}
	st.Result = store.Result{}
	switch st.Verb {
	case store.Block:
		p.Until = st.Now + st.Actual
	case store.Reset:
		p = algorithm.Penalty{Resets: p.Resets, WipedUntil: p.WipedUntil}
		if st.Rule.Kind != algorithm.Concurrency {
			st.wipe(&p)
		}
	case store.Unban:
		p.Until, p.Level = 0, 0
	}
	st.shard.setPenalty(st.slot, p)
	st.Table.review(st.Hash, st.Now)
}

// wipe forgets a key's use. It counts the reset in p, so that a reservation from
// before it is not refunded out of the use that comes after.
func (st *Step) wipe(p *algorithm.Penalty) {
	slowest := st.Rule.Slowest()
	st.shard.current(st.slot, slowest, 0, st.Now, &st.state)
	if st.state.Used > 0 {
		p.Resets++
		p.WipedUntil = max(p.WipedUntil, st.Now+slowest.Until(&st.state, &st.shard.logs, 0, 0, st.Now))
	}
	if st.Rule.Kind == algorithm.SlidingWindow {
		st.shard.logs.Drop(&st.slot.state)
	}
	st.slot.state = algorithm.State{}
	st.slot.id &^= markHeavy
}

// settle corrects a reservation to the actual cost. If a Reset has wiped the
// reservation there is nothing to refund, but a cost beyond it is still owed.
func (st *Step) settle(wiped bool) {
	if st.Actual < st.Cost && !wiped {
		st.Rule.Refund(&st.slot.state, &st.shard.logs, st.Receipt, st.Cost-st.Actual, st.Now)
		st.shard.current(st.slot, st.Rule, st.Limit, st.Now, &st.state)
	}
	if st.Actual > st.Cost {
		st.Rule.Owe(&st.state, &st.shard.logs, st.Limit, st.Actual-st.Cost, st.Now)
		st.save()
	} else {
		st.markIfHeavy()
	}
	var pending int64
	if st.Provisional && wiped {
		pending = st.addPending(0)
	} else if st.Provisional {
		pending = st.addPending(-st.Cost)
	}
	if st.MayBan {
		st.banIfUsedUp(pending)
	}
	if st.Rule.Kind != algorithm.Concurrency {
		st.Used = max(st.state.Used-st.shard.penalty(st.slot).Pending, 0)
	}
	if st.Cost == 0 {
		st.Receipt.At = st.state.At
	}
	if st.state.Used == 0 {
		st.Table.review(st.Hash, st.Now)
	}
}
