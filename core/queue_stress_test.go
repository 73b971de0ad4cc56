package core_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// This runs on the system's clock, where queues have goroutines of their own and grant in batches.
func TestTenantsWhoComeAndGoNeverExceedTheLimitAndLeaveNothingBehind(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		const limit = 12
		queue := fairQueue
		queue.Limit, queue.Timeout = 40, 20*time.Millisecond
		engine := must(core.New(everywhere(core.Policy{Algorithm: core.Concurrency{Limit: limit}, Key: core.IP(), Queue: queue}), fresh()))
		defer engine.Close()
		l := must(engine.Limiter("p"))
		var out atomic.Int64
		var callers sync.WaitGroup
		for seed := range uint64(40) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				for range 40 {
					patient, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(40_000))*time.Microsecond)
					defer cancel()
					cost := 1 + random.Int64N(3)
					share := core.Share{Tenant: fmt.Sprint(random.IntN(5)), Weight: float64(random.IntN(3)), Priority: random.IntN(2)}
					lease, err := l.WaitAs(patient, "key", cost, share)
					if err != nil {
						continue
					}
					if now := out.Add(cost); now > limit {
						t.Errorf("%d permits are out", now)
					}
					time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
					out.Add(-cost)
					lease.Release()
				}
			})
		}
		callers.Wait()
		left := engine.Metrics().Policies[0]
		equal(t, "waiters", left.Waiters, 0)
		equal(t, "permits out", left.PermitsOut, 0)
	})
}
