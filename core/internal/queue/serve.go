package queue

// Everything in this file is called with Room.mu held.

// enter puts w in a line and returns it, or ends the wait and returns nil.
func (r *Room) enter(w *Waiter, place Place) *line {
	key := lineKey{place.Gate, place.Hash}
	l := r.lines[key]
	overflows := l != nil && l.permits+place.Cost > place.Limit
	switch {
	case r.closed:
		r.finish(w, Closed)
		return nil
	case overflows && !place.NewestFirst,
		!overflows && place.Gate.waiters.Load() >= max(MaxWaiters, place.Limit):
		r.finish(w, Full)
		return nil
	case l == nil:
		l = &line{key: key}
		r.lines[key] = l
		r.lineCount.Add(1)
		r.occupied[key.hash%uint64(len(r.occupied))].Add(1)
	}
	w.cost, l.newestFirst = place.Cost, place.NewestFirst
	l.insert(w)
	for l.permits > place.Limit && w.line != nil {
		r.dismiss(l.oldest, Full)
	}
	return w.line
}

// dismiss takes w out of its line. If an attempt is under way, that has the last word.
func (r *Room) dismiss(w *Waiter, end End) {
	w.line.remove(w)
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

// poke has the line served, by this goroutine unless another is at it.
func (r *Room) poke(l *line) {
	if l.serving {
		l.poked = true
	} else if r.lines[l.key] == l {
		l.serving = true
		r.serve(l)
	}
}

// serve decides waiters from the head, up to the first that has to stay.
func (r *Room) serve(l *line) {
	for l.head() != nil {
		l.poked = false
		overdue := len(l.expired)
		stays := r.attempt(l, l.head())
		if stays {
			for _, w := range l.expired[:overdue] {
				if w.line == l {
					stays = stays && w != l.head()
					r.dismiss(w, TimedOut)
				}
			}
			l.expired = l.expired[overdue:]
		}
		if l.poked {
			// Others keep the line busy. Serving it on could hold this goroutine,
			// which has a request of its own, for ever.
			r.clock.At(r.clock.Now(), func() { r.resume(l) })
			return
		}
		if stays {
			l.serving = false
			return
		}
	}
	l.serving = false
	l.stopTimer()
	delete(r.lines, l.key)
	r.lineCount.Add(-1)
	r.occupied[l.key.hash%uint64(len(r.occupied))].Add(-1)
}

func (r *Room) resume(l *line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serve(l)
}

// attempt gives the head its turn, with the lock released, and reports whether it stays.
func (r *Room) attempt(l *line, w *Waiter) (stays bool) {
	w.attempting = true
	r.mu.Unlock()
	place, undecided := w.job.Attempt()
	r.mu.Lock()
	w.attempting = false

	if undecided && w.line == nil { // dismissed meanwhile
		r.finish(w, w.end)
		return false
	}
	if undecided && l.key == (lineKey{place.Gate, place.Hash}) {
		l.stopTimer()
		if place.RetryAt != 0 {
			l.timer = r.clock.At(place.RetryAt, func() { r.Wake(place.Gate, place.Hash) })
		}
		return true
	}
	if w.line != nil {
		l.remove(w)
	}
	switch {
	case !undecided:
		r.finish(w, Decided)
	case w.expired:
		r.finish(w, TimedOut)
	default:
		if next := r.enter(w, place); next != nil && next.head() == w {
			r.poke(next)
		}
	}
	return false
}
