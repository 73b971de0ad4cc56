package adaptive_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/core/internal/adaptive"
	"github.com/penstock-go/penstock/internal/overload"
)

// limiter is a rule with its state. It checks the bounds of the limit at every request.
type limiter struct {
	t     *testing.T
	rule  adaptive.Rule
	state adaptive.State
	out   int64
}

// instant keeps clear of 0, which no real clock shows.
func instant(now time.Duration) int64 { return int64(time.Hour + now) }

func (l *limiter) Acquire(now time.Duration) func(time.Duration) { return l.acquire(now, false) }

func (l *limiter) acquire(now time.Duration, fails bool) func(time.Duration) {
	limit := l.rule.Limit(&l.state)
	if limit < l.rule.Min || limit > l.rule.Max {
		l.t.Fatalf("at %v the limit is %d, under %+v", now, limit, l.rule)
	}
	if l.out >= limit {
		l.rule.TurnAway(&l.state, instant(now))
		return nil
	}
	l.out++
	ticket := l.rule.Grant(&l.state, 1, instant(now))
	return func(now time.Duration) {
		l.out--
		l.rule.Release(&l.state, ticket, 1, instant(now), fails)
	}
}

func TestNoScenarioLosesATenth(t *testing.T) {
	for _, s := range overload.Scenarios {
		t.Run(s.Name, func(t *testing.T) {
			var inTime, possible int
			for seed := range uint64(2) {
				inTime += s.InTime(seed, &limiter{t: t, rule: adaptive.Rule{Min: 1, Max: 2000}})
				possible += s.Possible(seed)
			}
			if loss := overload.Loss(inTime, possible); loss > 10 {
				t.Errorf("lost %.1f%%", loss)
			}
		})
	}
}

func TestNoKindOfGeneratedScenarioLosesATenth(t *testing.T) {
	const scenarios, mostWorkers = 6, 60 // larger services lose less, and take longer to simulate
	for _, kind := range overload.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			var losses float64
			for seed, played := uint64(0), 0; played < scenarios; seed++ {
				s := kind.Generate(seed)
				if s.At(0).Workers > mostWorkers {
					continue
				}
				inTime := s.InTime(seed, &limiter{t: t, rule: adaptive.Rule{Min: 1, Max: 2000}})
				losses += overload.Loss(inTime, s.Possible(seed))
				played++
			}
			if mean := losses / scenarios; mean > 10 {
				t.Errorf("lost %.1f%%", mean)
			}
		})
	}
}

// The service all but stops answering, and would take minutes to fill one window.
func TestASmallServiceThatThrashesIsRelievedAtOnce(t *testing.T) {
	s := overload.Steady("", 7, 0.5)
	calm, flood := s.At(0), s.At(0)
	flood.Rate, flood.Thrashing = 4.5*calm.Rate, 1.3
	s.At = func(now time.Duration) overload.Conditions {
		if now < s.Length/6 {
			return calm
		}
		return flood
	}
	for seed := range uint64(10) {
		inTime := s.InTime(seed, &limiter{t: t, rule: adaptive.Rule{Min: 1, Max: 2000}})
		if loss := overload.Loss(inTime, s.Possible(seed)); loss > 40 {
			t.Errorf("seed %d: lost %.1f%%", seed, loss)
		}
	}
}

func TestTheLimitKeepsWithinItsBounds(t *testing.T) {
	for _, c := range []struct {
		rule adaptive.Rule
		most int64
	}{{adaptive.Rule{Min: 60, Max: 1000}, 90}, {adaptive.Rule{Min: 1, Max: 4}, 4}} {
		l := &limiter{t: t, rule: c.rule}
		overload.Steady("", 10, 3).InTime(1, l)
		if got := l.rule.Limit(&l.state); got < c.rule.Min || got > c.most {
			t.Errorf("%+v ends at %d, want at most %d", c.rule, got, c.most)
		}
	}
}

func TestQuickErrorsLeaveTheLimitAlone(t *testing.T) {
	l, s := &limiter{t: t, rule: adaptive.Rule{Min: 1, Max: 2000}}, overload.Steady("", 10, 3)
	s.InTime(1, l)
	l.out = 0
	before := l.rule.Limit(&l.state)
	for now := s.Length; now < 2*s.Length; now += time.Millisecond {
		l.acquire(now, true)(now + time.Millisecond)
	}
	if after := l.rule.Limit(&l.state); after != before {
		t.Errorf("the limit went from %d to %d", before, after)
	}
}

func TestStreamsThatTakeEveryPermitShutNobodyOutForLong(t *testing.T) {
	l, s := &limiter{t: t, rule: adaptive.Rule{Min: 1, Max: 2000}}, overload.Steady("", 10, 3)
	s.InTime(1, l)
	now := s.Length
	for l.Acquire(now) != nil {
		now += time.Microsecond
	}
	refused := 0
	for ; now < s.Length+time.Minute; now += 200 * time.Millisecond {
		if release := l.Acquire(now); release != nil {
			release(now + 100*time.Millisecond)
		} else {
			refused++
		}
	}
	if refused > 10 {
		t.Errorf("%d of 300 requests were refused", refused)
	}
}
