package keytable

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// Step is an operation on one key of one table.
type Step struct {
	store.Op
	Table *Table
	Hash  uint64
	Now   int64
	// Overflow says that Hash is an overflow budget's, which needs no room and never bans.
	Overflow bool
	// Unreserved has a Take charge nothing. Unlike a Check, it still finds the key a slot for the Settle.
	Unreserved bool
	// NoRoom comes back set if the key is new and the table is full. Nothing
	// was charged then, in any step.
	NoRoom bool

	shard *shard
	slot  *slot
	state algorithm.State
}

// Do carries out one step of any verb.
func (st *Step) Do() {
	st.look()
	if st.Verb > store.Check {
		st.amend()
	} else {
		st.conclude(st.Verb == store.Take && st.needsRoom() && st.claimSlot())
	}
	st.shard.mu.Unlock()
}

// TakeAll carries out Take or Check steps on different tables, all or nothing.
// It reorders steps.
func TakeAll(steps []*Step) {
	slices.SortFunc(steps, func(a, b *Step) int { return cmp.Compare(a.Table.order, b.Table.order) })
	charge := true
	for _, st := range steps {
		st.look()
		charge = charge && st.Verb == store.Take && (st.Fits || st.Shadow)
	}
	for _, st := range steps {
		charge = charge && (!st.needsRoom() || st.claimSlot())
	}
	for _, st := range steps {
		st.conclude(charge && st.needsRoom())
		st.shard.mu.Unlock()
	}
}

// look locks the key's shard, and finds out how the key stands.
func (st *Step) look() {
	st.Result, st.NoRoom = store.Result{}, false
	st.Table.makeShards()
	st.shard = st.Table.shardFor(st.Hash)
	st.Table.awaitSweep(st.shard)
	st.shard.mu.Lock()
	st.slot = st.shard.find(st.Hash)
	if st.slot != nil && st.slot.has(markPenalised) {
		st.BanLeft = max(st.shard.penalty(st.slot).Until-st.Now, 0)
	}
	st.shard.current(st.slot, st.Rule, st.Limit, st.Now, &st.state)
	st.Fits = st.BanLeft == 0 && st.state.HasRoom(st.Limit, st.Cost)
}

// needsRoom reports whether a Take would count anything.
func (st *Step) needsRoom() bool { return st.Fits && st.Cost > 0 }

// claimSlot makes sure that the key has a slot.
func (st *Step) claimSlot() bool {
	return st.slot != nil || st.admit()
}

func (st *Step) admit() bool {
	st.slot = st.Table.admit(st.shard, st.Hash, st.Overflow, st.Now)
	st.NoRoom = st.slot == nil
	return !st.NoRoom
}

// conclude takes the cost if told to, and fills in the result.
func (st *Step) conclude(charge bool) {
	if charge && !st.Unreserved {
		st.Receipt = st.Rule.Take(&st.state, &st.shard.logs, st.Cost, st.Now)
		st.save()
		if st.slot.has(markPenalised) {
			st.Receipt.Resets = st.shard.penalty(st.slot).Resets
		}
		if st.Provisional {
			st.addPending(st.Cost)
		}
	} else {
		st.Receipt = algorithm.Receipt{At: st.state.At}
		if st.MayBan && !st.Fits {
			st.banIfUsedUp(0)
		}
	}
	if st.Provisional && st.slot != nil {
		st.Pending = min(st.shard.penalty(st.slot).Pending, st.state.Used)
	}
	st.Describe(&st.state, &st.shard.logs, st.Now)
}

func (st *Step) save() {
	st.slot.state = st.state
	st.markIfHeavy()
}

func (st *Step) markIfHeavy() { st.slot.markIfHeavy(st.state.Used, st.Limit-st.Rule.Overage, st.Cost) }

// addPending changes the number of permits that are reserved and not yet settled.
// That never exceeds the use: permits that came back with time are no longer pending.
func (st *Step) addPending(permits int64) (pending int64) {
	p := st.shard.penalty(st.slot)
	p.Pending = min(max(p.Pending+permits, 0), st.state.Used)
	st.shard.setPenalty(st.slot, p)
	return p.Pending
}

func (st *Step) banIfUsedUp(pending int64) {
	if st.BanLeft > 0 || st.Overflow || st.Limit == 0 || st.state.Used-pending < st.Limit {
		return
	}
	p := st.shard.penalty(st.slot)
	st.Rule.Ban(&p, st.Rule.Wait(&st.state, &st.shard.logs, st.Limit, 1, st.Now), st.Now)
	st.shard.setPenalty(st.slot, p)
	st.BanLeft, st.BanStarted = p.Until-st.Now, true
}
