package redisstore

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestFlushedCountsAreRestored(t *testing.T) {
	t.Parallel()
	for name, algorithm := range slowAlgorithms(100) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEachClock(t, func(t *testing.T, f *fleet) {
				a, b, c := f.start(quota(algorithm)), f.start(quota(algorithm)), f.start(quota(algorithm))
				a.admit("spent", 100)
				a.admit("ann", 20)
				a.drain()
				b.admit("ann", 10)
				reservation := b.Try(t.Context(), "ann", 10)
				b.drain()
				f.Do("flushall")

				var wg sync.WaitGroup
				for range 20 {
					wg.Go(func() {
						if a.admit("spent", 2) > 0 {
							t.Error("a caller who was used up was admitted")
						}
					})
				}
				wg.Wait()
				expect(t, "restored by 20 callers at once", a.used("spent"), 100)

				c.admit("ann", 5)
				c.drain()
				expect(t, "use with what came after the flush", a.used("ann"), 25)
				_ = reservation.Settle(4)
				expect(t, "use with a later sight, less its refund", b.used("ann"), 39)
				expect(t, "use for one who saw nothing before", c.used("ann"), 39)

				a.used("ann")
				f.Do("flushall")
				expect(t, "use after a second flush", fmt.Sprint(c.used("ann"), b.used("ann"), a.used("ann")), "39 39 39")
			})
		})
	}
}

func TestRefundsAndResetsAreNoLoss(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	policy := monthly(10)
	policy.Ban = []time.Duration{time.Hour}
	a, b := f.start(policy), f.start(policy)
	lease := b.Try(t.Context(), "refunded", 10)
	b.drain()
	a.used("refunded")
	_ = lease.Settle(0) // an error says only that it has to wait
	b.drain()
	expect(t, "use after a refund elsewhere", a.used("refunded"), 0)

	for _, key := range []string{"reset", "flushed and reset", "flushed"} {
		a.admit(key, 11)
	}
	a.drain()
	b.reset("reset")
	expect(t, "use after a reset elsewhere", a.used("reset"), 0)
	f.Do("flushall")
	b.reset("flushed and reset")
	stats := a.stats("flushed and reset")
	expect(t, "use and ban after a flush and a reset", fmt.Sprint(stats.Used, stats.BannedUntil.IsZero()), "0 true")
	expect(t, "a flushed ban is back", a.stats("flushed").BannedUntil.IsZero(), false)

	f.Do("flushall")
	f.clock.Advance(31 * 24 * time.Hour)
	expect(t, "use of a period that is over", a.used("flushed"), 0)
}

func TestRestartFromAnOldFile(t *testing.T) {
	t.Parallel()
	for name, algorithm := range slowAlgorithms(100) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			a, b := f.start(quota(algorithm)), f.start(quota(algorithm))
			a.admit("ann", 10)
			a.drain()
			f.Do("save")
			f.clock.Advance(20 * time.Minute)
			a.admit("ann", 20)
			a.drain()
			b.admit("ann", 30)
			b.drain()
			f.Kill()
			b.admit("ann", 5)
			f.Restart()
			b.drain()
			expect(t, "use", fmt.Sprint(a.used("ann"), b.used("ann")), "65 65")
		})
	}
}

func TestFloodThatFillsRedisFreesNobody(t *testing.T) {
	t.Parallel()
	for _, eviction := range []string{"noeviction", "volatile-lru", "allkeys-random"} {
		t.Run(eviction, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "maxmemory 3mb", "maxmemory-policy "+eviction)
			in := f.startOn(f.Client(), monthly(2))
			for i := range 200 {
				in.admit(fmt.Sprint(i), 2)
			}
			in.drain()
			flooder, flood := patient(f.Client(), "test"), make([]*store.Op, 100)
			for i := range 300 {
				for j := range flood {
					flood[j] = take(hourly, fmt.Sprint(i, ":", j), 1)
				}
				_ = try(flooder, flood...) // which fails once Redis is full
			}
			admitted := 0
			for i := range 200 {
				admitted += in.admit(fmt.Sprint(i), 1)
			}
			expect(t, "admitted", admitted, 0)

			expect(t, "admitted of a new caller", in.admit("new", 5), 2)
			f.Do("config", "set", "maxmemory", 0)
			expect(t, "its use once there is room", in.used("new"), 2)
		})
	}
}

// TestServerClockGoingBack moves a record into the future, which is how that looks to the script.
func TestServerClockGoingBack(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for _, kind := range []store.Kind{store.FixedWindow, store.SlidingWindow, store.TokenBucket} {
		rule := &store.Rule{Budget: kind.String(), Kind: kind, Window: int64(time.Minute), Segments: 6, Refill: 1, SlowestRefill: 1}
		must(t, patient(client, "test").Do(t.Context(), []*store.Op{take(rule, "ann", 1)}, time.Now().Add(time.Hour)))
		op := do(t, patient(client, "test"), take(rule, "ann", 1))
		expect(t, kind.String()+" fits", op.Fits, false)
		expect(t, kind.String()+" waits no longer than a window", op.Wait <= rule.Window, true)
	}
}

func TestTwoVersionsOfAFixedWindow(t *testing.T) {
	t.Parallel()
	day, month := core.FixedWindow{Limit: 100, Calendar: core.Day}, core.FixedWindow{Limit: 100, Calendar: core.Month}
	east, west := day, day
	east.Timezone, west.Timezone = time.FixedZone("east", 9*3600), time.FixedZone("west", -8*3600)
	for name, versions := range map[string][2]core.FixedWindow{
		"day and month":     {day, month},
		"month and day":     {month, day},
		"month and an hour": {month, {Limit: 100, Window: time.Hour}},
		"an hour and month": {{Limit: 100, Window: time.Hour}, month},
		"two zones":         {east, west},
		"two other zones":   {west, day},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			old, edited := f.start(quota(versions[0])), f.start(quota(versions[1]))
			admitted := old.admit("ann", 30)
			for range 200 {
				old.drain()
				admitted += edited.admit("ann", 1)
				edited.drain()
				admitted += old.admit("ann", 1)
			}
			expect(t, "admitted", admitted, 100)
			expect(t, "use in each", fmt.Sprint(old.used("ann"), edited.used("ann")), "100 100")
		})
	}
}

func TestEachVersionKeepsItsOwnPeriods(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	day, month := f.start(quota(core.FixedWindow{Limit: 100, Calendar: core.Day})), f.start(monthly(1000))
	month.admit("ann", 300)
	month.drain()
	for today := range int64(3) {
		f.clock.Advance(24 * time.Hour)
		expect(t, "admitted by the day", day.admit("ann", 150), 100)
		day.drain()
		expect(t, "use of the month", month.used("ann"), 400+100*today)
	}
	day.used("ann")
	f.Do("flushall")
	expect(t, "use after a flush", fmt.Sprint(day.used("ann"), f.start(monthly(1000)).used("ann"), month.used("ann")), "100 600 600")
	day.reset("ann")
	expect(t, "use of the month after a reset", month.used("ann"), 0)
}
