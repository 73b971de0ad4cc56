package queue

// This file lets waiters in and out. All of it is called with Room.mu held.

// open returns the line of a place, which may be new and empty.
func (r *Room) open(p *Place) *line {
	key := p.lineKey()
	if l := r.lines[key]; l != nil {
		return l
	}
	now := r.clock.Now()
	l := &line{key: key, opened: now, servedAt: now, newestFirst: p.NewestFirst}
	r.lines[key] = l
	key.gate.lines.add(l)
	r.lineCount.Add(1)
	r.occupied[key.hash%uint64(len(r.occupied))].Add(1)
	return l
}

func (r *Room) clearAway(l *line) {
	delete(r.lines, l.key)
	l.key.gate.lines.remove(l)
	r.lineCount.Add(-1)
	r.occupied[l.key.hash%uint64(len(r.occupied))].Add(-1)
}

// enter puts w in a line. If that overfills the line or the policy, it refuses
// whoever has the weakest case, which may be w.
func (r *Room) enter(l *line, w *Waiter, place Place) {
	w.place = place
	l.insert(w, r.account(&place))
	place.Gate.enrol(w)
	for l.permits > place.Limit && w.line != nil {
		r.dismiss(l.last(), Full)
	}
	shortened := l
	if w.line != nil && place.Gate.waiters.Load() > place.capacity() {
		displaced := place.Gate.displaced(w)
		shortened = displaced.line
		r.dismiss(displaced, Full)
	}
	if w.line != nil && w.flow.lane.head() == w {
		l.poked = true // a permit may have come back, unnoticed, since its last attempt
	}
	r.serveIfDue(l)
	r.serveIfDue(shortened)
}

// capacity is how many requests may wait for the policy.
func (p *Place) capacity() int64 {
	if p.Limit == Unlimited {
		return MaxWaiters
	}
	return max(MaxWaiters, p.Limit)
}

// takeOut removes w from its line.
func (r *Room) takeOut(w *Waiter) {
	a := w.flow.account
	w.line.remove(w)
	w.place.Gate.withdraw(w)
	r.closeIfIdle(a)
}

// dismiss ends a wait. If an attempt is under way, that has the last word.
func (r *Room) dismiss(w *Waiter, end End) {
	if w.flow.lane.head() == w {
		w.line.poked = true
	}
	r.takeOut(w)
	w.end = end
	if !w.attempting {
		r.finish(w, end)
	}
}

func (r *Room) finish(w *Waiter, end End) {
	if w.timer != nil {
		w.timer()
	}
	w.end, w.endedAt = end, r.clock.Now()
	close(w.done)
	w.ended = true
	if w.notify != nil {
		w.notify()
	}
}
