package overload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Kind is a family of scenarios.
type Kind struct {
	Name string
	// shape turns a service that is loaded to its capacity into a scenario's conditions.
	shape func(d dice, full Conditions, length time.Duration) timeline
}

type timeline = func(now time.Duration) Conditions

// Kinds are the troubles that a service can be in.
var Kinds = []Kind{
	{"overload after a calm", func(d dice, full Conditions, length time.Duration) timeline {
		calm, storm := full.times(d.between(0.2, 0.8)), full.times(d.between(1.2, 5))
		return during(length/6, length, calm, storm)
	}},
	{"overload from a cold start", func(d dice, full Conditions, _ time.Duration) timeline {
		return always(full.times(d.between(1.2, 10)))
	}},
	{"load near capacity", func(d dice, full Conditions, _ time.Duration) timeline {
		return always(full.times(d.between(0.7, 1.2)))
	}},
	{"capacity shrinks and returns", func(d dice, full Conditions, length time.Duration) timeline {
		return d.spell(length, full.times(d.between(0.6, 2)), func(c *Conditions) {
			c.Workers = max(int(float64(c.Workers)*d.between(0.2, 0.6)), 3)
		})
	}},
	{"work slows, no overload", func(d dice, full Conditions, length time.Duration) timeline {
		factor := d.between(2, 8)
		return d.spell(length, full.times(d.between(0.4, 0.8)/factor), func(c *Conditions) { c.Work = scale(c.Work, factor) })
	}},
	{"work changes, under overload", func(d dice, full Conditions, length time.Duration) timeline {
		return d.spell(length, full.times(d.between(1.2, 3)), func(c *Conditions) { c.Work = scale(c.Work, d.between(0.3, 4)) })
	}},
	{"fast and slow requests shift", func(d dice, full Conditions, length time.Duration) timeline {
		mixed := full.times(d.between(0.5, 2))
		mixed.Slow = d.between(0.02, 0.2)
		mixed.Work = scale(full.Work, float64(full.Work)/float64(mixed.meanWork()))
		return d.spell(length, mixed, func(c *Conditions) { c.Slow = d.between(0.05, 0.5) })
	}},
	{"light traffic in bursts", func(d dice, full Conditions, _ time.Duration) timeline {
		period := scale(full.Work, d.between(20, 200))
		lull, burst := full.times(d.between(0.05, 0.3)), full.times(d.between(0.7, 1.5))
		repeated := during(period-period/10, period, lull, burst)
		return func(now time.Duration) Conditions { return repeated(now % period) }
	}},
	{"throughput falls with concurrency", func(d dice, full Conditions, length time.Duration) timeline {
		full.Thrashing = d.between(0.1, 1.5)
		return during(length/6, length, full.times(d.between(0.3, 2)), full.times(d.between(1.3, 3)))
	}},
	{"long streams among requests", func(d dice, full Conditions, _ time.Duration) timeline {
		// Streams last 20 s. This share of them holds up to twice as many permits as there are workers.
		full.Streams = min(d.between(0.2, 2)*full.Work.Seconds()/20, 0.1)
		return always(full.times(d.between(0.6, 3)))
	}},
	{"a spell of quick errors", func(d dice, full Conditions, length time.Duration) timeline {
		return d.spell(length, full.times(d.between(0.7, 3)), func(c *Conditions) { c.Errors = d.between(0.2, 0.9) })
	}},
}

// Generate returns the scenario of this kind that a seed stands for. It has 5 to
// 500 workers, and lasts 1,000 to 3,000 service times of 1 ms to 1 s each.
func (k Kind) Generate(seed uint64) Scenario {
	d := dice{rand.New(rand.NewPCG(seed, uint64(len(k.Name))))} //nolint:gosec // a seed has to give the same scenario again
	workers, work := int(d.between(5, 500)), scale(time.Millisecond, d.between(1, 1000))
	full := Conditions{Workers: workers, Work: work, Rate: float64(workers) / work.Seconds()}
	length := scale(work, d.between(1000, 3000))
	times := distributions[d.IntN(len(distributions))]
	at := k.shape(d, full, length)
	name := fmt.Sprintf("%s (seed %d: %d workers, %s times of %v)", k.Name, seed, workers, times.name, work.Round(time.Millisecond))
	return Scenario{name, length, times.draw, at}
}

var distributions = []struct {
	name string
	draw func(*rand.Rand) float64
}{
	{"exponential", exponential},
	{"log-normal", logNormal},
	{"long-tailed", func(random *rand.Rand) float64 { return math.Exp(random.NormFloat64() - 0.5) }},
	{"even", func(random *rand.Rand) float64 { return 0.8 + 0.4*random.Float64() }},
}

type dice struct{ *rand.Rand }

// between draws a number whose logarithm is uniform, so that each order of size is as likely as the next.
func (d dice) between(least, most float64) float64 { return least * math.Pow(most/least, d.Float64()) }

// spell changes the conditions for about the middle third of a scenario.
func (d dice) spell(length time.Duration, usual Conditions, change func(*Conditions)) timeline {
	changed := usual
	change(&changed)
	return during(scale(length, d.between(0.25, 0.4)), scale(length, d.between(0.6, 0.75)), usual, changed)
}

func always(c Conditions) timeline { return func(time.Duration) Conditions { return c } }

func during(from, until time.Duration, usual, changed Conditions) timeline {
	return func(now time.Duration) Conditions {
		if now >= from && now < until {
			return changed
		}
		return usual
	}
}

// times multiplies the load.
func (c Conditions) times(factor float64) Conditions {
	c.Rate *= factor
	return c
}
