// Package adaptive finds how many requests a service can work on at once.
//
// Up to some number of requests, the knee, a service answers each in its baseline
// latency. Past the knee its throughput grows no more, and requests only queue
// inside it. By Little's law, knee = throughput × baseline. The limit is kept a
// little above the knee, which keeps the service busy and its queue short.
//
// The hard part is the baseline. Higher latency may mean a queue, or work that
// has become slower, and only an experiment tells which. So the rule probes: it
// cuts the limit to below the knee for a moment, and measures the baseline there.
//
// steer.go moves the limit between probes, probe.go has the probes, pile.go notices
// a sudden overload, and rounds.go leaves streams aside. Nothing here reads a clock
// or takes a lock. Instants and durations are nanoseconds.
package adaptive

import (
	"math"
	"time"
)

const (
	// firstGrants is how many requests give the first baseline. They are the ones that met an idle service.
	firstGrants = 12
	// leastBaseline is the fewest answers that a baseline is made of.
	leastBaseline = 8
	// windowAnswers is the fewest answers that are judged together.
	windowAnswers = 20
	// historyAnswers is how many answers the spread of latencies is taken from.
	historyAnswers = 1000
	// warmUp is how many paces go by after a change of the limit before answers show its effect.
	warmUp = 0.7
	// slowRise is the latency, in baselines, from which a service counts as slow.
	slowRise = 2.5
	// ScoutPause is the least time without answers after which one more request is let in.
	ScoutPause = int64(250 * time.Millisecond)
)

// Rule holds the bounds of a limit.
type Rule struct{ Min, Max int64 }

// Ticket is what Grant gives a request, and Release takes back.
type Ticket struct {
	At int64
	// Crowd is the permits that were at work once it had its own.
	Crowd int64
}

// State is what is known of one service. The zero State knows nothing, and allows the Rule's Max.
type State struct {
	// limit leaves streams aside. It is 0 until there has been a reason to set it.
	limit float64
	// out is the permits that are granted and not released.
	out    int64
	rounds rounds
	// heardAt is when the service last answered, or was last given work when it had none.
	heardAt int64

	baseline sample
	// suspect says that the last probe raised the baseline by much. It may have left a queue standing.
	suspect bool
	// quickRun is how many answers in a row have been far quicker than the baseline.
	quickRun int64
	// grants counts the first requests, of which the last was granted at firstUntil.
	grants, firstUntil int64
	// capacity is the throughput that the last probe found. It is 0 if the baseline has not come from a probe.
	capacity float64
	// history is the latest answers in units of their mean. It tells how much latencies vary by chance.
	history sample
	// thrashes says that the service's throughput has been seen to fall when it is crowded.
	thrashes bool
	// pressure is the share of the latest requests that were turned away, outside probes.
	pressure float64

	// The limit was set at changedAt. Answers count from warmAt, which is 0 until it is known.
	changedAt, warmAt int64
	// recent is the window that began at recentFrom, and steady the windows before it since warmAt.
	recent, steady sample
	recentFrom     int64
	// backlog is the fewest permits that have been at work during the window.
	backlog float64
	// glance is a window of about one latency, however few answers that brings. It began at glanceFrom.
	glance     window
	glanceFrom int64

	probe probe
}

// Limit is how many permits may be out now.
func (r Rule) Limit(s *State) int64 {
	if s.limit == 0 {
		return r.Max
	}
	return min(max(int64(math.Round(s.limit+s.rounds.streams())), r.Min), r.Max)
}

// Idle reports whether no permit is out, and none has been since an instant.
func (s *State) Idle(since int64) bool { return s.out == 0 && s.heardAt < since }

// Grant notes that permits were handed out.
func (Rule) Grant(s *State, permits, now int64) Ticket {
	if s.out == s.rounds.known {
		s.heardAt = now
	}
	if s.grants == 0 {
		s.rounds.present().start = now
		s.warmAt, s.recentFrom = now, now
	}
	if s.grants < firstGrants {
		s.grants++
		s.firstUntil = now
	}
	s.out += permits
	s.rounds.grant(permits)
	return Ticket{At: now, Crowd: max(int64(s.working()), permits)}
}

// TurnAway notes that a request found no permit.
func (r Rule) TurnAway(s *State, now int64) {
	s.recent.turnedAway++
	s.glance.turnedAway++
	// If streams have taken every permit, no answer will come to show that the service is well.
	if s.limit > 0 && float64(now-s.heardAt) > max(4*s.pace(), float64(ScoutPause)) {
		s.heardAt = now
		s.limit = min(s.limit+1, float64(r.Max))
	}
}

// Release notes that a request has ended. failed says that it got an error, or no answer at all.
func (r Rule) Release(s *State, ticket Ticket, permits, now int64, failed bool) {
	s.out -= permits
	if stream := s.rounds.release(permits, ticket.At); stream {
		return
	}
	s.heardAt = now
	latency := float64(max(now-ticket.At, 1))
	if s.isQuickError(latency, failed) {
		return // a quick error says nothing of how long the work takes
	}
	s.rounds.answer(int64(latency), now)
	s.probe.drain.answer(s.working(), now)
	s.observe(ticket, latency, now)
	r.watchForPile(s, ticket, latency, now)

	windowIsFull := s.recent.answers >= windowAnswers && float64(now-s.recentFrom) >= s.baseline.latency()
	if windowIsFull && s.baseline.answers >= leastBaseline {
		r.closeWindow(s, now)
	}
}

// isQuickError also takes an answer for one if it is far quicker than usual, since not every
// caller tells of errors. A long run of such answers means that the work has become quicker.
func (s *State) isQuickError(latency float64, failed bool) bool {
	const farQuicker, longRun = 30, 50
	if failed {
		return s.baseline.answers == 0 || latency < s.baseline.latency()
	}
	if s.baseline.answers < leastBaseline || farQuicker*latency >= s.baseline.typical() {
		s.quickRun = 0
		return false
	}
	s.quickRun++
	return s.quickRun < longRun
}

// observe adds an answer to the samples that it belongs in.
func (s *State) observe(ticket Ticket, latency float64, now int64) {
	crowd := float64(ticket.Crowd)
	// If the first requests were streams or errors, later ones have to stand in.
	if ticket.At <= s.firstUntil || (s.baseline.answers < leastBaseline && s.recent.answers > 2*windowAnswers) {
		s.baseline.observe(latency, crowd)
	}
	if s.warmAt == 0 && ticket.At >= s.changedAt {
		s.warmAt = max(now, ticket.At+int64(warmUp*s.pace()))
		s.recentFrom = s.warmAt
	}
	if s.warmAt == 0 || now <= s.warmAt {
		s.recent = sample{}
		return
	}
	if ticket.At < s.changedAt {
		// Leaving out such stragglers would leave out the slow requests. But what
		// they spent in a queue under the old limit must not count against the new.
		latency = min(latency, float64(now-s.warmAt)+(1+warmUp)*s.pace())
		crowd = min(crowd, math.Round(s.limit))
	}
	s.recent.observe(latency, crowd)
	s.backlog = min(s.backlog, s.working())
}

// closeWindow judges the recent answers.
func (r Rule) closeWindow(s *State, now int64) {
	const (
		steadyWindows   = 20
		pressureWindows = 8
	)
	w := window{sample: s.recent, span: float64(now - s.recentFrom), backlog: s.backlog}
	s.recent, s.recentFrom, s.backlog = sample{}, now, s.working()
	s.steady = s.steady.atMost(max(steadyWindows*w.answers, 200*s.spread())).plus(w.sample)
	if s.rise(w.sample) < slowRise {
		s.history = s.history.atMost(historyAnswers).plus(w.inUnitsOf(s.steady.latency()))
	}
	s.probe.answersSince += w.answers
	if s.probe.running {
		r.judgeProbe(s, now)
		return
	}
	s.pressure += (w.turnedAway/(w.turnedAway+w.answers) - s.pressure) / pressureWindows
	r.steer(s, w, now)
}

// window is the answers of a short stretch of time.
type window struct {
	sample
	span float64
	// backlog is the fewest permits that were at work during it.
	backlog float64
}

// set changes the limit, and starts to measure afresh.
func (r Rule) set(s *State, limit float64, now int64) {
	s.limit = min(max(limit, 1), float64(r.Max))
	s.changedAt, s.warmAt, s.firstUntil = now, 0, 0
	s.steady, s.recent, s.backlog = sample{}, sample{}, 0
	s.glance, s.glanceFrom = window{}, now
}

// working is the permits that are out, but for those of streams.
func (s *State) working() float64 { return float64(s.out) - s.rounds.streams() }

// spread is the variance of latencies over their squared mean. A mean of n
// answers is uncertain by the square root of spread/n.
func (s *State) spread() float64 {
	least := 0.2 // a queue evens latencies out, but makes each depend on the last
	if s.history.answers < historyAnswers/2 {
		least = 0.85 // the rare slow requests may not have shown yet
	}
	return min(max(s.history.spread(), least), 10)
}

// noise is the relative standard error of a sample's means.
func (s *State) noise(m sample) float64 { return math.Sqrt(s.spread() / m.answers) }

// pace is sample.pace for the baseline.
func (s *State) pace() float64 {
	if s.baseline.answers == 0 {
		return 0
	}
	return s.baseline.latency() * (1 + s.spread())
}

// rise is a sample's latency over the baseline, by the more modest of the two means.
func (s *State) rise(m sample) float64 {
	return min(m.latency()/s.baseline.latency(), m.typical()/s.baseline.typical())
}

// limitFor is the limit for a throughput: its knee, and a margin. Part of the margin
// allows for an error in the baseline, and part keeps workers busy through chance gaps.
func (s *State) limitFor(throughput float64) float64 {
	knee := throughput * s.baseline.latency()
	if s.thrashes {
		return 1.07*knee + 0.4*math.Sqrt(knee)
	}
	margin := 0.2*knee + math.Sqrt(knee)
	// Under pressure a permit that comes back is taken at once, so the gaps are shorter.
	return knee + margin*(1-min(0.4*s.pressure, 0.2))
}
