package queue

// flow is the waiters of one account in one lane, in order of arrival.
type flow struct {
	account *account
	lane    *lane
	index   int // in lane.flows

	oldest, newest *Waiter
	// head is the next to be served. It is nil only while a batch is being chosen.
	head *Waiter
	// inserted is the waiter that last went in among the others, if it is still there.
	inserted *Waiter
	// uniform is the cost of every waiter so far, or 0 if they have differed.
	uniform int64
}

func (f *flow) before(other *flow) bool {
	if f.head == nil || other.head == nil {
		return f.head != nil
	}
	return f.head.rank().before(other.head.rank())
}

func (f *flow) position() *int { return &f.index }

// insert keeps the order of arrival, also for a waiter that comes from another line.
func (f *flow) insert(w *Waiter) {
	if f.oldest == nil {
		f.uniform = w.place.Cost
	} else if f.uniform != w.place.Cost {
		f.uniform = 0
	}
	older, newer := f.newest, (*Waiter)(nil)
	if older != nil && older.arrival > w.arrival {
		// Waiters come from another line oldest first, so each belongs soon after the last.
		older, newer = nil, f.oldest
		if f.inserted != nil && f.inserted.arrival < w.arrival {
			older, newer = f.inserted, f.inserted.newer
		}
		for newer.arrival < w.arrival {
			older, newer = newer, newer.newer
		}
		f.inserted = w
	}
	f.connect(older, w)
	f.connect(w, newer)
}

func (f *flow) remove(w *Waiter) {
	if f.inserted == w {
		f.inserted = w.older
	}
	f.connect(w.older, w.newer)
	w.older, w.newer = nil, nil
}

func (f *flow) connect(older, newer *Waiter) {
	if older == nil {
		f.oldest = newer
	} else {
		older.newer = newer
	}
	if newer == nil {
		f.newest = older
	} else {
		newer.older = older
	}
}

// rewind sets the head to the waiter at the front.
func (f *flow) rewind() {
	f.head = f.oldest
	if f.account.line.newestFirst {
		f.head = f.newest
	}
}

// after is the waiter that is served after w.
func (f *flow) after(w *Waiter) *Waiter {
	if f.account.line.newestFirst {
		return w.older
	}
	return w.newer
}
