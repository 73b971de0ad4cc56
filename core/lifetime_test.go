package core_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools let go in two steps
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAReloadFreesTheCountersThatItDrops(t *testing.T) {
	named := func(i int) core.Config {
		return everywhere(core.Policy{Name: fmt.Sprint("p", i), Algorithm: core.FixedWindow{Limit: 5, Window: time.Hour}})
	}
	r := newRig(t, named(0))
	before := liveHeap()
	const reloads = 300
	for i := range reloads {
		r.expect(request{}, 200)
		r.reload(named(i + 1))
	}
	// A table in use takes over 32 KiB.
	if each := (liveHeap() - before) / reloads; each > 2<<10 {
		t.Errorf("each dropped policy still holds %d bytes", each)
	}
	runtime.KeepAlive(r)
}

func TestALimiterStillSweepsAPolicyThatWasDropped(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(1)}))
	limiter := r.limiter()
	r.reload(everywhere(core.Policy{Name: "other", Algorithm: perMinute(1)}))
	before := liveHeap()
	for i := range 50_000 {
		limiter.Try(ctx, strconv.Itoa(i), 1)
	}
	full := liveHeap() - before
	r.clock.Advance(2 * time.Minute)
	if left := liveHeap() - before; left > full/4 {
		t.Errorf("%d of %d bytes are left after the keys expired", left, full)
	}
	runtime.KeepAlive(limiter)
}

func TestChangingScopeDoesWhatTheLogSays(t *testing.T) {
	scoped := func(scope core.Scope) core.Config {
		return everywhere(core.Policy{Algorithm: perMinute(1), Scope: scope})
	}
	r := newRig(t, scoped(core.Instance), core.WithStore(redisStores(t)()))
	r.expect(request{}, 200, 429)

	r.reload(scoped(core.Shared))
	r.expect(request{}, 200, 429)

	r.reload(scoped(core.Instance))
	equal(t, "log lines", r.log.count("starts afresh"), 1)
	r.expect(request{}, 200, 429)

	r.reload(scoped(core.Shared))
	equal(t, "log lines", r.log.count("starts afresh"), 1)
	equal(t, "log lines", r.log.count("what the store holds applies"), 2)
	r.expect(request{}, 429)
}

func TestACopyOfAnExchangeLeavesEarlierHeadersAlone(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: perMinute(50_000)}))
	serve := func(x *driver.Exchange) http.Header {
		x.Reset()
		r.mount.Decide(x, new(request))
		header := make(http.Header)
		x.SetHeaders(header)
		return header
	}
	original := new(driver.Exchange)
	serve(original)
	duplicate := *original
	first, second := serve(original), serve(&duplicate)
	equal(t, "the original's remaining", first.Get("X-RateLimit-Remaining"), "49998")
	equal(t, "the copy's remaining", second.Get("X-RateLimit-Remaining"), "49997")
}

func TestAnExchangeGivesEachQuotaAsNumbers(t *testing.T) {
	r := newRig(t, everywhere(
		core.Policy{Name: "loose", Algorithm: perMinute(5)},
		core.Policy{Name: "tight", Algorithm: perMinute(1), Advertise: core.AdvertiseNever},
	))
	r.expect(request{}, 200)
	r.clock.Advance(20 * time.Second)
	var quotas []driver.Quota
	for quota := range r.expect(request{}, 429).Quotas {
		quotas = append(quotas, quota)
	}
	equal(t, "quotas", [2]driver.Quota(quotas), [2]driver.Quota{
		{Policy: "loose", Limit: 5, Remaining: 4, Reset: 40 * time.Second, Advertised: true},
		{Policy: "tight", Limit: 1, Reason: core.LimitReached},
	})
}
