package core_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/penstock-go/penstock/core"
)

// paidAPI has 100 calls a month for each user, from their own billing day, and 50 more as overage.
func paidAPI(opts ...core.Option) *core.Engine {
	clock := core.NewManualClock(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{
			Name:      "monthly",
			Algorithm: core.FixedWindow{Limit: 100, Calendar: core.Month},
			Anchor:    core.Claim("billing_start"),
			Overage:   core.Int(50),
			Notify:    []int{80},
		}},
		Global: []string{"monthly"},
	}, append(opts, core.InMemory(), core.WithClock(clock))...)
	if err != nil {
		log.Fatal(err)
	}
	return engine
}

func ExampleOnUsage() {
	engine := paidAPI(
		core.OnUsage(func(u core.Usage) { fmt.Println(u.Key[0].Text, "used", u.Cost, "with an overage of", u.Overage) }),
		core.OnThreshold(func(t core.Threshold) { fmt.Printf("%s is past %d%%\n", t.Key[0].Text, t.Percent) }),
	)
	defer engine.Close()

	for range 3 {
		if _, err := engine.Acquire(context.Background(), core.Caller{User: "ann"}, 45, "monthly"); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// ann used 45 with an overage of 0
	// ann used 45 with an overage of 0
	// ann is past 80%
	// ann used 45 with an overage of 35
}

func ExampleEngine_Budgets() {
	engine := paidAPI()
	defer engine.Close()
	ann := core.Caller{User: "ann", Claims: map[string]any{"billing_start": "2026-06-15"}}
	if _, err := engine.Acquire(context.Background(), ann, 120, "monthly"); err != nil {
		fmt.Println(err)
	}

	budgets, err := engine.Budgets(ann)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(budgets)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// [{"policy":"monthly","limit":100,"used":120,"available":0,"overage":20,"reset_at":"2027-01-15T00:00:00Z"}]
}

func ExampleBudget_Override() {
	engine := paidAPI()
	defer engine.Close()

	budget, err := engine.Budget("monthly", core.Caller{User: "ann"})
	if err != nil {
		fmt.Println(err)
		return
	}
	if err := budget.Override(500, time.Date(2027, 1, 8, 0, 0, 0, 0, time.UTC)); err != nil {
		fmt.Println(err)
	}
	stats, err := budget.Stats()
	fmt.Println(stats.Limit, stats.OverrideUntil.Format(time.DateOnly), err)
	// Output: 500 2027-01-08 <nil>
}
