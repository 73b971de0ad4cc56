package core_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

// ledger keeps the events of any number of engines.
type ledger struct {
	mu            sync.Mutex
	lines         []string
	cost, overage int64
	thresholds    []core.Threshold
}

func (l *ledger) options(more ...core.Option) []core.Option {
	return append(more, core.OnUsage(l.addUsage), core.OnThreshold(l.addThreshold))
}

func (l *ledger) addUsage(u core.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cost, l.overage = l.cost+u.Cost, l.overage+u.Overage
	line := fmt.Sprint(u.Cost, "/", u.Overage)
	if u.Correction {
		line += "*"
	}
	l.lines = append(l.lines, line)
}

func (l *ledger) addThreshold(t core.Threshold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.thresholds = append(l.thresholds, t)
	l.lines = append(l.lines, fmt.Sprint(t.Percent, "%"))
}

// drain spells the events since the last call, a usage as cost/overage.
func (l *ledger) drain() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := strings.Join(l.lines, " ")
	l.lines = nil
	return text
}

func (l *ledger) percents() (percents []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.thresholds {
		percents = append(percents, t.Percent)
	}
	return percents
}

func billed(limit, overage int64, notify ...int) core.Policy {
	policy := quotaOf(limit)
	policy.Overage, policy.Notify = core.Int(overage), notify
	return policy
}

func (c *call) settleAt(cost int64) {
	must(0, c.Admission().Settle("p", cost))
	c.finish(200)
}

func TestEventsOfAPlainPolicy(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		var events ledger
		policy := billed(5, 3, 100, 80, 150)
		policy.Cost = core.Int(2)
		r, ann := newRig(t, everywhere(policy), events.options(fresh())...), request{user: "ann"}
		for range 2 {
			r.expect(ann, 200, 200, 200, 200, 429, 429)
			equal(t, "events", events.drain(), "2/0 2/0 80% 2/1 100% 2/2 150%")
			must(0, r.annBudget().Reset())
			r.expect(ann, 200, 200, 200)
			equal(t, "after a reset", events.drain(), "2/0 2/0 2/1")
			r.clock.Advance(31 * oneDay)
		}
		want := core.Threshold{Policy: "p", Key: []core.KeyPart{{Source: "user", Text: "ann"}}, Percent: 80, Limit: 5, Used: 4, At: start}
		want.PeriodEnd = start.AddDate(0, 1, 0)
		equal(t, "the first threshold", fmt.Sprint(events.thresholds[0]), fmt.Sprint(want))
	})
}

func TestAThresholdFiresOnceInEachWindowOfAnyKind(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for _, algorithm := range []core.Algorithm{
			perMinute(2), core.SlidingWindow{Limit: 2, Window: time.Minute}, core.TokenBucket{Limit: 2, Refill: 2, Period: time.Minute},
		} {
			var events ledger
			r := newRig(t, everywhere(core.Policy{Algorithm: algorithm, Notify: []int{50}}), fresh(), core.OnThreshold(events.addThreshold))
			for range 3 {
				r.expect(request{}, 200, 200, 429)
				r.expect(request{user: "bob"}, 200)
				equal(t, fmt.Sprintf("%T", algorithm), events.drain(), "50% 50%")
				r.clock.Advance(time.Minute)
			}
		}
	})
}

func TestAThresholdFollowsALimitThatChanges(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		var events ledger
		policy := billed(0, 0, 100)
		policy.LimitFrom = claimed("quota", 10)
		r := newRig(t, everywhere(policy), fresh(), core.OnThreshold(events.addThreshold))
		r.expect(request{user: "ann"}, 200, 200, 200)
		r.expect(annWith("quota", 2), 429, 429)
		equal(t, "after a downgrade", events.drain(), "100%")
		r.reload(everywhere(policy))
		r.expect(annWith("quota", 4), 200, 429)
		equal(t, "after an upgrade in the same period", events.drain(), "")
	})
}

func TestUsageWaitsForTheSettlement(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		var events ledger
		policy := billed(100, 100, 80)
		policy.Estimate, policy.CountStatus = core.Int(90), []string{"2xx"}
		r, ann := newRig(t, everywhere(policy), events.options(fresh())...), request{user: "ann"}

		first, second := r.expect(ann, 200), r.expect(ann, 200)
		equal(t, "while reserved", events.drain(), "")
		second.settleAt(30)
		equal(t, "another's reservation is neither overage nor a threshold", events.drain(), "30/0")
		first.finish(500)
		equal(t, "a response that does not count", events.drain(), "")

		late := r.expect(ann, 200)
		late.finish(200)
		equal(t, "the estimate stands", events.drain(), "90/20 80%")
		must(0, late.Admission().Settle("p", 75))
		equal(t, "settled after the end", events.drain(), "-15/-15*")

		r.expect(ann, 200).settleAt(120)
		equal(t, "past the overage", events.drain(), "120/95")
		r.goTo("2027-02-01T00:00:00Z")
		equal(t, "only that is debt", must(r.annBudget().Stats()).Used, 25)
	})
}

func TestOverageOfARequestThatOutlastsItsPeriod(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		var events ledger
		policy := billed(10, 10)
		policy.Estimate = core.Int(8)
		r, ann := newRig(t, everywhere(policy), events.options(fresh())...), request{user: "ann"}
		r.expect(ann, 200).finish(200)
		last := r.expect(ann, 200)
		r.goTo("2027-02-01T00:00:00Z")
		last.settleAt(5)
		equal(t, "events", events.drain(), "8/0 5/3")
	})
}

func TestOverageAddsUpInAnyOrderOfSettlements(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for seed := range uint64(10) {
			var events ledger
			random, policy := rand.New(rand.NewPCG(seed, 16)), billed(200, 1e6, 50, 100)
			policy.Estimate = core.Int(20)
			r := newRig(t, everywhere(policy), events.options(fresh())...)
			var open []*call
			for len(open) < 40 {
				open = append(open, r.expect(request{user: "ann"}, 200))
			}
			for _, i := range random.Perm(len(open)) {
				open[i].settleAt(random.Int64N(41))
				equal(t, "the overage so far", events.overage, max(events.cost-200, 0))
			}
			stats := must(r.annBudget().Stats())
			equal(t, "cost and overage", [2]int64{events.cost, events.overage}, [2]int64{stats.Used, stats.Overage})
			equal(t, "thresholds", fmt.Sprint(events.percents()), "[50 100]")
		}
	})
}

func TestUsageOfALimiter(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		var events ledger
		estimated := billed(10, 10)
		estimated.Name, estimated.Estimate = "estimated", core.Int(1)
		r := newRig(t, everywhere(billed(10, 10, 100), estimated), events.options(fresh())...)
		lease := r.limiter().Try(ctx, "job", 8)
		must(0, lease.Settle(12))
		equal(t, "without an estimate", events.drain(), "8/0 4/2* 100%")
		equal(t, "the key", fmt.Sprint(events.thresholds[0].Key), "[{ job}]")

		lease = must(r.Limiter("estimated")).Try(ctx, "job", 8)
		must(0, lease.Settle(12))
		equal(t, "with an estimate", events.drain(), "12/2")
	})
}

func TestWhatIsNoUsage(t *testing.T) {
	var events ledger
	cfg := everywhere(
		core.Policy{Algorithm: perMinute(1), Queue: core.Queue{Limit: 1, Timeout: time.Hour}},
		core.Policy{Name: "shadow", Algorithm: perMinute(1), Mode: core.Shadow, Notify: []int{1}},
		core.Policy{Name: "busy", Algorithm: core.Concurrency{Limit: 5}, Key: core.Everyone()},
	)
	cfg.Routes = []core.Route{{Pattern: "/usage", Policies: []string{"p"}, Cost: core.Int(0)}}
	r := newRig(t, cfg, events.options()...)
	r.expect(request{}, 200).finish(200)
	r.expect(request{target: "/usage"}, 200).finish(200)
	r.expect(request{}, 0).leave()
	waiter := r.expect(request{}, 0)
	r.expect(request{}, 429)
	equal(t, "events", events.drain(), "1/0")
	r.clock.Advance(time.Minute)
	waiter.finish(200)
	equal(t, "the waiter's", events.drain(), "1/0")
}

func TestAListenerThatPanicsCostsNoRequest(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1)}), core.OnUsage(func(core.Usage) { panic("no database") }))
	r.expect(request{}, 200, 429)
	equal(t, "logged", r.log.count("no database"), 1)
}

// fleetOn starts engines that share a namespace.
func fleetOn(t *testing.T, proxy *redistest.Proxy, size int, cfg core.Config, timeout time.Duration, opts ...core.Option) (fleet []*rig) {
	for range size {
		shared := redisstore.New(proxy.Client(), "fleet", redisstore.WithTimeout(timeout))
		fleet = append(fleet, newRig(t, cfg, append(opts, core.WithStore(shared))...))
	}
	return fleet
}

func TestAFleetFiresEachThresholdOnce(t *testing.T) {
	var events ledger
	proxy := redistest.Start(t).Proxy()
	proxy.DelayReplies(2 * time.Millisecond)
	var callers sync.WaitGroup
	for _, r := range fleetOn(t, proxy, 3, everywhere(billed(100, 20, 10, 80, 100)), patience, events.options()...) {
		for range 10 {
			callers.Go(func() {
				for range 5 {
					r.send(request{user: "ann"})
				}
			})
		}
	}
	callers.Wait()
	equal(t, "thresholds", len(events.thresholds), 3)
	equal(t, "cost and overage", [2]int64{events.cost, events.overage}, [2]int64{120, 20})
}

func TestThresholdsWaitOutAnOutage(t *testing.T) {
	var events ledger
	proxy := redistest.Start(t).Proxy()
	cfg := everywhere(billed(10, 0, 10, 100))
	cfg.Policies[0].LimitFrom = claimed("quota", 10)
	fleet, ann := fleetOn(t, proxy, 3, cfg, patience, events.options()...), request{user: "ann"}
	for _, r := range fleet {
		r.expect(ann, 200)
	}
	equal(t, "before", events.drain(), "1/0 10% 1/0 1/0")

	proxy.Down()
	for _, r := range fleet {
		for range 4 {
			r.send(annWith("quota", 3))
		}
	}
	equal(t, "during", fmt.Sprint(events.percents()), "[10]")
	proxy.Up()
	redistest.Eventually(t, "the threshold fires without another request", func() bool { return len(events.percents()) > 1 })
	for _, r := range fleet {
		redistest.Eventually(t, "the store answers", func() bool {
			_, err := r.annBudget().Stats()
			return !errors.Is(err, core.ErrStoreUnavailable)
		})
		r.expect(annWith("quota", 3), 429)
	}
	equal(t, "after", fmt.Sprint(events.percents()), "[10 100]")
}

func TestUsageIsReportedThoughNoCounterTookIt(t *testing.T) {
	var events ledger
	proxy, policy := redistest.Start(t).Proxy(), billed(10, 10)
	policy.OnStoreError, policy.Estimate = core.FailAllow, core.Int(5)
	r := fleetOn(t, proxy, 1, everywhere(policy), patience, events.options()...)[0]
	proxy.Down()
	r.expect(request{user: "ann"}, 200).settleAt(12)
	equal(t, "events", events.drain(), "12/0")
}

func (l *ledger) sums() [2]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return [2]int64{l.cost, l.overage}
}

func TestOverageIsPutRightAfterAnOutage(t *testing.T) {
	for name, change := range map[string]func(*core.Policy){
		"a plain cost": func(p *core.Policy) { p.Cost = core.Int(7) },
		"count_status": func(p *core.Policy) { p.Cost, p.CountStatus = core.Int(7), []string{"2xx"} },
		"an estimate":  func(p *core.Policy) { p.Estimate = core.Int(7) },
		"an anchor":    func(p *core.Policy) { p.Estimate, p.Anchor = core.Int(7), core.Text("2026-01-01T06:00:00Z") },
		"a window":     func(p *core.Policy) { p.Estimate, p.Algorithm = core.Int(7), perMinute(100) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var events ledger
			policy := billed(100, 10_000, 50, 100)
			change(&policy)
			proxy, random := redistest.Start(t).Proxy(), rand.New(rand.NewPCG(16, 13))
			fleet := fleetOn(t, proxy, 3, everywhere(policy), patience, events.options()...)
			var open []*call
			begin := func(n int) {
				for i := range n {
					open = append(open, fleet[i%3].expect(request{user: "ann"}, 200))
				}
			}
			end := func(n int) {
				for _, c := range open[:n] {
					if policy.Estimate.IsSet() {
						must(0, c.Admission().Settle("p", random.Int64N(15)))
					}
					c.finish(200 + 300*(random.IntN(5)/4))
				}
				open = open[n:]
			}
			begin(6)
			end(3)
			proxy.Down()
			begin(24)
			end(21)
			proxy.Up()
			end(3)
			for _, r := range fleet {
				redistest.Eventually(t, "the store answers", func() bool {
					_, err := r.annBudget().Stats()
					return err == nil
				})
			}
			begin(3)
			end(6)
			redistest.Eventually(t, "the events add up to the store's count", func() bool {
				stats, err := fleet[0].annBudget().Stats()
				return err == nil && stats.Overage > 0 && events.sums() == [2]int64{stats.Used, stats.Overage}
			})
			redistest.Eventually(t, "both thresholds fire", func() bool { return len(events.percents()) >= 2 })
			equal(t, "thresholds", len(events.percents()), 2)
		})
	}
}
