package redisstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestStackedPoliciesCostOneRoundTrip(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, tap := patient(client, "test"), tapped(client)
	ops := []*store.Op{take(permits, "ann", 1)}
	for i := range 1000 {
		ops = append(ops, take(&store.Rule{Budget: fmt.Sprint(i), Kind: store.FixedWindow, Window: hourly.Window}, fmt.Sprint(i), 1))
	}
	do(t, s, ops...)
	expect(t, "round trips", tap.calls.Load(), 1)
	for _, op := range ops {
		expect(t, "use of "+op.Rule.Budget, op.Used, 1)
	}
}

func TestWaitingDecisionsShareOneCall(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, tap := patient(client, "test"), tapped(client)
	const callers = 100
	var wg sync.WaitGroup
	results := make([]*store.Op, callers)
	tap.before.Store(new(func() { // while the first call is in flight
		for i := range results {
			results[i] = take(hourly, fmt.Sprint(i%2), 30)
			wg.Go(func() { _ = try(s, results[i]) })
		}
		for waiting := 0; waiting < callers; time.Sleep(time.Millisecond) {
			s.lanes[0].mu.Lock()
			for _, b := range s.lanes[0].waiting {
				waiting = b.steps
			}
			s.lanes[0].mu.Unlock()
		}
	}))
	do(t, s, take(hourly, "first", 1))
	wg.Wait()
	expect(t, "round trips", tap.calls.Load(), 2)
	granted := map[string]bool{}
	for _, op := range results {
		if op.Fits {
			granted[fmt.Sprint(string(op.Key), ":", op.Used)] = true
		}
	}
	expect(t, "grants, each with a count of its own", len(granted), 60)
}

func TestCallersThatAskAgainStayTogether(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the order of goroutines does not hang on the machine's load
	server := redistest.Start(t)
	const turns = 100
	for _, callers := range []int64{2, 8} {
		client, key := server.Client(), fmt.Sprint(callers)
		s, tap := patient(client, "test"), tapped(client)
		s.lanes[0].distance.shortest = time.Nanosecond // Redis is near, and slow only as it is busy
		var travel func()                              // so that no reply is back before the other callers have run
		travel = func() {
			tap.before.Store(&travel)
			time.Sleep(time.Millisecond)
		}
		tap.before.Store(&travel)
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for range turns {
					_ = try(s, take(hourly, key, callers*turns))
				}
			})
		}
		wg.Wait()
		if calls := tap.calls.Load(); calls > turns*3/2 {
			t.Errorf("%d turns of %d callers took %d round trips", turns, callers, calls)
		}
		expect(t, "use", used(t, client, hourly, key), callers*turns)
	}
}

// TestAdjacentKeysKeepTheirOwnAnswers puts calls that can share an entry beside one that cannot.
func TestAdjacentKeysKeepTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	of := func(key string) []*store.Op { return []*store.Op{take(hourly, key, 2)} }
	do(t, s, of("a")...)
	do(t, s, of("d")...)
	do(t, s, of("d")...)
	calls := [][]*store.Op{of("a"), of("a"), of("b"), of("b"), of("c"), append(of("d"), of("e")...), of("f"), of("g")}
	together(t, s, calls...)
	var got []string
	for _, op := range slices.Concat(calls...) {
		got = append(got, fmt.Sprintf("%s:%v:%d", op.Key, op.Fits, op.Used))
	}
	expect(t, "answers", strings.Join(got, " "), "a:true:2 a:false:2 b:true:1 b:true:2 c:true:1 d:false:2 e:true:0 f:true:1 g:true:1")
}

func TestEngineKeepsItsKeyNames(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "shop")
	limiter(t, s, core.Policy{Name: "api", Algorithm: core.FixedWindow{Limit: 1, Window: time.Hour}}).Try(t.Context(), "ann", 1)
	expect(t, "keys", counterKeys(t, client), keyName(s, "api fixed_window ip", "\xffann"))
}

// TestFormat holds the promise that docs/redis.md makes.
func TestFormat(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "shop {eu}")
	rule := &store.Rule{Budget: "api", Kind: store.SlidingWindow, Window: int64(time.Minute), Segments: 6, Bans: []int64{int64(time.Hour)}}
	op := take(rule, "ann@example.com", 1)
	op.MayBan = true
	must(t, s.Do(context.Background(), []*store.Op{op}, time.UnixMicro(7)))
	must(t, s.Do(context.Background(), []*store.Op{op}, time.UnixMicro(9)))

	const name = "penstock:v1:shop+%7Beu%7D:{fa}:KJBy4vj6ze7hzFi2cLNgJA"
	expect(t, "keys", counterKeys(t, client), name)
	want := append(appendNumbers(nil, 7, 1, 0, 7201_000_009), 9, 0)
	want = appendNumbers(want, 3600_000_009, 1, 0)
	got := record(client.Get(t.Context(), name).Val())
	generation := got.penalty().Resets
	expect(t, "the generation is of today, with no resets", time.Since(time.UnixMicro(generation)) < time.Hour && generation%1024 == 0, true)
	want = append(appendNumbers(want, generation, 3600_000_009, -1-7), binary.LittleEndian.AppendUint64(nil, 1<<48+60e6)...)
	want = appendNumbers(want, 7, 1)
	expect(t, "record", string(got), string(want))
}

func TestKeysAreApart(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	a, ab := *hourly, *hourly
	a.Budget, ab.Budget = "a", "ab"
	for _, namespace := range []string{"one", "two"} {
		s := patient(client, namespace)
		for _, op := range []*store.Op{take(&a, "bc", 1), take(&ab, "c", 1), take(&a, "", 1), take(&a, strings.Repeat("}", 1<<20), 1)} {
			expect(t, "the first request of a key fits", do(t, s, op).Fits, true)
		}
	}
}

func TestForeignValueCountsAsNoUse(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	for _, value := range []string{"0", strings.Repeat("x", recordHead), strings.Repeat("x", 100)} {
		s := patient(client, "test")
		server.Do("set", keyName(s, "hourly", "ann"), value)
		expect(t, "use", used(t, client, hourly, "ann"), 0)
		expect(t, "use after a take", do(t, s, take(hourly, "ann", 1)).Used, 1)
		expect(t, "the key expires", client.TTL(t.Context(), keyName(s, "hourly", "ann")).Val() > 0, true)
	}
}

func TestDocumentedPermissionsSuffice(t *testing.T) {
	t.Parallel()
	docs, err := os.ReadFile("../../docs/redis.md")
	must(t, err)
	rules := regexp.MustCompile(`(?m)^ACL SETUSER (.*)$`).FindSubmatch(docs)
	expect(t, "the docs have an ACL", rules != nil, true)
	server := redistest.Start(t, "user "+string(rules[1]))
	client, err := Connect("redis://shop:PASSWORD@" + server.Addr + "/1")
	must(t, err)
	defer client.Close()
	for seed := range uint64(20) {
		w := newTwins(t, client, seed)
		for range 50 {
			w.tick()
			w.decide()
			w.settle()
		}
	}
}

func TestKeysExpireOnceIdle(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	s.leases.length = 300 * time.Millisecond
	for _, rule := range []store.Rule{{Kind: store.FixedWindow}, {Kind: store.SlidingWindow}, {Kind: store.TokenBucket}, {Kind: store.Concurrency}} {
		rule.Budget, rule.Window, rule.Bans = fmt.Sprint(rule.Kind), int64(100*time.Millisecond), []int64{int64(100 * time.Millisecond)}
		rule.Segments, rule.Refill, rule.SlowestRefill = 6, 1, 1
		op := take(&rule, "ann", 1)
		op.MayBan = true
		do(t, s, op)
		do(t, s, then(op, store.Take, 0))
		do(t, s, then(take(&rule, "bob", 1), store.Block, int64(time.Millisecond)))
		if rule.Kind == store.Concurrency {
			do(t, s, then(op, store.Settle, 0))
		}
	}
	redistest.Eventually(t, "every key has expired", func() bool { return len(client.Keys(t.Context(), "*").Val()) == 0 })
}

func TestResetIsRememberedWhileItsPermitsWouldBeOut(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s := patient(client, "test")
	do(t, s, then(do(t, s, take(hourly, "ann", 1)), store.Reset, 0))
	ttl := client.PTTL(t.Context(), keyName(s, "hourly", "ann")).Val()
	expect(t, "the key lasts out the hour", ttl > 59*time.Minute && ttl < 3*time.Hour, true)
}

func TestLongerWindowKeepsAKeyThatIsOnlyRefused(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	s, daily := patient(client, "test"), *hourly
	daily.Window *= 24
	do(t, s, take(hourly, "ann", 1))
	expect(t, "fits", do(t, s, take(&daily, "ann", 1)).Fits, false)
	expect(t, "lasts the day", client.PTTL(t.Context(), keyName(s, "hourly", "ann")).Val() > 23*time.Hour, true)
}

func TestServerClockPicksTheCalendarPeriod(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	days := calendar.New(calendar.Day, time.UTC)
	rule := &store.Rule{Budget: "daily", Kind: store.FixedWindow, Window: int64(24 * time.Hour), Calendar: days}
	for _, off := range []time.Duration{0, 24 * time.Hour, -24 * time.Hour, 1000 * time.Hour, -1000 * time.Hour} {
		s := patient(client, "test")
		s.skew.Store(int64(off)) // as if this instance's clock were that far off
		before, _ := days.Bounds(time.Now().UnixNano())
		op := do(t, s, take(rule, off.String(), 5))
		after, _ := days.Bounds(time.Now().UnixNano())
		if op.Used != 1 || op.Receipt.At != before && op.Receipt.At != after {
			t.Errorf("a clock off by %v charged %d to the day from %v", off, op.Used, time.Unix(0, op.Receipt.At))
		}
	}
}

func TestIdleStoreRunsNothing(t *testing.T) {
	client := redistest.Start(t).Client()
	must(t, client.Ping(t.Context()).Err())
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	s := patient(client, "test")
	do(t, s, then(do(t, s, take(permits, "ann", 1)), store.Settle, 0))
	do(t, s, take(hourly, "ann", 0))
}

func TestMistakesInSetUpPanic(t *testing.T) {
	t.Parallel()
	client, err := Connect("redis://127.0.0.1:1")
	must(t, err)
	defer client.Close()
	for want, setUp := range map[string]func(){
		"a client":    func() { New(nil, "shop") },
		"a namespace": func() { New(client, "") },
		"above zero":  func() { WithTimeout(0) },
	} {
		func() {
			defer func() { expect(t, "the panic asks for "+want, strings.Contains(fmt.Sprint(recover()), want), true) }()
			setUp()
		}()
	}
}

func TestMixedBatchesShareFewScripts(t *testing.T) {
	t.Parallel()
	s, random := patient(redistest.Start(t).Client(), "test"), rand.New(rand.NewPCG(1, 1))
	sets := map[partSet]bool{}
	for range 1000 {
		b := s.lanes[0].newBatch()
		for range 5 {
			b.require(1 << random.IntN(len(parts)))
		}
		sets[b.parts] = true
	}
	expect(t, "at most one script for each part, and one for each mix that added one", len(sets) <= 2*len(parts), true)
}
