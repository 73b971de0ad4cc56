package queue

import "github.com/penstock-go/penstock/core/internal/algorithm"

// line is the waiters for one key of one policy, in order of arrival.
type line struct {
	key            lineKey
	oldest, newest *Waiter
	count, permits int64
	// uniform is the cost of every waiter so far, or 0 if they have differed.
	uniform     int64
	newestFirst bool

	serving bool      // a goroutine is in Room.serve
	poked   bool      // something changed since that goroutine last looked
	expired []*Waiter // past their deadline, and due one last chance
	joining int64     // permits of waiters whose Join has not returned
	timer   func()    // stops the timer for the head's turn
}

type lineKey struct {
	gate *Gate
	hash uint64
}

func (l *line) head() *Waiter {
	if l.newestFirst {
		return l.newest
	}
	return l.oldest
}

// insert keeps the order of arrival, also for a waiter that comes from another line.
func (l *line) insert(w *Waiter) {
	older, newer := l.newest, (*Waiter)(nil)
	for older != nil && older.arrival > w.arrival {
		older, newer = older.older, older
	}
	l.connect(older, w)
	l.connect(w, newer)
	if l.count == 0 {
		l.uniform = w.cost
	} else if l.uniform != w.cost {
		l.uniform = 0
	}
	w.line = l
	l.tally(1, w.cost)
}

func (l *line) remove(w *Waiter) {
	l.connect(w.older, w.newer)
	w.line, w.older, w.newer = nil, nil, nil
	l.tally(-1, -w.cost)
}

func (l *line) connect(older, newer *Waiter) {
	if older == nil {
		l.oldest = newer
	} else {
		older.newer = newer
	}
	if newer == nil {
		l.newest = older
	} else {
		newer.older = older
	}
}

func (l *line) tally(waiters, permits int64) {
	l.count += waiters
	l.permits += permits
	l.key.gate.waiters.Add(waiters)
}

func (l *line) stopTimer() {
	if l.timer != nil {
		l.timer()
		l.timer = nil
	}
}

// Standing is who would be served before a request.
type Standing struct {
	// Runs are in the order of service.
	Runs    []algorithm.Run
	Permits int64
	// Binding says that the request may not overtake them.
	Binding bool
}

func (l *line) ahead(self *Waiter, s *Standing) {
	if l.uniform != 0 && l.count > 0 && (self == nil || (self.line == nil && self.arrival > l.newest.arrival)) {
		s.Runs, s.Permits = append(s.Runs, algorithm.Run{Cost: l.uniform, Count: l.count}), l.permits
	} else {
		for w := l.head(); w != nil && w != self; w = l.after(w) {
			if self != nil && !l.newestFirst && w.arrival > self.arrival {
				break
			}
			if last := len(s.Runs) - 1; last >= 0 && s.Runs[last].Cost == w.cost {
				s.Runs[last].Count++
			} else {
				s.Runs = append(s.Runs, algorithm.Run{Cost: w.cost, Count: 1})
			}
			s.Permits += w.cost
		}
	}
	s.Binding = s.Permits > 0 && !l.newestFirst
}

func (l *line) after(w *Waiter) *Waiter {
	if l.newestFirst {
		return w.older
	}
	return w.newer
}
