package adaptive

import "math"

// This file notices requests piling up in a service, and learns from how it works them off.

// pilesUp reports whether requests are coming in far faster than they are answered.
// That shows sooner than the latency which it will cause.
func (s *State) pilesUp(w window) bool {
	const growth, backlogRise, leastRise = 1.1, 3.1, 1.4
	timeToClear := w.backlog * w.span / w.answers
	return w.turnedAway == 0 && s.working() > growth*w.backlog && s.rise(w.sample) > leastRise &&
		timeToClear > backlogRise*s.baseline.latency()*max(s.spread(), 1)
}

// watchForPile looks for a pile between windows. A small service takes long to fill
// a window, and one that thrashes may all but stop answering before it has.
func (r Rule) watchForPile(s *State, ticket Ticket, latency float64, now int64) {
	const leastAnswers, leastBacklog, leastDue = 3, 12, 30
	if s.probe.running || s.baseline.answers < leastBaseline || ticket.At < s.changedAt {
		return
	}
	s.glance.observe(latency, float64(ticket.Crowd))
	s.glance.span = float64(now - s.glanceFrom)
	if s.glance.answers < leastAnswers || s.glance.span < s.baseline.latency() {
		return
	}
	w := s.glance
	s.glance, s.glanceFrom = window{backlog: s.working()}, now
	// So few answers prove little. The evidence is those that a well service would have given.
	due := w.backlog * w.span / s.baseline.latency()
	// A crowd of new streams looks the same, but does not slow the other requests.
	slow := s.rise(w.sample) > slowRise
	if slow && w.backlog >= leastBacklog && due >= leastDue*max(s.spread(), 1) && s.pilesUp(w) {
		r.relievePile(s, w, now)
	}
}

func (r Rule) relievePile(s *State, w window, now int64) {
	// The answers are of requests from before the pile, so their count is the better measure.
	w.crowds = w.answers / w.span * w.latencies
	r.relieve(s, w.sample, now)
}

// drain counts the answers while a crowded service works off the first half of
// its backlog. That is its throughput when it is crowded.
type drain struct {
	open           bool
	from, until    int64
	floor, answers float64
}

func (d *drain) answer(working float64, now int64) {
	if d.open {
		d.answers++
		d.until, d.open = now, working > d.floor
	}
}

// lookForThrashing compares the steady throughput with that of the last drain, once.
func (s *State) lookForThrashing() {
	d, m := &s.probe.drain, s.steady
	if d.answers < windowAnswers/2 || m.answers < 60*s.spread() || m.crowd() >= d.floor {
		return
	}
	crowded := d.answers / float64(d.until-d.from)
	s.thrashes = s.thrashes || m.throughput() > crowded*(1.2+2*math.Sqrt(max(s.spread(), 1)/d.answers))
	if m.answers > 150*s.spread() {
		*d = drain{}
	}
}
