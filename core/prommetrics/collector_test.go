package prommetrics_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/prommetrics"
	"github.com/penstock-go/penstock/core/store"
)

var exports = core.Policy{Name: "exports", Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: core.Queue{Limit: 5}}

func perMinute(name string, limit int64) core.Policy {
	return core.Policy{Name: name, Algorithm: core.FixedWindow{Limit: limit, Window: time.Minute}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type brokenStore struct{}

func (brokenStore) Do(context.Context, []*store.Op, time.Time) error {
	return errors.New("connection refused")
}

type rig struct {
	t        *testing.T
	engine   *core.Engine
	registry *prometheus.Registry
}

func global(policies []core.Policy) core.Config {
	cfg := core.Config{Policies: policies}
	for _, p := range policies {
		cfg.Global = append(cfg.Global, p.Name)
	}
	return cfg
}

func newEngine(t testing.TB, policies []core.Policy, opts ...core.Option) *core.Engine {
	engine := must(core.New(global(policies), append(opts, core.WithLogger(slog.New(slog.DiscardHandler)))...))
	t.Cleanup(func() { engine.Close() })
	return engine
}

func newRig(t *testing.T, policies []core.Policy, opts ...core.Option) *rig {
	r := &rig{t, newEngine(t, policies, opts...), prometheus.NewPedanticRegistry()}
	r.registry.MustRegister(prommetrics.New(r.engine))
	return r
}

func (r *rig) reload(policies ...core.Policy) {
	r.t.Helper()
	if err := r.engine.Reload(global(policies)); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) send(times int, target string) {
	handler := httplimit.Middleware(r.engine)(http.NotFoundHandler())
	for range times {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
	}
}

func (r *rig) scrape() string {
	r.t.Helper()
	w := httptest.NewRecorder()
	promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusOK {
		r.t.Fatalf("scrape: %d %s", w.Code, w.Body)
	}
	return w.Body.String()
}

func (r *rig) want(lines ...string) {
	r.t.Helper()
	scrape := r.scrape()
	for _, line := range lines {
		if !strings.Contains(scrape, "\npenstock_"+line+"\n") {
			r.t.Fatalf("no line penstock_%s in:\n%s", line, scrape)
		}
	}
}

func (r *rig) wantNo(text string) {
	r.t.Helper()
	if scrape := r.scrape(); strings.Contains(scrape, text) {
		r.t.Fatalf("%s is in:\n%s", text, scrape)
	}
}

func TestRequestsByPolicyTierAndResult(t *testing.T) {
	api, trial := perMinute("api", 2), perMinute("trial", 1)
	api.Key, api.Ban = core.Query("key"), []time.Duration{time.Hour}
	api.Tiers = []core.Tier{{Name: "premium", When: core.Equal(core.Query("plan"), core.Text("premium")), Limit: core.Int(3)}}
	trial.Mode = core.Shadow
	r := newRig(t, []core.Policy{api, trial})
	r.want(`requests_total{policy="api",result="refused",tier="premium"} 0`)

	r.send(3, "/?key=sesame")
	r.send(3, "/?key=other&plan=premium")
	r.want(
		`requests_total{policy="api",result="admitted",tier=""} 2`,
		`requests_total{policy="api",result="refused",tier=""} 1`,
		`requests_total{policy="api",result="admitted",tier="premium"} 3`,
		`requests_total{policy="trial",result="shadow_refused",tier=""} 5`,
		`keys{policy="api"} 2`, `bans_total{policy="api"} 1`,
	)
	r.wantNo("sesame")
	r.wantNo("192.0.2.1")
	r.wantNo("penstock_store")
}

func TestQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, []core.Policy{exports})
		r.want(`queue_wait_seconds_count{policy="exports"} 0`)
		limiter := must(r.engine.Limiter("exports"))
		first := limiter.Try(t.Context(), "k", 1)
		go func() { must(limiter.Wait(t.Context(), "k", 1)).Release() }()
		time.Sleep(2 * time.Second)
		r.want(`permits_in_use{policy="exports"} 1`, `queue_waiters{policy="exports"} 1`)

		first.Release()
		synctest.Wait()
		r.want(`permits_in_use{policy="exports"} 0`, `queue_waiters{policy="exports"} 0`, `queue_wait_seconds_sum{policy="exports"} 2`,
			`queue_wait_seconds_bucket{policy="exports",le="1"} 0`, `queue_wait_seconds_bucket{policy="exports",le="2.5"} 1`)
	})
}

func TestFullKeyTables(t *testing.T) {
	api, jobs := perMinute("api", 10), exports
	api.MaxKeys, jobs.MaxKeys = 1, 1
	r := newRig(t, []core.Policy{api, jobs})
	for _, policy := range []string{"api", "exports"} {
		for i := range 2000 {
			must(r.engine.Limiter(policy)).Try(t.Context(), strconv.Itoa(i), 1)
		}
	}
	m := r.engine.Metrics().Policies
	if m[0].Evictions == 0 || m[1].Overflows == 0 {
		t.Fatalf("the tables did not fill: %+v", m)
	}
	r.want(`key_evictions_total{policy="api"} `+strconv.FormatInt(m[0].Evictions, 10),
		`overflow_requests_total{policy="exports"} `+strconv.FormatInt(m[1].Overflows, 10))
}

func TestFailingStore(t *testing.T) {
	api := perMinute("api", 2)
	api.OnStoreError = core.FailReject
	r := newRig(t, []core.Policy{api}, core.WithStore(brokenStore{}))
	r.want("store_failing 0", "store_errors_total 0")
	r.send(2, "/")
	r.want("store_failing 1", "store_errors_total 2", `requests_total{policy="api",result="unavailable",tier=""} 2`,
		`store_call_duration_seconds_count{result="failure"} 2`, `store_call_duration_seconds_count{result="success"} 0`)
}

func TestReloads(t *testing.T) {
	r := newRig(t, []core.Policy{perMinute("api", 2)}, core.WithClock(core.NewManualClock(time.Unix(1000, 0))))
	r.send(1, "/")
	r.want("last_reload_successful 1")
	r.wantNo("last_reload_timestamp_seconds")

	r.reload(perMinute("api", 5), exports)
	r.send(1, "/")
	r.want(`requests_total{policy="api",result="admitted",tier=""} 2`, `requests_total{policy="exports",result="admitted",tier=""} 1`,
		`queue_wait_seconds_count{policy="exports"} 0`, `reloads_total{result="success"} 1`, "last_reload_timestamp_seconds 1000")

	r.reload(perMinute("api", 5))
	r.wantNo("exports")

	if r.engine.Reload(global([]core.Policy{perMinute("api", -1)})) == nil {
		t.Fatal("a negative limit was taken")
	}
	r.want("last_reload_successful 0", `reloads_total{result="failure"} 1`)
}

func TestTwoEnginesInOneRegistry(t *testing.T) {
	r := &rig{t: t, registry: prometheus.NewPedanticRegistry()}
	for _, name := range []string{"public", "partner"} {
		r.engine = newEngine(t, []core.Policy{perMinute("api", 1)})
		prometheus.WrapRegistererWith(prometheus.Labels{"engine": name}, r.registry).MustRegister(prommetrics.New(r.engine))
	}
	r.send(1, "/")
	r.want(`keys{engine="public",policy="api"} 0`, `keys{engine="partner",policy="api"} 1`)
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// oneRequest returns a function that passes a request through the net/http middleware.
func oneRequest(t testing.TB, metered bool) func() {
	engine := newEngine(t, []core.Policy{perMinute("api", 1e12)})
	if metered {
		prommetrics.New(engine)
	}
	handler := httplimit.Middleware(engine)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	w, r := discard{http.Header{}}, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/", nil)
	return func() { handler.ServeHTTP(w, r) }
}

func TestMetricsAllocateNothing(t *testing.T) {
	// The least of many runs, as under the race detector a sync.Pool drops items at random.
	allocs := func(request func()) float64 {
		least := testing.AllocsPerRun(1, request)
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, request))
		}
		return least
	}
	if with, without := allocs(oneRequest(t, true)), allocs(oneRequest(t, false)); with != without {
		t.Errorf("a request allocates %v times with metrics, and %v without", with, without)
	}
}

// BenchmarkRequest times short batches with and without metrics by turns and reports
// medians, since the difference is smaller than a machine's drift between two benchmarks.
func BenchmarkRequest(b *testing.B) {
	const batch = 200
	timed := func(request func()) float64 {
		start := time.Now()
		for range batch {
			request()
		}
		return float64(time.Since(start)) / batch
	}
	plain, metered := oneRequest(b, false), oneRequest(b, true)
	var base, added []float64
	for b.Loop() {
		without := timed(plain)
		base, added = append(base, without), append(added, timed(metered)-without)
	}
	slices.Sort(base)
	slices.Sort(added)
	b.ReportMetric(base[len(base)/2], "ns/op")
	b.ReportMetric(added[len(added)/2], "added-ns/op")
}
