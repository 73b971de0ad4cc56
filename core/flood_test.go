package core_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The same flood at full size, 10,000,000 keys against the default cap, is among the benchmarks.
func TestFloodOfKeys(t *testing.T) {
	const maxKeys = 50_000
	for _, algorithm := range []core.Algorithm{
		perMinute(3),
		core.SlidingWindow{Limit: 3, Window: time.Minute},
		core.TokenBucket{Limit: 3, Refill: 3, Period: time.Minute},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: algorithm, MaxKeys: maxKeys, Ban: []time.Duration{2 * time.Minute}}))
		l := r.limiter()
		for i := range 200 {
			l.Try(ctx, fmt.Sprint("limited", i), 3)
			l.Try(ctx, fmt.Sprint("nearly", i), 2)
			l.Try(ctx, fmt.Sprint("banned", i), 3)
			l.Try(ctx, fmt.Sprint("banned", i), 1)
		}
		before := heapInUse()
		for i := range 4 * maxKeys {
			if !l.Try(ctx, strconv.Itoa(i), 1).Allowed() {
				t.Fatalf("%T: new caller %d was locked out", algorithm, i)
			}
		}
		if perKey := (heapInUse() - before) / maxKeys; perKey > 48 {
			t.Errorf("%T: %d bytes a key", algorithm, perKey)
		}
		equal(t, "keys", r.metrics("p").Keys, maxKeys)
		for i := range 200 {
			equal(t, "a limited caller's use", must(l.Stats(ctx, fmt.Sprint("limited", i))).Used, 3)
			equal(t, "a busy caller's use", must(l.Stats(ctx, fmt.Sprint("nearly", i))).Used, 2)
			equal(t, "a banned caller's wait", l.Try(ctx, fmt.Sprint("banned", i), 1).RetryAfter(), 2*time.Minute)
		}
		r.clock.Advance(5 * time.Minute)
		equal(t, "keys afterwards", r.metrics("p").Keys, 0)
		if left := heapInUse() - before; left > 64<<10 {
			t.Errorf("%T: %d bytes were not given back", algorithm, left)
		}
		equal(t, "log lines", r.log.count("were evicted"), 1)
		runtime.KeepAlive(r)
	}
}

func TestKeysPastHalfTheirLimitAreNeverEvicted(t *testing.T) {
	const limit = 10_000
	for _, algorithm := range []core.Algorithm{
		perMinute(limit),
		core.SlidingWindow{Limit: limit, Window: time.Minute},
		core.TokenBucket{Limit: limit, Refill: limit, Period: time.Hour},
	} {
		r := newRig(t, everywhere(core.Policy{Algorithm: algorithm, MaxKeys: 1000}))
		l := r.limiter()
		for i := range 100 {
			l.Try(ctx, fmt.Sprint("customer", i), 5100)
		}
		r.clock.Advance(time.Second)
		before := must(l.Stats(ctx, "customer0")).Used
		for i := range 5000 {
			l.Try(ctx, strconv.Itoa(i), limit)
		}
		for i := range 100 {
			equal(t, "a customer's use", must(l.Stats(ctx, fmt.Sprint("customer", i))).Used, before)
		}
	}
}

func TestKeysPastHalfALoweredLimitAreNeverEvicted(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(100), MaxKeys: 10}))
	r.limiter().Try(ctx, "customer", 30)
	r.reload(everywhere(core.Policy{Algorithm: perMinute(50), MaxKeys: 10}))
	for i := range 100 {
		r.limiter().Try(ctx, strconv.Itoa(i), 50)
	}
	equal(t, "use", must(r.limiter().Stats(ctx, "customer")).Used, 30)
}

func TestOverflowWhenNoKeyCanGo(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), MaxKeys: 10, Ban: []time.Duration{time.Hour}}))
	for i := range 10 {
		r.expect(request{user: fmt.Sprint("early", i)}, 200)
	}
	r.expect(request{user: "flood"}, 200)
	for i := range 100 {
		equal(t, "Retry-After, with no ban", r.expect(request{user: fmt.Sprint("flood", i)}, 429).header("Retry-After"), "60")
	}
	r.expect(request{user: "newcomer", peer: "198.51.100.7:1"}, 200, 429)
	r.expect(request{user: "early0"}, 429)
	m := r.metrics("p")
	equal(t, "keys", m.Keys, 10)
	equal(t, "overflows", m.Overflows, 103)
	equal(t, "log lines", r.log.count("overflow budgets"), 1)
}

func TestKeysWithPermitsOutOrWaitersStay(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 2}, Key: core.User(), MaxKeys: 2}))
	r.expect(request{user: "ann"}, 200)
	for i := range 100 {
		r.expect(request{user: fmt.Sprint(i)}, 200).finish(200)
	}
	r.expect(request{user: "ann"}, 200, 429)

	r = newRig(t, everywhere(core.Policy{Algorithm: perMinute(9), Cost: costFromHeader, Queue: core.Queue{Limit: 9}, MaxKeys: 2}))
	r.expect(costing(1), 200)
	r.expect(costing(9), 0)
	for i := range 100 {
		q := costing(2)
		q.user = fmt.Sprint(i)
		r.expect(q, 200)
	}
	equal(t, "use of the key with a waiter", must(must(r.Budget("p", core.Caller{IP: "192.0.2.1"})).Stats()).Used, 1)
}

func TestLongKeysCostNoMore(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1), Key: core.Header("Key")}))
	long := func(i int) request {
		return request{header: http.Header{"Key": {strings.Repeat("k", 64<<10) + strconv.Itoa(i)}}}
	}
	before := heapInUse()
	for i := range 500 {
		r.expect(long(i), 200)
	}
	if grown := heapInUse() - before; grown > 256<<10 {
		t.Errorf("500 keys of 64 KiB took %d bytes", grown)
	}
	r.expect(long(0), 429)
}

func TestLongChainsAndPathsAreLimited(t *testing.T) {
	r := newRig(t, core.Config{
		TrustedProxies: []string{"private"},
		Policies:       []core.Policy{{Name: "p", Algorithm: perMinute(1)}},
		Routes:         []core.Route{{Pattern: "/files/*", Policies: []string{"p"}}, {Pattern: "/files/a/*", Exempt: true}},
	})
	from := func(hops string) http.Header { return http.Header{"X-Forwarded-For": {hops}} }
	r.expect(request{peer: "10.0.0.1:1", target: "/files/x", header: from("203.0.113.9")}, 200)
	for _, q := range []request{
		{target: "/files/x", header: from("203.0.113.9" + strings.Repeat(", 10.0.0.2", 1000))},
		{target: "/files/x", header: from(strings.Repeat("198.51.100.1, ", 1000) + "203.0.113.9")},
		{target: "/files" + strings.Repeat("/b", 10_000), header: from("203.0.113.9")},
		{target: "/files" + strings.Repeat("/a", 10_000) + strings.Repeat("/%2e%2e", 10_000), header: from("203.0.113.9")},
		{target: strings.Repeat("/", 10_000) + "files", header: from("203.0.113.9")},
	} {
		q.peer = "10.0.0.1:1"
		equal(t, "status", r.send(q).status(), 429)
	}
}
