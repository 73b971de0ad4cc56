package overload

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	work   = 100 * time.Millisecond
	length = 2 * time.Minute
)

// Scenarios are what limiters are compared on. Each begins with a limiter that knows nothing.
var Scenarios = []Scenario{
	{"long overload", 10 * time.Minute, exponential, func(now time.Duration) Conditions {
		if now < time.Minute {
			return loaded(20, 0.5)
		}
		return loaded(20, 2)
	}},
	Steady("cold start, 5 workers", 5, 3),
	Steady("cold start, 50 workers", 50, 3),
	{"cold start, 500 workers", time.Minute, logNormal, func(time.Duration) Conditions { return loaded(500, 1.5) }},
	{"load just over capacity", length, exponential, func(time.Duration) Conditions { return loaded(20, 1.1) }},
	{"capacity shrinks and returns", length, logNormal, withSpell(loaded(40, 0.8), func(c *Conditions) { c.Workers = 10 })},
	{"work slows, no overload", length, logNormal, withSpell(loaded(100, 0.15), func(c *Conditions) { c.Work *= 4 })},
	{"work slows, under overload", length, exponential, withSpell(loaded(20, 1.5), func(c *Conditions) { c.Work *= 3 })},
	{"fast and slow requests shift", length, logNormal, withSpell(
		Conditions{Workers: 20, Work: work / 5, Slow: 0.05, Rate: 600}, func(c *Conditions) { c.Slow = 0.4 })},
	{"light traffic in bursts", length, exponential, func(now time.Duration) Conditions {
		if now%(5*time.Second) > 4500*time.Millisecond {
			return loaded(50, 1.1)
		}
		return loaded(50, 0.05)
	}},
	{"throughput falls with concurrency", length, logNormal, func(time.Duration) Conditions {
		c := loaded(30, 2)
		c.Thrashing = 0.5
		return c
	}},
	{"long streams among requests", length, exponential, func(time.Duration) Conditions {
		c := loaded(20, 2)
		c.Streams = 0.05
		return c
	}},
	{"a spell of quick errors", length, exponential, withSpell(loaded(20, 2.5), func(c *Conditions) { c.Errors = 0.5 })},
}

// Steady is a scenario in which the load is the same multiple of the capacity throughout.
func Steady(name string, workers int, load float64) Scenario {
	return Scenario{name, length, exponential, func(time.Duration) Conditions { return loaded(workers, load) }}
}

func loaded(workers int, load float64) Conditions {
	return Conditions{Workers: workers, Work: work, Rate: load * float64(workers) / work.Seconds()}
}

// withSpell changes the conditions for the middle third of a scenario.
func withSpell(usual Conditions, change func(*Conditions)) timeline {
	spell := usual
	change(&spell)
	return during(length/3, 2*length/3, usual, spell)
}

func exponential(random *rand.Rand) float64 { return random.ExpFloat64() }

func logNormal(random *rand.Rand) float64 {
	const sigma = 0.5
	return math.Exp(sigma*random.NormFloat64() - sigma*sigma/2)
}
