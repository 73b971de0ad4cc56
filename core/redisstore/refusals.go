package redisstore

import (
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// refusalLife is how long the records of a refused call are trusted, so that a flood is
// refused here. Other instances can only have added to them, unless they refunded or
// reset: that is what the delay can miss.
const refusalLife = time.Second

// refuseFromMemory refuses a call without Redis, if it can give every step a true
// result. It works from records rather than answers, and so serves every tier, limit and cost.
func refuseFromMemory(steps []step) bool {
	for i := range steps {
		if !steps[i].recallRefusal() {
			return false
		}
	}
	refused := false
	for i := range steps {
		st := &steps[i]
		var logs store.Logs
		used, banned := st.count(&logs).Used, st.record.banLeft(st.now) > 0
		st.fits = !banned && st.cost <= max(st.limit-used, 0)
		if st.mayBan && !st.fits && !banned && st.limit > 0 && used >= st.limit {
			return false // only Redis can start the ban
		}
		// A permit that is leased or pending can come back at any moment, so its lack proves nothing.
		mayComeBack := st.leased() || (st.provisional && st.record.penalty().Pending > 0)
		refused = refused || (!st.fits && !st.shadow && (banned || !mayComeBack))
	}
	if refused {
		for i := range steps {
			steps[i].describe()
		}
	}
	return refused
}

// recallRefusal gives st its key's record and the present instant, if the key has just been refused.
func (st *step) recallRefusal() bool {
	seen := st.seen
	// A waiter has to reach Redis, to claim its instance's turn.
	if st.line.queued > 0 || seen == nil || !seen.refused {
		return false
	}
	now := sinceStart()
	st.record, st.now = seen.record, seen.instant(&st.order, now)
	return now-seen.received < refusalLife && st.now >= seen.now && st.now-seen.now < int64(refusalLife)
}
