package core_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/overload"
)

func adaptivePolicy(ceiling int64) core.Policy {
	return core.Policy{Algorithm: core.Concurrency{Limit: ceiling, Adaptive: &core.Adaptive{}}, Key: core.Everyone()}
}

// mounted puts a rig in front of a simulated service.
type mounted struct{ *rig }

func (m mounted) at(now time.Duration) { m.clock.Advance(start.Add(now).Sub(m.clock.Now())) }

func (m mounted) Acquire(now time.Duration) func(time.Duration) {
	m.at(now)
	c := m.send(request{})
	if c.status() != 200 {
		return nil
	}
	return func(now time.Duration) {
		m.at(now)
		c.finish(200)
	}
}

func TestAnAdaptiveLimitIsFoundAndKeptThroughAReload(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r, s := newRig(t, everywhere(adaptivePolicy(1000)), fresh()), overload.Steady("", 10, 2)
		equal(t, "the limit at first", r.metrics("p").AdaptiveLimit, 1000)
		if loss := overload.Loss(s.InTime(1, mounted{r}), s.Possible(1)); loss > 10 {
			t.Errorf("lost %.1f%% of the answers", loss)
		}
		found := r.metrics("p").AdaptiveLimit
		if found < 7 || found > 25 {
			t.Errorf("the limit for 10 workers is %d", found)
		}
		r.reload(everywhere(adaptivePolicy(500)))
		equal(t, "the budget's limit", must(must(r.Budget("p", core.Caller{})).Stats()).Limit, found)
		r.reload(everywhere(adaptivePolicy(3)))
		equal(t, "the limit under a lower ceiling", r.metrics("p").AdaptiveLimit, 3)
	})
}

func TestAnAdaptiveRefusalIsAboutTheService(t *testing.T) {
	cfg := everywhere(adaptivePolicy(1))
	cfg.Reject.Status = 420
	r := newRig(t, cfg)
	refused := r.expect(request{}, 200, 503)
	equal(t, "reason", refused.Rejection().Reason, core.Overloaded)
	equal(t, "problem type", strings.Contains(string(refused.Body()), "#temporary-reduced-capacity"), true)
	equal(t, "quota header", refused.header("X-RateLimit-Limit"), "")

	r.limiter().Try(ctx, "key", 1)
	refusal, _ := errors.AsType[*core.RefusedError](r.limiter().Try(ctx, "key", 1).Err())
	equal(t, "a Limiter's refusal", *refusal, core.RefusedError{Policy: "p", Reason: core.Overloaded, RetryAfter: time.Second})
}

func TestAnAdaptivePolicyInShadowOnlyReports(t *testing.T) {
	policy := adaptivePolicy(1)
	policy.Mode = core.Shadow
	r := newRig(t, everywhere(policy))
	var reason core.Reason
	r.Observe(core.Observer{Refused: func(d core.Decision) { reason = d.Reason }})
	r.expect(request{}, 200, 200)
	equal(t, "reason", reason, core.Overloaded)
}

func TestShadowModeTellsAnOverloadedServiceFromAWellOne(t *testing.T) {
	policy := adaptivePolicy(100_000)
	policy.Mode = core.Shadow
	for load, want := range map[float64][2]float64{0.5: {0, 0.01}, 2: {0.3, 1}} {
		r, s := newRig(t, everywhere(policy)), overload.Steady("", 10, load)
		var reported float64
		r.Observe(core.Observer{Refused: func(core.Decision) { reported++ }})
		equal(t, "answers in time", s.InTime(1, mounted{r}), s.InTime(1, overload.Unlimited()))
		share := reported / (s.At(0).Rate * s.Length.Seconds())
		t.Logf("load %v: %.3f reported, limit %d", load, share, r.metrics("p").AdaptiveLimit)
		if share < want[0] || share > want[1] {
			t.Errorf("at %v times the capacity, %.2f of the requests were reported", load, share)
		}
	}
}

// TestALimiterFindsItsLimitBehindAFairQueue has a tenant send three times what ten workers can do.
func TestALimiterFindsItsLimitBehindAFairQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work, length = 100 * time.Millisecond, time.Minute
		l := must(core.NewLimiter(core.Policy{Algorithm: adaptivePolicy(1000).Algorithm, Queue: fairQueue}))
		defer l.Close()
		workers, end := make(chan struct{}, 10), time.Now().Add(length)
		var inTime, modestRefused atomic.Int64
		var all sync.WaitGroup
		call := func(tenant string, size float64) {
			lease, err := l.WaitAs(ctx, "key", 1, core.Share{Tenant: tenant})
			if err != nil {
				if tenant != "flood" {
					modestRefused.Add(1)
				}
				return
			}
			defer lease.Release()
			granted := time.Now()
			workers <- struct{}{}
			if time.Since(granted) <= 2*work && time.Now().Before(end) {
				inTime.Add(1)
			}
			time.Sleep(time.Duration(size * float64(work)))
			<-workers
		}
		for tenant, perSecond := range map[string]float64{"flood": 300, "modest": 20} {
			all.Go(func() {
				for random := rand.New(rand.NewPCG(uint64(perSecond), 1)); time.Now().Before(end); {
					size := random.ExpFloat64()
					all.Go(func() { call(tenant, size) })
					time.Sleep(time.Duration(random.ExpFloat64() / perSecond * float64(time.Second)))
				}
			})
		}
		all.Wait()
		near(t, "answers in time", float64(inTime.Load()), float64(cap(workers))*float64(length/work))
		equal(t, "refusals of the modest tenant", modestRefused.Load(), 0)
	})
}

func TestMistakesInQueuesAndAdaptivePolicies(t *testing.T) {
	for want, spoil := range map[string]func(*core.Policy){
		"Minimum above the limit":      func(p *core.Policy) { p.Algorithm = core.Concurrency{Limit: 5, Adaptive: &core.Adaptive{Min: 6}} },
		"Computed ceiling":             func(p *core.Policy) { p.LimitFrom = costFromHeader },
		"Shared adaptive limit":        func(p *core.Policy) { p.Scope = core.Shared },
		"Ban on overload":              func(p *core.Policy) { p.Key, p.Ban = core.IP(), []time.Duration{time.Hour} },
		"Weight without tenants":       func(p *core.Policy) { p.Queue.Weight = core.Int(2) },
		"Out of range":                 func(p *core.Policy) { p.Queue.ShareBy, p.Queue.Weight = core.User(), core.Int(0) },
		"Reserve without count_status": func(p *core.Policy) { p.NoReserve = true },
	} {
		policy := adaptivePolicy(5)
		spoil(&policy)
		if _, err := core.New(everywhere(policy)); err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
