package core_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/penstock-go/penstock/core"
)

// A job is charged to the same budget as its owner's requests.
func ExampleEngine_Acquire() {
	clock := core.NewManualClock(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	engine, err := core.New(core.Config{Policies: []core.Policy{{
		Name:      "reports",
		Algorithm: core.FixedWindow{Limit: 2, Window: time.Hour},
		Key:       core.User(),
	}}}, core.WithClock(clock))
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	for range 3 {
		lease, err := engine.Acquire(context.Background(), core.Caller{User: "ann"}, 1, "reports")
		if refused, ok := errors.AsType[*core.RefusedError](err); ok {
			fmt.Println("try again in", refused.RetryAfter)
			continue
		}
		fmt.Println("report made,", lease.Remaining(), "left")
		lease.Release()
	}
	// Output:
	// report made, 1 left
	// report made, 0 left
	// try again in 1h0m0s
}

// Support staff shut a caller out, and let them in again.
func ExampleBudget_Block() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "api", Algorithm: core.FixedWindow{Limit: 100, Window: time.Minute}}},
		Global:   []string{"api"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	budget, _ := engine.Budget("api", core.Caller{IP: "203.0.113.9"})
	_ = budget.Block(time.Hour) // only a store can fail
	stats, _ := budget.Stats()
	fmt.Println("blocked:", stats.Available)

	_ = budget.Unban()
	stats, _ = budget.Stats()
	fmt.Println("lifted:", stats.Available)
	// Output:
	// blocked: 0
	// lifted: 100
}
