package simulate

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
)

func TestTenThousandWaitersOfMixedCosts(t *testing.T) {
	cfg := global(core.Policy{
		Algorithm: core.TokenBucket{Limit: 10, Refill: 100, Period: time.Second}, Key: core.Everyone(),
		Cost: core.Number(core.Query("n"), core.Int(1)), Queue: core.Queue{Limit: 100_000, Timeout: time.Hour},
	})
	burst := make([]logged, 10_000)
	for i := range burst {
		burst[i] = logged{caller: i % 500, path: fmt.Sprint("?n=", 1+i%7)}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := replay(t, cfg, Options{}, burst)
	runtime.ReadMemStats(&after)

	equal(t, "totals", r.Counts, Counts{Requests: 10_000, Allowed: 10_000, Delayed: 9996})
	allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
	t.Logf("allocated %d MiB", allocated)
	if allocated > 200 {
		t.Errorf("allocated %d MiB in all", allocated)
	}
}

func TestPreflightsAreFree(t *testing.T) {
	preflights, others := times(5, logged{method: "OPTIONS", status: 204}), times(3, logged{method: "OPTIONS", status: 405})
	r := replay(t, global(core.Policy{Algorithm: perMinute(2)}), Options{}, preflights, others)
	equal(t, "totals", r.Counts, Counts{Requests: 8, Allowed: 7, Refused: 1})
	equal(t, "the limit for all", r.Policies[0].Demand[0].ForAll, 3)

	r = replay(t, global(core.Policy{Algorithm: perMinute(2), Preflights: core.CountPreflights}), Options{}, preflights)
	equal(t, "refused where they count", r.Refused, 3)
}

func TestAnchorAndOverageComeFromTheLog(t *testing.T) {
	const day = 24 * 60 * 60
	cfg := global(core.Policy{
		Algorithm: core.FixedWindow{Limit: 2, Calendar: core.Month}, Anchor: core.Claim("start"), Overage: core.Number(core.Claim("extra"), core.Int(0)),
	})
	month := func(caller int, more string) []logged {
		return append(times(2, logged{caller: caller, more: more}), times(2, logged{caller: caller, more: more, second: 20 * day})...)
	}
	fields, err := accesslog.ParseFields([]string{"claim.start=start", "claim.extra=extra"})
	if err != nil {
		t.Fatal(err)
	}
	o := Options{Fields: fields}
	r := replay(t, cfg, o, month(0, `,"start":"2026-06-15"`), month(1, `,"extra":1`), month(2, ""))
	equal(t, "refusals", r.Policies[0].HitHardest, []Caller{{Key: "192.0.2.2", Refused: 2, Peak: 4}, {Key: "192.0.2.1", Refused: 1, Peak: 4}})
	equal(t, "missing from a plain log", replay(t, cfg, Options{}, month(0, "")).Policies[0].Missing, []string{`claim("start")`, `claim("extra")`})
}

func TestARouteThatCostsNothingNeedsNoLimit(t *testing.T) {
	cfg := global(core.Policy{Algorithm: perMinute(1)})
	cfg.Global, cfg.Routes = nil, []core.Route{{Pattern: "/usage", Policies: []string{"p"}, Cost: core.Int(0)}}
	r := replay(t, cfg, Options{}, times(3, logged{path: "usage"}))
	equal(t, "totals", r.Counts, Counts{Requests: 3, Allowed: 3})
	equal(t, "advice", len(r.Policies[0].Demand), 0)
}

func TestAnAdaptiveLimitIsReplayedAtItsCeiling(t *testing.T) {
	cfg := global(core.Policy{Algorithm: core.Concurrency{Limit: 300, Adaptive: &core.Adaptive{}}, Key: core.Everyone()})
	r := replay(t, cfg, Options{}, times(310, logged{duration: 1}))
	equal(t, "refusals", r.Refused, 10)
	equal(t, "advice", len(r.Policies[0].Demand), 0)
	equal(t, "missing", r.Policies[0].Missing, []string{needsService})
}

func TestTrustedHopsAndBearerTokens(t *testing.T) {
	from := func(client, token string) []logged {
		return times(2, logged{more: fmt.Sprintf(`,"http_x_forwarded_for":%q,"http_authorization":"Bearer %s"`, client, token)})
	}
	cfg := global(core.Policy{Algorithm: perMinute(2), Key: core.List(core.IP(), core.Bearer())})
	cfg.TrustedHops = 1
	r := replay(t, cfg, Options{}, from("198.51.100.1", "a"), from("198.51.100.2", "a"), from("198.51.100.2", "b"))
	equal(t, "callers and refusals", []int64{r.Policies[0].Callers, r.Refused}, []int64{3, 0})
}
