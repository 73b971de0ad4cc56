package core_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/penstock-go/penstock/core"
)

func ExampleNew() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{
			Name:      "api",
			Algorithm: core.TokenBucket{Limit: 50, Refill: 10, Period: 10 * time.Second},
			Tiers: []core.Tier{{
				Name:   "premium",
				When:   core.Equal(core.Claim("plan"), core.Text("premium")),
				Limit:  core.Int(600),
				Refill: 100,
			}},
		}},
		Routes: []core.Route{{Pattern: "/api/*", Policies: []string{"api"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	budget, _ := engine.Budget("api", core.Caller{User: "ann", Claims: map[string]any{"plan": "premium"}})
	stats, _ := budget.Stats()
	fmt.Println(stats.Tier, stats.Available)
	// Output: premium 600
}

func ExampleLimiter_Try() {
	clock := core.NewManualClock(time.Now())
	limiter, err := core.NewLimiter(core.Policy{Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}}, core.WithClock(clock))
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()

	for range 4 {
		lease := limiter.Try(context.Background(), "tenant-7", 1)
		fmt.Println(lease.Allowed(), lease.Remaining(), lease.RetryAfter())
		clock.Advance(20 * time.Second)
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 20s
	// true 1 0s
}

func ExampleLimiter_Wait() {
	limiter, err := core.NewLimiter(core.Policy{Algorithm: core.Concurrency{Limit: 4}, Queue: core.Queue{Limit: 100}})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()

	lease, err := limiter.Wait(context.Background(), "exports", 1)
	if err != nil {
		fmt.Println(err) // refused, or the context ended
		return
	}
	defer lease.Release()
	fmt.Println("running, with room for", lease.Remaining())
	// Output: running, with room for 3
}

func ExampleLease_Settle() {
	limiter, err := core.NewLimiter(core.Policy{Algorithm: core.FixedWindow{Limit: 10_000, Window: time.Hour}})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	ctx := context.Background()

	lease := limiter.Try(ctx, "tenant-7", 4000) // reserve the most that it could take
	if err := lease.Settle(750); err != nil {   // and then say what it took
		fmt.Println(err)
	}
	stats, _ := limiter.Stats(ctx, "tenant-7")
	fmt.Println(stats.Available)
	// Output: 9250
}
