package redisstore

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// testdata/99f6799 has the script of the release of that commit, keys that it stored,
// and the stats that it gave for them.

func released(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/99f6799/" + file)
	must(t, err)
	return string(text)
}

func TestKeysOfTheReleaseOpenWhole(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.clock.Advance(20 * time.Minute)
	for line := range strings.Lines(released(t, "keys.txt")) {
		fields := strings.Fields(line)
		value, err := hex.DecodeString(fields[1])
		must(t, err)
		f.Do("set", fields[0], value, "ex", 3600)
	}
	ban := []time.Duration{2 * time.Hour, 8 * time.Hour}
	policies := []core.Policy{
		{Name: "fixed", Algorithm: core.FixedWindow{Limit: 10, Window: time.Hour}, Ban: ban},
		{Name: "month", Algorithm: core.FixedWindow{Limit: 10, Calendar: core.Month}, Ban: ban},
		{Name: "sliding", Algorithm: core.SlidingWindow{Limit: 10, Window: time.Hour}, Ban: ban},
		{Name: "bucket", Algorithm: core.TokenBucket{Limit: 10, Refill: 1, Period: time.Hour}, Ban: ban},
	}
	engine, err := core.New(core.Config{Policies: policies},
		core.WithStore(patient(f.Client(), "test")), core.WithClock(f.clock), core.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	defer engine.Close()
	for range 2 { // the first look rewrites each record
		for line := range strings.Lines(released(t, "stats.txt")) {
			fields := strings.Fields(line)
			limiter, err := engine.Limiter(fields[0])
			must(t, err)
			stats, err := limiter.Stats(t.Context(), fields[1])
			must(t, err)
			got := fmt.Sprintln(fields[0], fields[1], stats.Used, stats.ResetAt.Format(time.RFC3339), stats.BannedUntil.Format(time.RFC3339))
			expect(t, "stats", got, line)
		}
	}
}

// oldInstance calls the released script as that release did, under a manual clock.
type oldInstance struct {
	t      *testing.T
	client *redis.Client
	script *redis.Script
	names  *Store
}

func (o *oldInstance) do(op *store.Op, now time.Time) {
	var st step
	st.prepare(op, now)
	rule := op.Rule
	order := appendNumbers([]byte{byte(rule.Kind), byte(op.Verb)},
		op.Limit, op.Cost, max(rule.Window/micro, 0), rule.Segments, rule.Refill, rule.SlowestRefill)
	hasCalendar := byte(0)
	if rule.Calendar != nil {
		hasCalendar = 1
	}
	order = appendNumbers(append(order, 0, 0, 0, 1, hasCalendar), st.at, op.Actual-op.Cost, 0)
	if rule.Calendar != nil {
		start, end := rule.Calendar.Bounds(now.UnixNano())
		order = appendNumbers(order, 0, start/micro, end/micro, 0)
	}
	entries := append(appendNumbers(nil, 0, math.MaxInt64), 1, 0, 1, 0, 1, 0, 1, 0, 0, 0)
	entries = appendNumbers(entries, op.Receipt.At/micro, op.Receipt.Used, op.Receipt.Resets)
	if op.Verb <= store.Check {
		entries = entries[:len(entries)-3*8]
	}
	reply, err := o.script.Run(o.t.Context(), o.client, []string{keyName(o.names, rule.Budget, string(op.Key))}, order, entries).Text()
	must(o.t, err)
	st.read(&answer{reply: []byte(reply), offsets: []int{8}})
	if st.deciding() {
		st.describe()
	}
}

// TestBothReleasesCountTogether plays each operation on a key that only this release
// uses, and on one where the two releases take turns at random.
func TestBothReleasesCountTogether(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	old := &oldInstance{t, client, redis.NewScript(released(t, "batch.lua")), s}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		rule := &store.Rule{
			Budget: fmt.Sprint(seed), Kind: pick(random, store.FixedWindow, store.FixedWindow, store.SlidingWindow, store.TokenBucket),
			Window: int64(time.Hour), Segments: 6, Refill: 10, SlowestRefill: 10,
		}
		if rule.Kind == store.FixedWindow && seed%2 == 0 {
			rule.Calendar = calendar.New(calendar.Hour, time.UTC)
		}
		now := start
		var open [][2]*store.Op
		for i := range 150 {
			now = now.Add(time.Duration(1+random.IntN(300)) * time.Second)
			ops := [2]*store.Op{take(rule, "alone", 12), take(rule, "shared", 12)}
			if n := random.IntN(20); n < 5 && len(open) > 0 {
				actual := random.Int64N(6)
				ops, open = [2]*store.Op{then(open[0][0], store.Settle, actual), then(open[0][1], store.Settle, actual)}, open[1:]
			} else if n == 5 {
				ops[0].Verb, ops[1].Verb = store.Reset, store.Reset
			}
			must(t, s.Do(t.Context(), ops[:1], now))
			if random.IntN(2) == 0 {
				old.do(ops[1], now)
			} else {
				must(t, s.Do(t.Context(), ops[1:], now))
			}
			if ops[0].Verb == store.Take {
				expect(t, fmt.Sprintf("seed %d, step %d", seed, i), ops[1].Result, ops[0].Result)
			}
			if ops[0].Verb == store.Take && ops[0].Fits && random.IntN(3) == 0 {
				open = append(open, ops)
			}
		}
	}
}
