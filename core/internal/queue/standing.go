package queue

import (
	"math"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// exactWaiters is how many waiters of mixed cost are looked at one by one. The
// rest are taken as a sum, so that a long line takes no longer to join.
const exactWaiters = 64

// Standing is how a request stands towards the waiters for its key.
type Standing struct {
	// Behind says that the request may not overtake them.
	Behind bool
	// Full says that the line would refuse the request.
	Full bool
	// Permits is what all those ask for whom it may have to let go first.
	Permits int64
	// Runs are the waiters that it would wait for, in the order of service. They
	// are left out for concurrency, where no wait can be worked out.
	Runs []algorithm.Run
	// Estimated says that the request may well be served before some of the Runs.
	Estimated bool
}

// Stand says how a request that is not in the key's line stands. self is its
// waiter in another line, or nil for a newcomer.
func (r *Room) Stand(p *Place, self *Waiter) (s Standing) {
	arrival := uint64(math.MaxInt64)
	if self != nil {
		arrival = self.arrival
	}
	r.withLine(p.Gate, p.Hash, func(l *line) {
		if l.count > 0 {
			s = l.standing(p, r.accounts[p.accountKey()], arrival)
		}
	})
	return s
}

// standing takes the request's account, which may be nil.
func (l *line) standing(p *Place, a *account, arrival uint64) (s Standing) {
	own, ownLane := l.rankOf(p, a, arrival), l.findLane(p.Class)
	for _, n := range l.lanes {
		if n != ownLane && !n.class.holdsUp(p.Class) {
			continue
		}
		s.Permits += n.permits
		s.Behind = s.Behind || n.head().rank().before(own)
	}
	ownFlow := a.flowIn(ownLane)
	if ownFlow != nil && ownFlow.head.rank().turn < own.turn {
		s.Behind = true
	}
	var waiting int64
	if a != nil {
		waiting = a.waiting
	}
	s.Full = l.permits+p.Cost > p.Limit && l.wouldRefuse(p, waiting)

	switch {
	case p.Concurrency || s.Permits == 0:
	case ownFlow != nil && len(l.lanes) == 1 && len(l.accounts) == 1:
		s.Runs = ownFlow.runs(arrival)
		s.Estimated = p.Share.Weight != 0 || l.newestFirst
	case s.Behind:
		// While the tenant's own waiters are served, each other tenant has about as much.
		rounds := min(waiting+p.Cost, s.Permits/int64(len(l.accounts))+1)
		s.Runs = []algorithm.Run{{Cost: 1, Count: min(rounds*int64(len(l.accounts)), s.Permits)}}
		s.Estimated = true
	}
	return s
}

// wouldRefuse reports whether a newcomer would itself be the one that a full line refuses.
func (l *line) wouldRefuse(p *Place, waiting int64) bool {
	if l.newestFirst && waiting > 0 {
		return false // an older one of its tenant's would go instead
	}
	newcomer := account{key: p.accountKey(), waiting: waiting + p.Cost, latest: math.MaxUint64}
	return newcomer.before(l.accounts.first())
}

// runs lists the waiters of a line's only flow that a request would wait for.
func (f *flow) runs(arrival uint64) (runs []algorithm.Run) {
	l := f.account.line
	behindAll := l.newestFirst || arrival > f.newest.arrival
	if behindAll && f.uniform != 0 {
		return []algorithm.Run{{Cost: f.uniform, Count: l.count}}
	}
	w, rest := f.head, l.permits
	for seen := 0; w != nil && seen < exactWaiters && (behindAll || w.arrival < arrival); seen++ {
		if last := len(runs) - 1; last >= 0 && runs[last].Cost == w.place.Cost {
			runs[last].Count++
		} else {
			runs = append(runs, algorithm.Run{Cost: w.place.Cost, Count: 1})
		}
		w, rest = f.after(w), rest-w.place.Cost
	}
	if behindAll && rest > 0 {
		// Single permits leave no gaps in a window, so the wait comes out no longer than it is.
		runs = append(runs, algorithm.Run{Cost: 1, Count: rest})
	}
	return runs
}
