package outagetest

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/admin"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/internal/redistest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

const monthly = "algorithm = \"fixed_window\"\ncalendar = \"month\""

// algorithms give nothing back while a test runs.
var algorithms = map[string]string{
	"month":   monthly,
	"fixed":   "algorithm = \"fixed_window\"\nwindow = \"1h\"",
	"sliding": "algorithm = \"sliding_window\"\nwindow = \"1h\"",
	"bucket":  "algorithm = \"token_bucket\"\nrefill = 1\nperiod = \"1h\"",
}

// policy is a policy that applies to every request.
func policy(name string, limit int, settings ...string) string {
	return fmt.Sprintf("policy %q {\nlimit = %d\n%s\n}\nroute \"/*\" { policies = [policy.%[1]s] }\n", name, limit, strings.Join(settings, "\n"))
}

// fleet is one server, and the clock of the instances that use it. Without a clock, the server's decides.
type fleet struct {
	*redistest.Server
	t     *testing.T
	clock *core.ManualClock
}

func manualFleet(t *testing.T, settings ...string) *fleet {
	return &fleet{redistest.Start(t, settings...), t, core.NewManualClock(time.Date(2027, 1, 20, 12, 0, 0, 0, time.UTC))}
}

func onEachClock(t *testing.T, test func(t *testing.T, f *fleet)) {
	t.Parallel()
	for _, name := range []string{"manual", "real"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := manualFleet(t)
			if name == "real" {
				f.clock = nil
			}
			test(t, f)
		})
	}
}

// instance is a service with the default settings, and its operator's page.
type instance struct {
	*core.Engine
	t             *testing.T
	store         *redisstore.Store
	service, page http.Handler
}

func (f *fleet) start(url, file string, options ...core.Option) *instance {
	f.t.Helper()
	client, err := redisstore.Connect(url)
	must(f.t, err)
	f.t.Cleanup(func() { client.Close() })
	in := &instance{t: f.t, store: redisstore.New(client, "test")}
	options = append(options, core.WithStore(in.store), core.WithLogger(slog.New(slog.DiscardHandler)))
	if f.clock != nil {
		options = append(options, core.WithClock(f.clock))
	}
	in.Engine, err = core.New(parse(f.t, file), options...)
	must(f.t, err)
	f.t.Cleanup(func() { in.Close() })
	identify := httplimit.WithIdentity(func(r *http.Request) core.Identity {
		return core.Identity{User: r.Header.Get("User"), Claims: map[string]any{"since": "2026-03-11"}}
	})
	in.service = httplimit.Middleware(in.Engine, identify)(http.NotFoundHandler())
	in.page, err = admin.New(in.Engine, func(*http.Request) bool { return true })
	must(f.t, err)
	return in
}

func parse(t *testing.T, file string) core.Config {
	t.Helper()
	config, err := dsl.Parse([]byte(file), "test.hcl")
	must(t, err)
	return config
}

// admit sends n requests of a user, and returns how many reached the handler.
func (in *instance) admit(user string, n int) (admitted int) {
	for range n {
		request, response := httptest.NewRequestWithContext(in.t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("User", user)
		in.service.ServeHTTP(response, request)
		if response.Code < http.StatusTooManyRequests {
			admitted++
		}
	}
	return admitted
}

func (in *instance) budget(policy, user string) *core.Budget {
	in.t.Helper()
	budget, err := in.Budget(policy, core.Caller{User: user, Claims: map[string]any{"since": "2026-03-11"}})
	must(in.t, err)
	return budget
}

// used is a user's use in Redis, once the instance has told it everything.
func (in *instance) used(policy, user string) int64 {
	in.t.Helper()
	var stats core.Stats
	redistest.Eventually(in.t, "the store has the stats", func() bool {
		var err error
		must(in.t, in.store.Drain(in.t.Context()))
		stats, err = in.budget(policy, user).Stats()
		return err == nil
	})
	return stats.Used
}

// ask calls the operator's API. An empty body makes it a GET.
func (in *instance) ask(endpoint, body string) string {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	response := httptest.NewRecorder()
	in.page.ServeHTTP(response, httptest.NewRequestWithContext(in.t.Context(), method, "/api/"+endpoint, strings.NewReader(body)))
	return response.Body.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
