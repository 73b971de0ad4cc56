package outagetest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestPageListsMeasuresAgainAfterAFlush(t *testing.T) {
	onEachClock(t, func(t *testing.T, f *fleet) {
		file := policy("quota", 2, monthly, "key = user", `ban = ["1h"]`)
		in := f.start(f.URL(), file)
		in.ask("block", `{"policy": "quota", "values": {"user": "ann"}, "seconds": 3600, "note": "ticket 1"}`)
		in.ask("override", `{"policy": "quota", "values": {"user": "bob"}, "seconds": 3600, "limit": 9, "note": "ticket 2"}`)
		in.admit("eve", 3)
		listsAll := func(page *instance) func() bool {
			return func() bool {
				listed := page.ask("in_force", "")
				return strings.Contains(listed, "ticket 1") && strings.Contains(listed, "ticket 2") && strings.Contains(listed, `"kind":"ban"`)
			}
		}
		for range 2 {
			redistest.Eventually(t, "another instance lists them", listsAll(f.start(f.URL(), file)))
			f.Do("flushall")
		}
		redistest.Eventually(t, "a new instance lists them", listsAll(f.start(f.URL(), file)))
	})
}

func TestFlushIsNoticedUnderTrafficOfNewCallers(t *testing.T) {
	t.Parallel()
	f := manualFleet(t)
	file := policy("quota", 10, monthly, "key = user")
	busy, other := f.start(f.URL(), file), f.start(f.URL(), file)
	busy.admit("ann", 10)
	expect(t, "use", busy.used("quota", "ann"), 10)
	f.Do("flushall")
	callers := 0
	redistest.Eventually(t, "the count is back", func() bool {
		callers++
		busy.admit(fmt.Sprint(callers), 1)
		return other.used("quota", "ann") == 10
	})
}

func TestBillsThroughAFlush(t *testing.T) {
	onEachClock(t, func(t *testing.T, f *fleet) {
		var thresholds, overage atomic.Int64
		listeners := []core.Option{
			core.OnThreshold(func(core.Threshold) { thresholds.Add(1) }),
			core.OnUsage(func(u core.Usage) { overage.Add(u.Overage) }),
		}
		file := policy("quota", 100, monthly, "key = user", `anchor = claim("since")`, "overage = 20", "notify = [50, 100]")
		in := f.start(f.URL(), file, listeners...)
		in.admit("ann", 110)
		expect(t, "use", in.used("quota", "ann"), 110)
		redistest.Eventually(t, "both thresholds fire", func() bool { return thresholds.Load() >= 2 })
		f.Do("flushall")
		expect(t, "admitted", in.admit("ann", 50), 10)
		other := f.start(f.URL(), file)
		expect(t, "use elsewhere", in.used("quota", "ann")+other.used("quota", "ann"), 240)
		stats, err := other.budget("quota", "ann").Stats()
		must(t, err)
		expect(t, "the day on which the period ends", stats.ResetAt.UTC().Round(time.Minute).Day(), 11)
		expect(t, "thresholds", thresholds.Load(), 2)
		expect(t, "overage", overage.Load(), 20)
	})
}
