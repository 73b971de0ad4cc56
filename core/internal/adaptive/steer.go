package adaptive

import "math"

// This file moves the limit between probes. Each step waits until what calls for
// it stands out from the noise, so a large error is mended soon and a small one late.

// steer judges a window, together with those before it under the same limit.
func (r Rule) steer(s *State, w window, now int64) {
	switch {
	case s.pilesUp(w):
		r.relievePile(s, w, now)
	case s.isSlow(s.steady):
		r.relieve(s, s.steady, now)
	case s.isSlow(w.sample):
		r.relieve(s, w.sample, now)
	case s.isBetterBaseline(now):
		s.baseline, s.capacity, s.firstUntil = s.steady, 0, 0
	case w.turnedAway > 0:
		r.fit(s, now)
	}
}

// isSlow reports whether a sample's requests took far over the baseline, and were too many for its throughput.
func (s *State) isSlow(m sample) bool {
	spread := min(s.spread(), 1.5) // the geometric mean varies no more than this
	if s.steady.pressed() {
		spread = 2 * s.spread() // the limit bounds the harm, so there is time to be sure
	}
	noise := math.Sqrt(spread/m.answers + spread/s.baseline.answers)
	// The last answers of a burst are its slowest, and come when the crowd has gone.
	crowd := min(m.crowd(), s.working())
	return s.rise(m) > slowRise*(1+2.4*noise) && crowd > max(s.limitFor(m.throughput()), 2)
}

// relieve acts on a sample that shows the service to be slow.
func (r Rule) relieve(s *State, m sample, now int64) {
	known := s.limitFor(s.capacity)
	if s.capacity > 0 && s.steady.pressed() && s.limit > 1.2*known {
		r.set(s, known, now) // the limit has grown on a false hope
		return
	}
	s.probe.drain = drain{from: now, floor: s.working() / 2, open: true}
	r.startProbe(s, m, forSlowness, now)
}

// settled reports whether the limit has stood long enough for its slow requests to have been answered.
func (s *State) settled(now int64) bool {
	return float64(now-s.warmAt) > 3*max(s.pace(), s.steady.pace())
}

// isBetterBaseline reports whether the steady answers are clearly quicker than the
// baseline, or are many more of the same kind. Only a probe can raise the baseline by much.
func (s *State) isBetterBaseline(now int64) bool {
	m, baseline := s.steady, s.baseline
	noise := math.Hypot(s.noise(m), s.noise(baseline))
	quicker := m.answers > 2*windowAnswers && m.latency()*(1.1+2.2*noise) < baseline.latency()
	surer := baseline.answers < 100*s.spread() && m.answers > 2*baseline.answers && s.rise(m) < 1+3*noise
	// A full limit may hide a short queue, but that would have raised the typical latency.
	unqueued := m.turnedAway == 0 || m.typical() < 1.15*baseline.typical()
	return s.settled(now) && (quicker || (surer && unqueued))
}

// fit brings a limit that turns requests away to where the steady answers say that it belongs.
func (r Rule) fit(s *State, now int64) {
	s.lookForThrashing()
	m := s.steady
	limit := float64(r.Limit(s)) - s.rounds.streams()
	// This is with every permit in use. Answers that beat the baseline are luck, and promise no more.
	throughput := limit / (s.baseline.latency() * max(s.rise(m), 1))
	want := s.limitFor(throughput)
	if !m.pressed() {
		// The few that are turned away came in bursts, which a short queue can take.
		want = max(want, 1.8*m.throughput()*s.baseline.latency())
	}
	doubt := s.doubt(limit)

	// Answers far below the baseline mean quicker work, which is no reason for more of it at once.
	quicker := s.rise(m) < 0.65
	mayGrow := r.Limit(s) < r.Max && !quicker && float64(now-s.warmAt) > s.pace()
	if mayGrow && want > max(limit*doubt, s.limit) {
		step := max(1.3*limit, s.limitFor(limit/s.baseline.latency()))
		r.set(s, min(want, step), now)
		return
	}
	if !s.settled(now) || !m.pressed() || m.answers < 45*s.spread() {
		return
	}
	switch {
	case math.Abs(math.Log(m.throughput()/s.capacity)) > 0.4+2*s.noise(m):
		r.startProbe(s, m, forChange, now)
	case s.probeIsDue():
		r.startProbe(s, m, forRoutine, now)
	case want < min(limit/doubt, s.limit):
		r.set(s, want, now)
	}
}

// doubt is the factor by which a limit must seem wrong before it is moved. One
// that gets the known capacity out of the service is given more credit.
func (s *State) doubt(limit float64) float64 {
	standardErrors := 1.3
	if limit > 1.1*s.capacity*s.baseline.latency() && s.steady.throughput() < 1.6*s.capacity {
		standardErrors = 3
	}
	return 1.02 + standardErrors*s.noise(s.steady)
}
