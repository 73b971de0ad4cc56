package benchmarks

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// bareRequest lets one goroutine keep many requests waiting, which no adapter would.
type bareRequest struct{ core.Request }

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
				timeQueue(b, must(loadEngine(b, file, core.WithClock(clock)).Mount(core.MountConfig{})), clock, waiters)
			})
		}
	}
}

func timeQueue(b *testing.B, mount *core.Mount, clock *core.ManualClock, waiters int) {
	send := func(x *core.Exchange, want core.Outcome) {
		if x.Reset(); mount.Decide(x, bareRequest{}) != want {
			b.Fatal("unexpected outcome")
		}
	}
	var extra core.Exchange
	send(&extra, core.Admitted)
	running, line := extra.Hold(), make([]core.Exchange, waiters)
	for i := range line {
		send(&line[i], core.Queued)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		send(&extra, core.Refused)
		if running != nil {
			running.Finish(200)
		} else {
			clock.Advance(time.Millisecond)
		}
		first := &line[i%waiters]
		if first.Wait(background) != core.Admitted {
			b.Fatal("the first waiter was not granted")
		}
		running = first.Hold()
		send(first, core.Queued)
	}
}
