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
	switch st.Verb {
	case store.Settle:
		st.BanLeft = max(p.Until-st.Now, 0)
		st.settle()
		return
	case store.Block:
		p.Until = st.Now + st.Actual
	case store.Reset:
		if st.Rule.Kind != algorithm.Concurrency {
			st.Table.forget(st.shard, st.slot)
			return
		}
		p = algorithm.Penalty{}
	case store.Unban:
		p = algorithm.Penalty{Pending: p.Pending}
	}
	st.shard.setPenalty(st.slot, p)
	st.Table.review(st.Hash, st.Now)
}

func (st *Step) settle() {
	if st.Actual < st.Cost {
		st.Rule.Refund(&st.slot.state, &st.shard.logs, st.Receipt, st.Cost-st.Actual, st.Now)
	}
	st.shard.current(st.slot, st.Rule, st.Limit, st.Now, &st.state)
	if st.Actual > st.Cost {
		st.Rule.Owe(&st.state, &st.shard.logs, st.Limit, st.Actual-st.Cost, st.Now)
		st.save()
	} else if st.Limit-st.state.Used >= st.Cost {
		st.slot.id &^= markSpent
	}
	var pending int64
	if st.Provisional {
		pending = st.addPending(-st.Cost)
	}
	if st.MayBan {
		st.banIfUsedUp(pending)
	}
	if st.state.Used == 0 {
		st.Table.review(st.Hash, st.Now)
	}
}
