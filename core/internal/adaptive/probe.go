package adaptive

import (
	"cmp"
	"math"
)

const (
	// probeDepth is the part of the knee that a probe cuts the limit to.
	probeDepth = 0.75
	// keptThroughput lies halfway between probeDepth and all. A service that keeps
	// more of its throughput than this had a queue, and may have one still.
	keptThroughput = 0.87
)

// occasion is why a probe is made.
type occasion uint8

const (
	forSlowness occasion = iota
	// forChange is for a throughput that is no longer the known capacity.
	forChange
	forRoutine
)

// probe is the latest experiment. It cuts the limit until throughput falls, which
// shows that the service has no queue left. The latency there is the baseline.
type probe struct {
	running bool
	// first and last are the answers before the first cut, and before the latest.
	first, last sample
	// limit and working are as they were before the first cut.
	limit, working float64
	// best is the highest throughput seen.
	best float64
	// mayConfirm says that nothing so far speaks against the baseline.
	mayConfirm bool
	drain      drain

	// answersSince counts from the end of the probe. backoff grows with each routine probe in a row.
	answersSince, backoff float64
}

// probeIsDue spaces routine probes so that they cost a service under 1% of its answers.
func (s *State) probeIsDue() bool {
	answers := 1500 * s.spread()
	inSixtyPaces := 60 * s.pace() * s.steady.throughput()
	return s.probe.answersSince > max(answers, inSixtyPaces)*(1+s.probe.backoff)
}

func (r Rule) startProbe(s *State, m sample, why occasion, now int64) {
	var backoff float64
	if why == forRoutine {
		backoff = min(2*s.probe.backoff+1, 7)
	}
	s.probe = probe{
		running: true, first: m, limit: cmp.Or(s.limit, float64(r.Max)), working: s.working(), best: m.throughput(),
		mayConfirm: s.capacity > 0 && why != forChange, drain: s.probe.drain, backoff: backoff,
	}
	r.cut(s, m, now)
}

func (r Rule) cut(s *State, m sample, now int64) {
	s.probe.last = m
	crowd := m.crowd()
	knee := min(s.probe.best*s.baseline.latency(), crowd)
	// If it is the work that has slowed, the knee is far too low. A handful of permits still brings answers in.
	least := max(crowd/8, min(crowd/2, 6))
	r.set(s, min(math.Round(max(probeDepth*knee, least)), math.Round(crowd)-1), now)
}

// judgeProbe cuts again, or ends the probe, or waits for more answers.
func (r Rule) judgeProbe(s *State, now int64) {
	m, p := s.steady, &s.probe
	spread := max(m.spread(), s.spread())
	noise := math.Sqrt(spread / m.answers)
	paces := float64(now-s.warmAt) / (m.latency() * (1 + min(spread, 3)))
	kept := m.throughput() / p.best

	enough := m.answers > 50*spread || (paces > 8 && m.answers > 30)
	plain := m.answers >= 30*spread && math.Abs(math.Log(kept/keptThroughput)) >= 2*noise
	if paces < 1.5 || (!enough && !plain) {
		return
	}
	p.best = max(p.best, m.throughput()/(1+noise))
	if !p.mayConfirm {
		kept *= 1 + noise // a cut too many costs less than a baseline with a queue in it
	}
	difference := math.Abs(math.Log(m.typical() / s.baseline.typical()))
	p.mayConfirm = p.mayConfirm && difference < 0.1+2*math.Sqrt(1/m.answers+1/s.baseline.answers)

	hadQueue := kept > keptThroughput && m.typical() < 0.85*p.last.typical()
	mayCut := m.turnedAway > 0 && s.limit > max(float64(r.Min)-s.rounds.streams(), 1)
	if hadQueue && mayCut && !p.mayConfirm {
		r.cut(s, m, now)
	} else {
		r.endProbe(s, now)
	}
}

func (r Rule) endProbe(s *State, now int64) {
	m, p := s.steady, &s.probe
	if p.mayConfirm {
		s.baseline = s.baseline.atMost(3 * m.answers).plus(m)
	} else {
		s.baseline = m
	}
	s.capacity, p.running, p.answersSince = p.best, false, 0
	limit := s.limitFor(s.capacity)
	if p.first.typical() < 1.25*m.typical() && !s.thrashes {
		// The cut made nothing quicker, so there was no queue, and the service may well do more.
		limit = max(limit, min(p.limit, 2*max(s.capacity*s.baseline.latency(), p.working)))
	}
	r.set(s, limit, now)
}
