package simulate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
)

// logged is one request. Its zero value is a quick GET of / from 192.0.2.0.
type logged struct {
	second, duration   float64
	caller, status     int
	method, path, more string
}

func times(n int, l logged) []logged { return slices.Repeat([]logged{l}, n) }

func replay(t *testing.T, cfg core.Config, o Options, requests ...[]logged) *Result {
	t.Helper()
	var log strings.Builder
	for _, l := range slices.Concat(requests...) {
		fmt.Fprintf(&log, `{"start_time":%.3f,"request_time":%v,"ip":"192.0.%d.%d","method":%q,"path":"/%s","status":%d%s}`+"\n",
			1798761600+l.second, l.duration, 2+l.caller/256, l.caller%256, cmp.Or(l.method, "GET"), l.path, max(l.status, 200), l.more)
	}
	o.Top = 3
	r, err := Run(t.Context(), cfg, []accesslog.Log{{Name: "log", Reader: strings.NewReader(log.String())}}, o)
	if err != nil || r.Skipped > 0 {
		t.Fatalf("%v, %+v", err, r)
	}
	return r
}

func global(p core.Policy) core.Config {
	p.Name = "p"
	return core.Config{Policies: []core.Policy{p}, Global: []string{"p"}}
}

func perMinute(limit int64) core.Algorithm {
	return core.FixedWindow{Limit: limit, Window: time.Minute}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func hasNote(t *testing.T, r *Result, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Notes, "\n"), text) {
		t.Errorf("no note says %q: %q", text, r.Notes)
	}
}

func TestWaitersAreServedAfterTheLogEnds(t *testing.T) {
	r := replay(t, global(core.Policy{Algorithm: perMinute(2), Queue: core.Queue{Limit: 2}}), Options{},
		times(2, logged{}), times(1, logged{second: 20}), times(2, logged{second: 40}))
	want := Counts{Requests: 5, Allowed: 4, Delayed: 2, Refused: 1}
	equal(t, "totals", r.Counts, want)
	p := r.Policies[0]
	equal(t, "policy", p.Counts, want)
	equal(t, "delays", []float64{p.AverageDelay, p.LongestDelay}, []float64{30, 40})
	equal(t, "callers", p.HitHardest, []Caller{{Key: "192.0.2.0", Refused: 1, Delayed: 2, Peak: 5}})
	equal(t, "second 40", r.Timeline.Steps[40], Counts{Requests: 2, Allowed: 1, Delayed: 1, Refused: 1})
}

func TestDurationsDriveConcurrency(t *testing.T) {
	cfg := global(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: core.Queue{Limit: 5, Timeout: 25 * time.Second}})
	// Each starts when the one before ends: at 0, 10 and 20. The fourth runs out of time.
	r := replay(t, cfg, Options{}, times(4, logged{duration: 10}), times(1, logged{second: 3600, duration: 1}))
	equal(t, "totals", r.Counts, Counts{Requests: 5, Allowed: 4, Delayed: 2, Refused: 1})
	equal(t, "longest delay", r.Policies[0].LongestDelay, 20)
	equal(t, "limit needed", r.Policies[0].Demand[0].ForAll, 4)

	p := replay(t, cfg, Options{}, times(4, logged{})).Policies[0]
	equal(t, "missing", p.Missing, []string{needsDurations})
	equal(t, "advice without durations", p.Demand, nil)
}

func TestStatusesCount(t *testing.T) {
	cfg := global(core.Policy{Algorithm: perMinute(2), CountStatus: []string{"401"}, Ban: []time.Duration{time.Hour}})
	r := replay(t, cfg, Options{}, times(9, logged{}), times(2, logged{status: 401}), times(1, logged{second: 600}))
	equal(t, "refused, bans", []int64{r.Refused, r.Policies[0].Bans}, []int64{1, 1})

	r = replay(t, cfg, Options{}, times(3, logged{status: 429}))
	equal(t, "refused after logged 429s", r.Refused, 1)
	hasNote(t, r, "p counted 2 requests with status 429")
}

func TestShadowPolicies(t *testing.T) {
	cfg := core.Config{
		Policies: []core.Policy{{Name: "old", Algorithm: perMinute(4)}, {Name: "new", Algorithm: perMinute(1), Mode: core.Shadow}},
		Routes:   []core.Route{{Pattern: "/*", Policies: []string{"old"}}, {Pattern: "/api", Policies: []string{"new"}}},
	}
	r := replay(t, cfg, Options{}, times(5, logged{path: "api"}))
	want := Counts{Requests: 5, Allowed: 4, Refused: 1, ShadowRefused: 3}
	equal(t, "routes", r.Routes, []Route{{"/api", want, map[string]int64{"old": 1, "new": 4}}})
	equal(t, "shadow policy", r.Policies[1].Counts, Counts{Requests: 5, Allowed: 1, ShadowRefused: 4})
	equal(t, "demand on the route that it does not replace", r.Policies[0].Demand[0].ForAll, 5)

	r = replay(t, cfg, Options{Enforce: true}, times(5, logged{path: "api"}))
	equal(t, "enforced", r.Counts, Counts{Requests: 5, Allowed: 1, Refused: 4})
	equal(t, "demand on the replaced route", r.Policies[0].Demand, nil)
}

func TestHeadersAndClaims(t *testing.T) {
	cfg := global(core.Policy{
		Algorithm: perMinute(1), Key: core.List(core.IP(), core.Header("x-api-key"), core.Body("email")),
		Tiers: []core.Tier{{Name: "staff", When: core.Contains(core.Claim("roles"), core.Text("staff")), Limit: core.Int(2)}},
	})
	cfg.TrustedProxies = []string{"192.0.2.0"}
	equal(t, "missing", replay(t, cfg, Options{}, times(1, logged{})).Policies[0].Missing,
		[]string{`header("X-Api-Key")`, `body("email")`, `claim("roles")`})

	fields, _ := accesslog.ParseFields([]string{"claim.roles=roles"})
	p := replay(t, cfg, Options{Fields: fields},
		times(3, logged{more: `,"http_x_api_key":"k","http_x_forwarded_for":"2001:db8::1","roles":["staff"]`}), times(1, logged{})).Policies[0]
	equal(t, "missing", p.Missing, []string{`body("email")`})
	equal(t, "callers", p.HitHardest, []Caller{{Key: `2001:db8::/56, header("X-Api-Key") k`, Refused: 1, Peak: 3}})
	equal(t, "tier", []int64{p.Callers, *p.Demand[1].Limit, p.Demand[1].ForAll}, []int64{2, 2, 3})
}

// The advice is checked by taking it: each limit must spare its share of callers, and one less must not.
func TestAdvisedLimitsAreTheLeastThatDo(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	var traffic []logged
	callers := rand.NewZipf(random, 1.05, 30, 5000)
	for range 3000 {
		traffic = append(traffic, logged{
			second: random.Float64() * 600, duration: float64(1 + random.IntN(30)), caller: int(callers.Uint64()), status: 200 + 201*random.IntN(2),
		})
	}
	for name, policy := range map[string]func(limit int64) core.Policy{
		"fixed": func(n int64) core.Policy { return core.Policy{Algorithm: perMinute(n), Cost: core.Int(3)} },
		"sliding": func(n int64) core.Policy {
			return core.Policy{Algorithm: core.SlidingWindow{Limit: n, Window: time.Minute}}
		},
		"bucket": func(n int64) core.Policy {
			return core.Policy{Algorithm: core.TokenBucket{Limit: n, Refill: 2, Period: time.Minute}}
		},
		"concurrency": func(n int64) core.Policy { return core.Policy{Algorithm: core.Concurrency{Limit: n}, Key: core.IP()} },
		"statuses":    func(n int64) core.Policy { return core.Policy{Algorithm: perMinute(n), CountStatus: []string{"401"}} },
	} {
		d := replay(t, global(policy(3)), Options{}, traffic).Policies[0].Demand[0]
		for thousandths, limit := range map[int64]int64{10: d.For99, 1: d.For999, 0: d.ForAll} {
			touched := func(limit int64) int64 {
				p := replay(t, global(policy(limit)), Options{}, traffic).Policies[0]
				return p.CallersRefused + p.CallersDelayed
			}
			if most, at, below := d.Callers*thousandths/1000, touched(limit), touched(limit-1); at > most || below <= most {
				t.Errorf("%s: limit %d touches %d callers and one less %d, where %d may be", name, limit, at, below, most)
			}
		}
		var binned int64
		for _, bin := range d.Peaks {
			binned += bin.Callers
		}
		equal(t, name+": callers in bins", binned, d.Callers)
	}
}

func TestAdviceStaysClearOfABan(t *testing.T) {
	cfg := global(core.Policy{Algorithm: perMinute(2), CountStatus: []string{"401"}, Ban: []time.Duration{time.Hour}})
	for status, want := range map[int]int64{200: 1, 401: 4} {
		equal(t, fmt.Sprint("three of ", status), replay(t, cfg, Options{}, times(3, logged{status: status})).Policies[0].Demand[0].ForAll, want)
	}
}

func TestTimelineWidens(t *testing.T) {
	r := replay(t, global(core.Policy{Algorithm: perMinute(9)}), Options{},
		[]logged{{second: 3599}, {second: 3600}, {second: 3700}, {second: 7 * 86400}})
	line := r.Timeline
	equal(t, "start", line.Start, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
	equal(t, "step", line.StepSeconds, 3600)
	equal(t, "requests", []int64{line.Steps[0].Requests, line.Steps[1].Requests, line.Steps[7*24].Requests}, []int64{1, 2, 1})
}

func TestIdleKeysDoNotFillMaxKeys(t *testing.T) {
	var oneEachMinute []logged
	for i := range 1000 {
		oneEachMinute = append(oneEachMinute, logged{second: float64(60 * i), caller: i})
	}
	cfg := global(core.Policy{Algorithm: perMinute(1), Key: core.IP(), MaxKeys: 100})
	equal(t, "notes", replay(t, cfg, Options{}, oneEachMinute).Notes, nil)

	for i := range oneEachMinute {
		oneEachMinute[i].second = 0
	}
	hasNote(t, replay(t, cfg, Options{}, oneEachMinute), "max_keys was reached")
}
