package core_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// trace is one .NET limiter's settings, and what it did for one key.
type trace struct {
	ID, Algorithm string
	Limit, Refill int64
	Segments      int
	QueueLimit    int64           `json:"queue_limit"`
	QueueOrder    core.QueueOrder `json:"queue_order"`
	Steps         []traceStep
}

// traceStep is a try or wait for N permits, a release or cancel of an earlier
// ID, or a tick; then the waiters that it decided, and the state that it left.
type traceStep struct {
	Op, Outcome       string
	ID                int
	N                 int64
	Granted, Rejected []int
	Available, Queued int64
}

// tick is one window, segment or period. Every refill in the traces divides it.
const tick = 27720 * time.Millisecond

func TestDotNetTraces(t *testing.T) {
	file := must(os.Open("testdata/dotnet-traces.jsonl.gz"))
	defer file.Close()
	var traces []trace
	for decoder := json.NewDecoder(must(gzip.NewReader(file))); decoder.More(); {
		traces = append(traces, trace{})
		if err := decoder.Decode(&traces[len(traces)-1]); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "traces", len(traces), 240)
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		for _, tr := range traces {
			t.Run(tr.ID, func(t *testing.T) { tr.replay(t, fresh()) })
		}
	})
}

func (tr trace) replay(t *testing.T, store core.Option) {
	r := newRig(t, everywhere(core.Policy{
		Algorithm: map[string]core.Algorithm{
			"fixed_window":   core.FixedWindow{Limit: tr.Limit, Window: tick},
			"sliding_window": core.SlidingWindow{Limit: tr.Limit, Window: tick * time.Duration(tr.Segments), Segments: tr.Segments},
			"token_bucket":   core.TokenBucket{Limit: tr.Limit, Refill: tr.Refill, Period: tick},
			"concurrency":    core.Concurrency{Limit: tr.Limit},
		}[tr.Algorithm],
		Key:   core.IP(),
		Queue: core.Queue{Limit: tr.QueueLimit, Order: tr.QueueOrder, Timeout: 24 * time.Hour},
	}), store)
	limiter := r.limiter()
	leases, waits := map[int]*core.Lease{}, map[int]*waiting{}
	decided := func(at string, id int, granted bool) {
		err := waits[id].result(t)
		equal(t, fmt.Sprintf("%s: waiter %d granted (%v)", at, id, err), err == nil, granted)
		equal(t, fmt.Sprintf("%s: waiter %d refused (%v)", at, id, err), errors.As(err, new(*core.RefusedError)), !granted)
		leases[id] = waits[id].lease
		delete(waits, id)
	}
	for i, step := range tr.Steps {
		at := fmt.Sprintf("step %d, %+v", i, step)
		switch step.Op {
		case "try":
			leases[step.ID] = limiter.Try(ctx, "key", step.N)
			equal(t, at, leases[step.ID].Allowed(), step.Outcome == "granted")
		case "wait":
			waits[step.ID] = startWait(limiter, "key", step.N)
			if step.Outcome != "queued" {
				decided(at, step.ID, step.Outcome == "granted")
			}
		case "release":
			leases[step.ID].Release()
		case "cancel":
			waits[step.ID].cancel()
			equal(t, at, waits[step.ID].result(t), context.Canceled)
			delete(waits, step.ID)
		case "tick":
			r.clock.Advance(tick)
		}
		stats := must(limiter.Stats(ctx, "key"))
		equal(t, at+": available", stats.Available, step.Available)
		equal(t, at+": queued", stats.Queued, step.Queued)
		for _, id := range step.Granted {
			decided(at, id, true)
		}
		for _, id := range step.Rejected {
			decided(at, id, false)
		}
	}
	r.Close()
	for id := range waits {
		decided("after Close", id, false)
	}
	for _, lease := range leases {
		lease.Release()
	}
	equal(t, "permits out at the end", r.metrics("p").PermitsOut, 0)
}
