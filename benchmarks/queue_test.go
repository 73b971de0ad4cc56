package benchmarks

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// bareRequest lets one goroutine keep many requests waiting, which no adapter would.
type bareRequest struct{ core.Request }

func (bareRequest) Method() string { return "GET" }

func (bareRequest) Header(string) []string { return nil }

func (bareRequest) Peer() (netip.Addr, string) { return netip.Addr{}, "203.0.113.9:54321" }

// BenchmarkQueue times a turn of a full queue: a request is refused, the first
// waiter is granted, and another takes the last place.
func BenchmarkQueue(b *testing.B) {
	for _, algorithm := range []struct{ name, hcl string }{
		{"concurrency", "algorithm = \"concurrency\"\nlimit = 1\nkey = ip"},
		{"token_bucket", "algorithm = \"token_bucket\"\nlimit = 1\nrefill = 1\nperiod = \"1ms\""},
	} {
		for _, waiters := range []int{1, 10_000} {
			b.Run(fmt.Sprintf("%s/%d_waiters/penstock", algorithm.name, waiters), func(b *testing.B) {
				clock := core.NewManualClock(time.Now())
				file := "global = [policy.p]\n" + policy("p", algorithm.hcl, fmt.Sprintf("queue { limit = %d }", waiters))
				timeQueue(b, must(driver.NewMount(loadEngine(b, file, core.WithClock(clock)), driver.MountConfig{})), clock, waiters)
			})
		}
	}
}

func timeQueue(b *testing.B, mount *driver.Mount, clock *core.ManualClock, waiters int) {
	send := func(x *driver.Exchange, want driver.Outcome) {
		x.Reset()
		if mount.Decide(x, bareRequest{}) != want {
			b.Fatal("unexpected outcome")
		}
	}
	var extra driver.Exchange
	send(&extra, driver.Admitted)
	running, line := extra.Hold(), make([]driver.Exchange, waiters)
	for i := range line {
		send(&line[i], driver.Queued)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		send(&extra, driver.Refused)
		if running != nil {
			running.Finish(200)
		} else {
			clock.Advance(time.Millisecond)
		}
		first := &line[i%waiters]
		if first.Wait(background) != driver.Admitted {
			b.Fatal("the first waiter was not granted")
		}
		running = first.Hold()
		send(first, driver.Queued)
	}
}
