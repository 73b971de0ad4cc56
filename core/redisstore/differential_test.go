package redisstore

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

const (
	largestLimit = 1e12
	longestSpan  = int64(400 * 24 * time.Hour)
)

// TestScriptEqualsMemory plays the same random operations on Redis and on the key table.
func TestScriptEqualsMemory(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for seed := range uint64(240) {
		w := newTwins(t, client, seed)
		for range 120 {
			w.tick()
			switch n := w.rand.IntN(20); {
			case n < 10:
				w.decide()
			case n < 12:
				w.burst()
			case n < 17:
				w.settle()
			case n < 18:
				w.administer()
			case n < 19:
				w.checkExpiry()
			case w.unsteady:
				w.reload()
			}
		}
	}
}

type twins struct {
	t       *testing.T
	seed    uint64
	rand    *rand.Rand
	redis   *Store
	now     int64
	budgets []*budget
	open    []pair
	// unsteady twins see reloads and a clock that steps back. They ask Redis
	// every time, while the others go through the refusal cache.
	unsteady bool
	history  []string
}

type budget struct {
	tiers       []*store.Rule
	limits      []int64
	provisional bool
	table       *keytable.Table
	// windows are those that the budget has had.
	windows []int64
}

// pair is one operation, for Redis and for memory.
type pair struct {
	budget *budget
	tier   int
	redis  *store.Op
	memory *keytable.Step
}

type idleHost struct{}

func (idleHost) Waiting(uint64) bool { return false }
func (idleHost) SweepAt(int64)       {}

func newTwins(t *testing.T, client redis.UniversalClient, seed uint64) *twins {
	w := &twins{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 1)), unsteady: seed%2 == 1}
	w.redis = patient(client, fmt.Sprint("twins", seed))
	w.redis.leases.length = time.Hour
	w.now = start.UnixNano() + w.rand.Int64N(longestSpan/micro)*micro
	for i := range 1 + w.rand.IntN(3) {
		b := &budget{}
		rule := store.Rule{Budget: fmt.Sprint("budget", i), Kind: algorithm.Kind(1 + w.rand.IntN(4))}
		b.provisional = rule.Kind != store.Concurrency && w.rand.IntN(3) == 0
		w.number(b, rule)
		b.table = keytable.New(keytable.Settings{Rule: *b.tiers[0], MaxKeys: 100}, idleHost{})
		w.budgets = append(w.budgets, b)
	}
	return w
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// upTo is as likely to be small, or the largest, as anything between.
func (w *twins) upTo(most int64) int64 {
	anySize := int64(math.Pow(float64(most), w.rand.Float64()))
	return max(min(pick(w.rand, 1+w.rand.Int64N(8), anySize, anySize, most-w.rand.Int64N(2)), most), 1)
}

func (w *twins) duration() int64 {
	return pick(w.rand, w.upTo(longestSpan/1e6)*1e6, max(w.upTo(longestSpan/micro)*micro, 1e6))
}

func (w *twins) number(b *budget, rule store.Rule) {
	rule.Window, rule.Segments, rule.Calendar, rule.Anchored, rule.Bans = w.duration(), w.upTo(1000), nil, nil, nil
	if rule.Kind == store.FixedWindow && w.rand.IntN(2) == 0 {
		unit := pick(w.rand, calendar.Minute, calendar.Hour, calendar.Day, calendar.Week, calendar.Month)
		zone, err := time.LoadLocation(pick(w.rand, "UTC", "America/Santiago", "Europe/Berlin", "Asia/Kathmandu"))
		must(w.t, err)
		rule.Calendar, rule.Window = calendar.New(unit, zone), int64(unit.Length())
	}
	for range w.rand.IntN(4) {
		rule.Bans = append(rule.Bans, pick(w.rand, w.duration(), rule.Window, 1e6))
	}
	other := rule
	rule.Refill, other.Refill = w.upTo(largestLimit), w.upTo(largestLimit)
	rule.SlowestRefill = min(rule.Refill, other.Refill)
	other.SlowestRefill = rule.SlowestRefill
	for _, tier := range []*store.Rule{&rule, &other} {
		if rule.Calendar != nil && w.rand.IntN(2) == 0 {
			anchor, _ := rule.Calendar.ParseAnchor(fmt.Sprint(start.Unix() + w.rand.Int64N(1e7)))
			tier.SetAnchor(anchor)
		}
	}
	if rule.Kind == store.TokenBucket && w.rand.IntN(3) == 0 {
		other.Rescaled = w.now + w.rand.Int64N(rule.Window/micro)*micro
	}
	b.tiers, b.limits = []*store.Rule{&rule, &other}, []int64{w.upTo(largestLimit), w.upTo(largestLimit) - 1}
}

func (w *twins) reload() {
	b := pick(w.rand, w.budgets...)
	old, oldLimits := b.tiers, b.limits
	w.number(b, *b.tiers[0])
	if !b.editsAlike(old[0], b.tiers[0]) {
		b.tiers, b.limits = old, oldLimits
	}
	b.table.Configure(keytable.Settings{Rule: *b.tiers[0], MaxKeys: 100})
}

// editsAlike reports whether Redis takes an edit of a window as memory does. Otherwise
// it allows for instances that still run the old version, which memory has none of.
func (b *budget) editsAlike(old, edited *store.Rule) bool {
	b.windows = append(b.windows, old.Window)
	switch old.Kind {
	case store.FixedWindow:
		return old.Calendar == nil && edited.Calendar == nil && !slices.Contains(b.windows, edited.Window)
	case store.SlidingWindow:
		return !slices.ContainsFunc(b.windows, func(earlier int64) bool { return old.Window < earlier && earlier <= edited.Window })
	default:
		return true
	}
}

func (w *twins) tick() {
	window := pick(w.rand, w.budgets...).tiers[0].Window / micro
	jump := pick(w.rand, 0, 0, 0, 1, w.rand.Int64N(window/20+1), w.rand.Int64N(window/3+1), w.rand.Int64N(window/3+1))
	if w.rand.IntN(10) == 0 {
		jump = pick(w.rand, window-1, window, w.upTo(min(5*window, longestSpan/micro)), w.upTo(longestSpan/micro))
	}
	w.now += jump * micro
	if w.unsteady {
		w.redis.memory.budgets.Clear()
		if w.rand.IntN(30) == 0 {
			w.now -= w.rand.Int64N(min(window, 1e7)) * micro
		}
	}
}

func (w *twins) pair(b *budget, tier int, op store.Op) pair {
	op.Rule, op.Limit = b.tiers[tier], b.limits[tier]
	op.MayBan = op.MayBan && len(op.Rule.Bans) > 0
	return pair{b, tier, &op, &keytable.Step{Op: op, Table: b.table, Hash: uint64(op.Key[0]) << 56, Now: w.now}}
}

func (w *twins) key() []byte { return []byte{pick[byte](w.rand, 'a', 'a', 'a', 'b')} }

func (w *twins) ask(b *budget, verb store.Verb) pair {
	tier := pick(w.rand, 0, 0, 0, 1)
	limit := max(b.limits[tier], 1)
	cost := pick(w.rand, 1, w.upTo(limit), w.upTo(limit), limit/3+1, limit)
	if w.rand.IntN(25) == 0 {
		cost = pick(w.rand, limit+1, math.MaxInt64)
	} else if w.rand.IntN(4) == 0 && (verb == store.Check || w.rand.IntN(4) == 0) {
		cost = 0
	}
	return w.pair(b, tier, store.Op{
		Verb: verb, Key: w.key(), Cost: cost, Horizon: store.Horizon(w.rand.IntN(3)), Provisional: b.provisional,
		Shadow: w.rand.IntN(8) == 0, MayBan: w.rand.IntN(3) == 0, WantSnapshot: w.rand.IntN(4) == 0,
	})
}

func (w *twins) decide() {
	verb := pick(w.rand, store.Take, store.Take, store.Take, store.Check)
	var call []pair
	for _, i := range w.rand.Perm(len(w.budgets))[:1+w.rand.IntN(len(w.budgets))] {
		call = append(call, w.ask(w.budgets[i], verb))
	}
	var ops []*store.Op
	for _, p := range call {
		ops = append(ops, p.redis)
	}
	must(w.t, w.redis.Do(context.Background(), ops, time.Unix(0, w.now)))
	w.follow(call)
}

// follow plays in memory a Take or Check that Redis has answered.
func (w *twins) follow(call []pair) {
	var steps []*keytable.Step
	for _, p := range call {
		steps = append(steps, p.memory)
	}
	keytable.TakeAll(steps)
	charged := !slices.ContainsFunc(steps, func(st *keytable.Step) bool { return !st.Fits && !st.Shadow })
	for _, p := range call {
		w.compare(p)
		if charged && p.memory.Fits && p.memory.Verb == store.Take && p.memory.Cost > 0 {
			w.open = append(w.open, p)
		}
	}
}

// burst sends many calls in one batch, with runs of equal ones among them.
func (w *twins) burst() {
	var calls [][]pair
	for range 1 + w.rand.IntN(4) {
		var call []pair
		for _, b := range w.budgets[:1+w.rand.IntN(2)*w.rand.IntN(len(w.budgets))] {
			call = append(call, w.ask(b, store.Take))
		}
		for range w.upTo(6) {
			var again []pair
			for _, p := range call {
				op := *p.redis
				op.MayBan = op.MayBan && op.Rule.Calendar == nil // such a ban may take a second batch
				again = append(again, w.pair(p.budget, p.tier, op))
			}
			calls = append(calls, again)
		}
	}
	b := w.redis.lanes[0].newBatch()
	steps := make([][]step, len(calls))
	for i, call := range calls {
		steps[i] = make([]step, len(call))
		for j, p := range call {
			steps[i][j].prepare(p.redis, time.Unix(0, w.now))
		}
		b.add(steps[i])
	}
	must(w.t, w.redis.lanes[0].sendNow(b))
	for i, call := range calls {
		for j := range call {
			steps[i][j].read(&b.answer)
			steps[i][j].describe()
			w.redis.memory.remember(&steps[i][j], false)
		}
		w.follow(call)
	}
}

func (w *twins) settle() {
	if len(w.open) == 0 {
		return
	}
	i := max(len(w.open)-int(w.upTo(int64(len(w.open)))), 0)
	taken := w.open[i]
	w.open = slices.Delete(w.open, i, i+1)
	op := store.Op{
		Verb: store.Settle, Key: taken.redis.Key, Cost: taken.redis.Cost, Receipt: taken.redis.Receipt,
		Provisional: taken.redis.Provisional, MayBan: w.rand.IntN(2) == 0,
	}
	if taken.redis.Rule.Kind != store.Concurrency {
		debt := op.Cost + w.upTo(4*taken.redis.Limit+1)
		op.Actual = pick(w.rand, 0, op.Cost/2, op.Cost, op.Cost+1, debt, debt)
		if w.rand.IntN(40) == 0 {
			op.Actual = w.upTo(1 << 62)
		}
	}
	p := w.pair(taken.budget, taken.tier, op)
	p.memory.Receipt = taken.memory.Receipt
	w.amend(p)
}

func (w *twins) administer() {
	op := store.Op{Verb: pick(w.rand, store.Reset, store.Unban, store.Unban, store.Block), Key: w.key(), Actual: w.duration()}
	w.amend(w.pair(pick(w.rand, w.budgets...), 0, op))
}

func (w *twins) amend(p pair) {
	must(w.t, w.redis.Do(context.Background(), []*store.Op{p.redis}, time.Unix(0, w.now)))
	p.memory.Do()
	p.memory.Fits = false // no part of an amendment's answer
	w.compare(p)
}

func (w *twins) compare(p pair) {
	op, got, want := p.redis, p.redis.Result, p.memory.Result
	w.history = append(w.history, fmt.Sprintf("at %d: %+v on %+v", w.now, *op, *op.Rule))
	if got.Snapshot != nil && want.Snapshot != nil && op.Limit > 0 {
		ahead := []algorithm.Run{{Cost: op.Limit/2 + 1, Count: 3}}
		got, want := op.Rule.WaitBehind(got.Snapshot, ahead, op.Limit, 1), op.Rule.WaitBehind(want.Snapshot, ahead, op.Limit, 1)
		if wholeMicros(got) != wholeMicros(want) {
			w.fail("the wait behind a queue is %d, and %d in memory", got, want)
		}
	} else if (got.Snapshot == nil) != (want.Snapshot == nil) {
		w.fail("the snapshot is %v, and %v in memory", got.Snapshot, want.Snapshot)
	}
	got.Snapshot, want.Snapshot = nil, nil
	if op.Verb == store.Settle && op.Rule.Rescaled != 0 {
		got.Used, want.Used = min(got.Used, op.Limit), min(want.Used, op.Limit) // Redis's answer has been cut already
	}
	want.Wait, want.ResetIn, want.BanLeft = wholeMicros(want.Wait), wholeMicros(want.ResetIn), wholeMicros(want.BanLeft)
	if got != want {
		w.fail("Redis says\n%+v, memory says\n%+v", got, want)
	}
}

// checkExpiry makes sure that a key, when it expires, holds nothing that any tier would miss.
func (w *twins) checkExpiry() {
	rule, ctx := pick(w.rand, w.budgets...).tiers[0].Slowest(), w.t.Context()
	name := keyName(w.redis, rule.Budget, "a")
	ttl, err := w.redis.client.Do(ctx, "pttl", name).Int64()
	must(w.t, err)
	if ttl == -1 {
		w.fail("%s has no expiry", name)
	}
	if ttl < 0 || w.unsteady || rule.Kind == store.Concurrency {
		return
	}
	text, err := w.redis.client.Get(ctx, name).Bytes()
	must(w.t, err)
	var logs store.Logs
	penalty := record(text).penalty()
	state, expires := record(text).state(rule.Kind, &logs, 0), number(text, 3)*micro
	rule.Advance(&state, &logs, 0, expires)
	if capped := expires-start.UnixNano() >= algorithm.LongestWait; !capped && (state.Used > 0 || rule.Forgiven(&penalty) > expires) {
		w.fail("%s expires at %d with %+v and %+v", name, expires, state, penalty)
	}
	if ttl < (expires-w.now)/1e6 {
		w.fail("%s should last until %d, and has %d ms", name, expires, ttl)
	}
}

func (w *twins) fail(format string, args ...any) {
	for _, line := range w.history[max(len(w.history)-8, 0):] {
		w.t.Log(line)
	}
	w.t.Fatalf("seed %d: %s", w.seed, fmt.Sprintf(format, args...))
}
