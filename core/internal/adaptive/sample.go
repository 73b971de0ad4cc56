package adaptive

import "math"

// sample sums up some answers. Times are in nanoseconds.
type sample struct {
	answers float64
	// These are sums over the answers: of the latency, its square and its
	// logarithm, and of the permits that were at work when the request began.
	latencies, squares, logs, crowds float64
	// turnedAway counts the requests that found no permit meanwhile.
	turnedAway float64
}

func (s *sample) observe(latency, crowd float64) {
	s.answers++
	s.latencies += latency
	s.squares += latency * latency
	s.logs += math.Log(latency)
	s.crowds += crowd
}

func (s sample) plus(other sample) sample {
	return sample{
		s.answers + other.answers, s.latencies + other.latencies, s.squares + other.squares,
		s.logs + other.logs, s.crowds + other.crowds, s.turnedAway + other.turnedAway,
	}
}

// atMost returns the sample with the same means, and the weight of no more answers than given.
func (s sample) atMost(answers float64) sample {
	if s.answers <= answers {
		return s
	}
	w := answers / s.answers
	return sample{answers, w * s.latencies, w * s.squares, w * s.logs, w * s.crowds, w * s.turnedAway}
}

// inUnitsOf returns what spread needs of the sample, with a latency as the unit of time.
func (s sample) inUnitsOf(latency float64) sample {
	return sample{answers: s.answers, latencies: s.latencies / latency, squares: s.squares / (latency * latency)}
}

func (s sample) latency() float64 { return s.latencies / s.answers }

// typical is the geometric mean of the latencies. A queue raises it at least as
// much as it raises the mean, while a few slow answers hardly move it.
func (s sample) typical() float64 { return math.Exp(s.logs / s.answers) }

func (s sample) crowd() float64 { return s.crowds / s.answers }

// throughput follows from Little's law. Unlike a count of answers over time, it leaves out the pauses between bursts.
func (s sample) throughput() float64 { return s.crowds / s.latencies }

// pace is the latency of the request that holds a permit picked at random. Slow
// requests weigh more in it, and it is they that take time to follow a new limit.
func (s sample) pace() float64 { return s.squares / s.latencies }

// spread is the variance of the latencies over their squared mean. A few answers
// easily miss the slow ones, so it starts from 1, that of an exponential distribution.
func (s sample) spread() float64 {
	const assumed = 10 // answers' worth
	if s.answers == 0 {
		return 1
	}
	measured := s.pace()/s.latency() - 1
	return (measured*s.answers + assumed) / (s.answers + assumed)
}

// pressed reports whether the limit has held back a good part of the requests.
func (s sample) pressed() bool { return s.turnedAway > s.answers/20 }
