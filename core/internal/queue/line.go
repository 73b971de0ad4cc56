package queue

import "slices"

// maxLanes bounds the work of finding a line's next waiter. Only computed limits
// make more classes than this, and the rest then share the last lane.
const maxLanes = 16

type lineKey struct {
	gate *Gate
	hash uint64
}

// line is the waiters for one key of one policy. It has a lane for each class of
// request, and a lane has a flow for each account. Most lines have one of each.
type line struct {
	key            lineKey
	index          int // in Gate.lines
	opened         int64
	newestFirst    bool
	count, permits int64
	// joining is the permits of waiters whose Join has not returned.
	joining int64

	lanes []*lane
	// accounts are those that have waiters here.
	accounts ranking[*account]
	// pace is, for each priority, the service of the tenant that went last.
	pace map[int64]float64

	serving bool // a goroutine is in Room.serve
	poked   bool // something has changed since that goroutine last looked
	// stalled are the waiters that have tried since the last poke, and have to stay.
	stalled []*Waiter
	// expired are past their deadline, and due one last chance.
	expired []*Waiter
	// servedAt is when a waiter was last decided, or else when the line opened.
	servedAt int64
	timer    func() // stops the timer for the next try
}

// lane is the waiters of one class.
type lane struct {
	class          Class
	flows          ranking[*flow]
	count, permits int64
}

func (n *lane) head() *Waiter { return n.flows.first().head }

// before puts first the line that a full policy refuses from.
func (l *line) before(other *line) bool { return l.count > other.count }

func (l *line) position() *int { return &l.index }

// insert adds a waiter at its place.
func (l *line) insert(w *Waiter, a *account) {
	l.setOrder(w.place.NewestFirst)
	a.service, a.line = l.serviceOf(a, a.key.priority), l
	a.latest = w.arrival
	if a.waiting == 0 {
		l.accounts.add(a)
	}
	n := l.laneFor(w.place.Class)
	f := a.flowIn(n)
	if f == nil {
		f = &flow{account: a, lane: n}
		a.flows = append(a.flows, f)
		n.flows.add(f)
	}
	w.line, w.flow = l, f
	f.insert(w)
	l.tally(f, 1, w.place.Cost)
}

func (l *line) remove(w *Waiter) {
	f := w.flow
	a, n := f.account, f.lane
	f.remove(w)
	l.tally(f, -1, -w.place.Cost)
	w.line, w.flow = nil, nil
	if f.head == nil {
		n.flows.remove(f)
		a.flows = without(a.flows, f)
	}
	if n.count == 0 {
		l.lanes = without(l.lanes, n)
	}
	if a.waiting == 0 {
		l.accounts.remove(a)
	}
	if slices.Contains(l.stalled, w) {
		l.stalled, l.poked = without(l.stalled, w), true
	}
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}

// tally notes that a flow has gained or lost a waiter.
func (l *line) tally(f *flow, waiters, permits int64) {
	f.rewind()
	f.lane.flows.update(f)
	f.lane.count += waiters
	f.lane.permits += permits
	f.account.waiting += permits
	l.accounts.update(f.account)
	l.count += waiters
	l.permits += permits
	l.key.gate.lines.update(l)
	l.key.gate.waiters.Add(waiters)
}

// setOrder follows a reload that has turned the order round.
func (l *line) setOrder(newestFirst bool) {
	if l.newestFirst == newestFirst {
		return
	}
	l.newestFirst, l.poked = newestFirst, true
	for _, n := range l.lanes {
		flows := n.flows
		n.flows = nil
		for _, f := range flows {
			f.rewind()
			n.flows.add(f)
		}
	}
}

// findLane returns the lane in which a class waits, or nil if it would get a new one.
func (l *line) findLane(class Class) *lane {
	for i, n := range l.lanes {
		if n.class.is(class) || i == maxLanes-1 {
			return n
		}
	}
	return nil
}

func (l *line) laneFor(class Class) *lane {
	n := l.findLane(class)
	if n == nil {
		n = &lane{class: class}
		l.lanes = append(l.lanes, n)
	}
	n.renew(class)
	return n
}

// renew takes on the numbers that a reload may have given the lane's class.
func (n *lane) renew(class Class) {
	if n.class.is(class) {
		n.class = class
	}
}

// flowIn returns the account's flow in a lane, or nil. The account may be nil.
func (a *account) flowIn(n *lane) *flow {
	if a != nil {
		for _, f := range a.flows {
			if f.lane == n {
				return f
			}
		}
	}
	return nil
}

// next returns the waiter whose turn it is, or nil if all are held up by a stalled one.
func (l *line) next() (next *Waiter) {
	for _, n := range l.lanes {
		head := n.head()
		if head == nil || slices.ContainsFunc(l.stalled, n.isHeldUpBy) {
			continue
		}
		if next == nil || head.rank().before(next.rank()) {
			next = head
		}
	}
	return next
}

func (n *lane) isHeldUpBy(w *Waiter) bool { return w.flow.lane.class.holdsUp(n.class) }

// last returns the waiter that a full line refuses: of the lowest priority, of
// the tenant with most waiting there, the one that would be served last.
func (l *line) last() (last *Waiter) {
	for _, f := range l.accounts.first().flows {
		if l.newestFirst && (last == nil || f.oldest.arrival < last.arrival) {
			last = f.oldest
		}
		if !l.newestFirst && (last == nil || f.newest.arrival > last.arrival) {
			last = f.newest
		}
	}
	return last
}

func (l *line) stopTimer() {
	if l.timer != nil {
		l.timer()
		l.timer = nil
	}
}
