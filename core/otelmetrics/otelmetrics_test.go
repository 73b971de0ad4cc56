package otelmetrics_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/otelmetrics"
	"github.com/penstock-go/penstock/core/store"
)

var (
	api = core.Policy{
		Name: "api", Algorithm: core.FixedWindow{Limit: 1, Window: time.Minute}, Key: core.Query("key"), Ban: []time.Duration{time.Hour},
		Tiers: []core.Tier{{Name: "premium", When: core.Equal(core.Query("plan"), core.Text("premium")), Limit: core.Int(3)}},
	}
	exports = core.Policy{Name: "exports", Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone(), Queue: core.Queue{Limit: 5}}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// slowFailure is a store that times out.
type slowFailure struct{}

func (slowFailure) Do(context.Context, []*store.Op, time.Time) error {
	time.Sleep(100 * time.Millisecond)
	return errors.New("timeout")
}

type rig struct {
	t        *testing.T
	reader   *sdk.ManualReader
	provider *sdk.MeterProvider
}

func newRig(t *testing.T) *rig {
	reader := sdk.NewManualReader()
	return &rig{t, reader, sdk.NewMeterProvider(sdk.WithReader(reader))}
}

func (r *rig) engine(policy core.Policy, opts ...core.Option) *core.Engine {
	cfg := core.Config{Policies: []core.Policy{policy}, Global: []string{policy.Name}}
	engine := must(core.New(cfg, append(opts, core.WithLogger(slog.New(slog.DiscardHandler)))...))
	r.t.Cleanup(func() { engine.Close() })
	return engine
}

func send(engine *core.Engine, targets ...string) {
	handler := httplimit.Middleware(engine)(http.NotFoundHandler())
	for _, target := range targets {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
	}
}

// collect gives each data point as "name{attributes} kind value", with the prefix "penstock." left out of attributes.
func (r *rig) collect() (points []string) {
	var data metricdata.ResourceMetrics
	if err := r.reader.Collect(r.t.Context(), &data); err != nil {
		r.t.Fatal(err)
	}
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			add := func(set attribute.Set, kind string, value float64) {
				attributes := strings.ReplaceAll(set.Encoded(attribute.DefaultEncoder()), "penstock.", "")
				points = append(points, fmt.Sprintf("%s{%s} %s %v", m.Name, attributes, kind, value))
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					add(p.Attributes, map[bool]string{true: "counter", false: "level"}[data.IsMonotonic], float64(p.Value))
				}
			case metricdata.Gauge[int64]:
				for _, p := range data.DataPoints {
					add(p.Attributes, "gauge", float64(p.Value))
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					add(p.Attributes, "sum", p.Sum)
				}
			}
		}
	}
	return points
}

func (r *rig) want(wanted ...string) {
	r.t.Helper()
	points, manual := r.collect(), string(must(os.ReadFile("../../docs/operations.md")))
	for _, point := range wanted {
		if !slices.Contains(points, "penstock."+point) {
			r.t.Fatalf("no point %s in:\n%s", point, strings.Join(points, "\n"))
		}
	}
	for _, point := range points {
		if name, _, _ := strings.Cut(point, "{"); !strings.Contains(manual, "`"+name+"`") {
			r.t.Fatalf("%s is not in the manual", name)
		}
	}
}

func TestRequestsAndReloads(t *testing.T) {
	r := newRig(t)
	engine := r.engine(api, core.WithClock(core.NewManualClock(time.Unix(1000, 0))))
	must(otelmetrics.Register(engine, r.provider))
	send(engine, "/?key=sesame", "/?key=sesame", "/?key=other&plan=premium")
	r.want("requests{policy=api,result=admitted} counter 1", "requests{policy=api,result=refused} counter 1",
		"requests{policy=api,result=admitted,tier=premium} counter 1", "key.count{policy=api} level 2", "bans{policy=api} counter 1",
		"key.evictions{policy=api} counter 0", "overflow.requests{policy=api} counter 0")
	if all := strings.Join(r.collect(), "\n"); strings.Contains(all, "sesame") || strings.Contains(all, "store") {
		t.Errorf("a key, or a store that is not there, is in:\n%s", all)
	}

	if err := engine.Reload(core.Config{Policies: []core.Policy{api, exports}, Global: []string{"exports"}}); err != nil {
		t.Fatal(err)
	}
	send(engine, "/")
	r.want("requests{policy=exports,result=admitted} counter 1", "reloads{result=success} counter 1",
		"reload.last.successful{} gauge 1", "reload.last.time{} gauge 1000")

	if engine.Reload(core.Config{Global: []string{"unknown"}}) == nil {
		t.Fatal("an unknown policy was taken")
	}
	r.want("reloads{result=failure} counter 1", "reload.last.successful{} gauge 0")
}

func TestQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		engine := r.engine(exports)
		must(otelmetrics.Register(engine, r.provider))
		limiter := must(engine.Limiter("exports"))
		first := limiter.Try(t.Context(), "k", 1)
		go func() { must(limiter.Wait(t.Context(), "k", 1)).Release() }()
		time.Sleep(2 * time.Second)
		r.want("permit.count{policy=exports} level 1", "queue.size{policy=exports} level 1")
		first.Release()
		synctest.Wait()
		r.want("permit.count{policy=exports} level 0", "queue.wait.duration{policy=exports} sum 2")
	})
}

func TestTwoEnginesAndStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		public, partner := r.engine(api, core.WithStore(slowFailure{})), r.engine(api, core.WithStore(slowFailure{}))
		stop := must(otelmetrics.Register(public, r.provider, attribute.String("engine", "public")))
		must(otelmetrics.Register(partner, r.provider, attribute.String("engine", "partner")))
		send(public, "/")
		r.want("store.failing{engine=public} gauge 1", "store.errors{engine=public} counter 1", "store.failing{engine=partner} gauge 0",
			"store.call.duration{engine=public,result=failure} sum 0.1")

		if err := stop(); err != nil {
			t.Fatal(err)
		}
		send(public, "/")
		r.want("store.call.duration{engine=public,result=failure} sum 0.1", "store.failing{engine=partner} gauge 0")
		if slices.Contains(r.collect(), "penstock.store.failing{engine=public} gauge 1") {
			t.Error("the engine is still observed")
		}
	})
}
