// Package overload simulates a service under load, in virtual time, to find how
// many answers a concurrency limiter loses.
//
// The service has workers, and a queue without bound in front of them. Requests
// arrive at random, however the earlier ones have fared. An answer is in time if
// its request stood in that queue for at most two mean service times.
package overload

import (
	"math"
	"math/rand/v2"
	"time"
)

// Limiter stands in front of the service. Instants are times since the start, and never go back.
type Limiter interface {
	// Acquire returns nil to refuse a request.
	Acquire(now time.Duration) (release func(now time.Duration))
}

// Fixed returns a limiter that lets a number of requests in at once.
func Fixed(limit int) Limiter { return &fixed{free: limit} }

// Unlimited returns a limiter that lets every request in.
func Unlimited() Limiter { return Fixed(math.MaxInt) }

type fixed struct{ free int }

func (f *fixed) Acquire(time.Duration) func(time.Duration) {
	if f.free == 0 {
		return nil
	}
	f.free--
	return func(time.Duration) { f.free++ }
}

// Conditions describe the service and its load at one moment.
type Conditions struct {
	Workers int
	// Work is the mean service time of an ordinary request.
	Work time.Duration
	// Slow is the share of requests that take slowFactor times as long.
	Slow float64
	// Thrashing is how much slower all work gets for each further time that the requests inside outnumber the workers.
	Thrashing float64
	// Rate is the requests a second.
	Rate float64
	// Streams and Errors are the shares of them that need no worker: they stay for long, or fail at once.
	Streams, Errors float64
}

const slowFactor = 20

func (c Conditions) meanWork() time.Duration { return scale(c.Work, 1+c.Slow*(slowFactor-1)) }

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// Scenario is a stretch of a service's life.
type Scenario struct {
	Name   string
	Length time.Duration
	// Draw returns a service time, in units of the mean.
	Draw func(*rand.Rand) float64
	At   func(now time.Duration) Conditions
}

// Possible is how many answers the service could give in time. It is what it gives
// if it never thrashes, and wastes no work on a request that has waited too long.
func (s Scenario) Possible(seed uint64) int {
	run := simulation{Scenario: s, limiter: Unlimited(), ideal: true}
	return run.play(seed)
}

// InTime is how many answers the service gives in time behind a limiter.
func (s Scenario) InTime(seed uint64, limiter Limiter) int {
	run := simulation{Scenario: s, limiter: limiter}
	return run.play(seed)
}

// Loss is the percentage of the possible answers that were not given in time.
func Loss(inTime, possible int) float64 { return 100 * float64(possible-inTime) / float64(possible) }

type request struct {
	arrived, ends time.Duration
	// size is its service time, in units of Conditions.Work.
	size     float64
	release  func(time.Duration)
	isWorked bool
}

type simulation struct {
	Scenario
	limiter Limiter
	ideal   bool

	queue   []request
	running byEnd
	busy    int
	inTime  int
}

func (s *simulation) play(seed uint64) (inTime int) {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed has to give the same traffic again
	for now := time.Duration(0); now < s.Length; {
		s.finishUntil(now)
		conditions := s.At(now)
		s.arrive(now, conditions, random)
		now += scale(time.Second, random.ExpFloat64()/conditions.Rate)
	}
	s.finishUntil(s.Length)
	return s.inTime
}

// arrive draws all its numbers before it asks the limiter, so that every limiter meets the same traffic.
func (s *simulation) arrive(now time.Duration, c Conditions, random *rand.Rand) {
	r := request{arrived: now, size: s.Draw(random)}
	if random.Float64() < c.Slow {
		r.size *= slowFactor
	}
	kind, streamLength := random.Float64(), scale(10*time.Second, 1+2*random.Float64())
	r.release = s.limiter.Acquire(now)
	switch {
	case r.release == nil:
	case kind < c.Streams:
		r.ends = now + streamLength
		s.running.push(r)
	case kind < c.Streams+c.Errors:
		r.ends = now + c.Work/100
		s.running.push(r)
	default:
		s.queue = append(s.queue, r)
		s.startWork(now)
	}
}

func (s *simulation) finishUntil(now time.Duration) {
	for len(s.running) > 0 && s.running[0].ends <= now {
		r := s.running.pop()
		r.release(r.ends)
		if r.isWorked {
			s.busy--
			s.startWork(r.ends)
		}
	}
}

func (s *simulation) startWork(now time.Duration) {
	c := s.At(now)
	for s.busy < c.Workers && len(s.queue) > 0 {
		r, inside := s.queue[0], s.busy+len(s.queue)
		s.queue = s.queue[1:]
		if now-r.arrived <= 2*c.meanWork() {
			s.inTime++
		} else if s.ideal {
			continue
		}
		if !s.ideal {
			r.size *= 1 + c.Thrashing*max(float64(inside)/float64(c.Workers)-1, 0)
		}
		r.ends, r.isWorked = now+scale(c.Work, r.size), true
		s.busy++
		s.running.push(r)
	}
}

// byEnd is a heap of requests. With container/heap, which allocates for each, a simulation takes far longer.
type byEnd []request

func (h *byEnd) push(r request) {
	all := append(*h, r)
	for i := len(all) - 1; i > 0 && all[i].ends < all[(i-1)/2].ends; i = (i - 1) / 2 {
		all[i], all[(i-1)/2] = all[(i-1)/2], all[i]
	}
	*h = all
}

func (h *byEnd) pop() request {
	all := *h
	first, last := all[0], len(all)-1
	all[0] = all[last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && all[child+1].ends < all[child].ends {
			child++
		}
		if all[i].ends <= all[child].ends {
			break
		}
		all[i], all[child] = all[child], all[i]
	}
	*h = all[:last]
	return first
}
