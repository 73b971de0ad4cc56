package redisstore_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestLongerCalendarEndsWithItsOwnPeriod(t *testing.T) {
	quota := func(limit int64, calendar core.Calendar) core.Config {
		return core.Config{Policies: []core.Policy{{Name: "quota", Algorithm: core.FixedWindow{Limit: limit, Calendar: calendar}}}}
	}
	shared := redisstore.New(redistest.Start(t).Client(), "calendar", redisstore.WithTimeout(20*time.Second))
	for name, venue := range map[string]core.Option{"memory": core.InMemory(), "redis": core.WithStore(shared)} {
		t.Run(name, func(t *testing.T) {
			clock := core.NewManualClock(time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC))
			engine, err := core.New(quota(10, core.Day), venue, core.WithClock(clock), core.WithLogger(slog.New(slog.DiscardHandler)))
			if err != nil {
				t.Fatal(err)
			}
			defer engine.Close()
			limiter, _ := engine.Limiter("quota")
			limiter.Try(t.Context(), "key", 1)
			if err := engine.Reload(quota(100, core.Month)); err != nil {
				t.Fatal(err)
			}
			limiter.Try(t.Context(), "key", 99)
			const untilFebruary = (11*24 + 12) * time.Hour
			if wait := limiter.Try(t.Context(), "key", 1).RetryAfter(); wait != untilFebruary {
				t.Errorf("got a wait of %v, want %v", wait, untilFebruary)
			}
			clock.Advance(untilFebruary)
			if err := limiter.Try(t.Context(), "key", 100).Err(); err != nil {
				t.Errorf("in February: %v", err)
			}
		})
	}
}
