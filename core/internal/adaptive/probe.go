package adaptive

import (
	"cmp"
	"math"
)

// A cut brings the limit down to this part of the knee. A shallow one costs few answers,
// and a deep one gives a clearer result, which is worth more once the baseline is in doubt.
const (
	shallowCut = 0.87
	deepCut    = 0.63
)

// muchSlower is the factor by which a probe must exceed the old baseline for its result to be doubted.
const muchSlower = 1.6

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
	why     occasion
	// first and last are the answers before the first cut, and before the latest.
	first, last sample
	// limit and working are as they were before the first cut.
	limit, working float64
	// depth is that of the latest cut.
	depth float64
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
	answers := 2800 * s.spread()
	inHundredPaces := 100 * s.pace() * s.steady.throughput()
	pause := max(answers, inHundredPaces)
	if !s.probe.mayConfirm {
		pause /= 6 // a baseline that has been measured only once is checked soon
	}
	return s.probe.answersSince > pause*(1+s.probe.backoff)
}

func (r Rule) startProbe(s *State, m sample, why occasion, now int64) {
	var backoff float64
	if why == forRoutine && s.probe.mayConfirm {
		backoff = min(2*s.probe.backoff+1, 7)
	}
	depth := shallowCut
	if why == forRoutine && !s.probe.mayConfirm {
		depth = deepCut
	}
	s.probe = probe{
		running: true, why: why, first: m, limit: cmp.Or(s.limit, float64(r.Max)), working: s.working(), best: m.throughput(),
		mayConfirm: s.capacity > 0 && why != forChange && !s.suspect, drain: s.probe.drain, backoff: backoff,
	}
	r.cut(s, m, depth, now)
}

func (r Rule) cut(s *State, m sample, depth float64, now int64) {
	const handful = 7
	s.probe.last, s.probe.depth = m, depth
	crowd := m.crowd()
	if !m.pressed() {
		// The answers are of the smaller crowd from before the service slowed.
		crowd = max(crowd, min(s.working(), 2*handful))
	}
	knee := min(s.probe.best*s.baseline.latency(), crowd)
	// If it is the work that has slowed, the knee is far too low. A handful of permits still brings answers in.
	least := max(crowd/8, min(0.7*crowd, handful))
	if s.baseline.answers < windowAnswers {
		least = max(crowd/8, min(crowd/2, 4)) // nothing is known of the service yet, and it may be tiny
	}
	if m.pressed() {
		least = max(least, 0.55*crowd) // the limit has kept the queue short, so there is no hurry
	}
	r.set(s, min(math.Round(max(depth*knee, least)), math.Round(crowd)-1), now)
}

// judgeProbe cuts again, or ends the probe, or waits for more answers.
func (r Rule) judgeProbe(s *State, now int64) {
	m, p := s.steady, &s.probe
	spread := max(m.spread(), s.spread())
	noise := math.Sqrt(spread / m.answers)
	paces := float64(now-s.warmAt) / (m.latency() * (1 + min(spread, 3)))
	kept := m.throughput() / p.last.throughput()
	// Below the knee, a service keeps the cut's depth of its throughput. Above it, it keeps all.
	keptThroughput := math.Sqrt(p.depth)

	enough := m.answers > 36*spread || (paces > 9 && m.answers > windowAnswers)
	plain := m.answers >= 30*spread && math.Abs(math.Log(kept/keptThroughput)) >= 2*noise
	leastPaces := min(max(spread, 1.5), 4) // rare slow requests take long to show in their true share
	if paces < leastPaces || (!enough && !plain) {
		return
	}
	p.best = max(p.best, m.throughput()/(1+noise))
	if !p.mayConfirm {
		kept *= 1 + 0.7*noise // a cut too many costs less than a baseline with a queue in it
	}
	difference := math.Abs(math.Log(m.typical() / s.baseline.typical()))
	agrees := difference < 0.1+2.5*math.Sqrt(1/m.answers+1/s.baseline.answers)
	p.mayConfirm = p.mayConfirm && agrees && kept < keptThroughput+2*noise
	trusted := p.why != forChange && !s.suspect && s.baseline.answers >= 2*windowAnswers
	if trusted && difference < 0.15 && p.first.typical() > 1.5*m.typical() {
		p.mayConfirm = true // latency has come all the way back to the baseline, so the queue is gone
	}

	hadQueue := kept > keptThroughput && m.typical() < 0.85*p.last.typical()
	mayCut := m.turnedAway > 0 && s.limit > max(float64(r.Min)-s.rounds.streams(), 1)
	// A small service may have queued even its first requests. Then there is nothing yet to compare with.
	guessed := s.baseline.answers < windowAnswers && p.depth == shallowCut && s.limit < 2*firstGrants
	// When capacity has just shrunk, the answers before the cut are partly of the old one, and hide the queue.
	shrunk := p.first.pressed() && p.depth == shallowCut && m.typical() > muchSlower*s.baseline.typical()
	if (hadQueue || guessed || shrunk) && mayCut && !p.mayConfirm {
		r.cut(s, m, deepCut, now)
	} else {
		r.endProbe(s, now)
	}
}

func (r Rule) endProbe(s *State, now int64) {
	m, p := s.steady, &s.probe
	s.suspect = m.typical() > muchSlower*s.baseline.typical()
	if p.mayConfirm {
		s.baseline = s.baseline.atMost(3 * m.answers).plus(m)
	} else {
		s.baseline = m
	}
	if p.first.typical()*(1+math.Sqrt(1/m.answers+1/p.first.answers)) < 1.15*m.typical() {
		// Plainly there was no queue before the cut either, and those answers have seen more of the slow requests.
		s.baseline, s.thrashes = p.first.plus(m), false
	}
	s.capacity, p.running, p.answersSince = p.best, false, 0
	limit := s.limitFor(s.capacity)
	if p.first.typical() < 1.25*m.typical() && !s.thrashes {
		// The cut made nothing quicker, so there was no queue, and the service may well do more.
		limit = max(limit, min(p.limit, 1.6*max(s.capacity*s.baseline.latency(), p.working)))
	}
	r.set(s, limit, now)
}
