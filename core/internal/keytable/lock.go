package keytable

// A sweep and a request each hold a shard for well under a microsecond, or for some tens if the thread is
// interrupted. By then a mutex has put the other to sleep. The system often wakes a sleeper on the core of
// its waker, and the two then take turns there in slices of 4 ms. So neither sleeps for the other at once.

const (
	// mostLooks lasts a few tenths of a millisecond.
	mostLooks = 1 << 20
	// mostPassedOver keeps a shard that is never free from holding up a sweep for ever.
	mostPassedOver = 1000
)

// awaitSweep is for a request that is about to lock a shard. It keeps it running while a sweep has that.
func (t *Table) awaitSweep(sh *shard) {
	if !t.isSweeping.Load() {
		return
	}
	for range mostLooks {
		if !sh.isBeingSwept.Load() {
			return
		}
	}
}

// lockForSweep reports false if a request has the shard, and the sweep should come back later.
// passedOver counts how often in a row that has happened.
func (sh *shard) lockForSweep(passedOver *int) bool {
	sh.isBeingSwept.Store(true)
	if !sh.mu.TryLock() {
		sh.isBeingSwept.Store(false)
		if *passedOver < mostPassedOver {
			*passedOver++
			return false
		}
		sh.mu.Lock()
	}
	*passedOver = 0
	return true
}

func (sh *shard) unlockAfterSweep() {
	sh.mu.Unlock()
	sh.isBeingSwept.Store(false)
}
