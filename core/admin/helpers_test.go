package admin_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/admin"
)

const (
	token  = "correct-horse"
	apiKey = `header("X-Api-Key")`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func policy(name string, limit int64, key core.Expr) core.Policy {
	return core.Policy{Name: name, Algorithm: core.FixedWindow{Limit: limit, Window: time.Hour}, Key: key}
}

// routed binds each policy to the path of its name.
func routed(policies ...core.Policy) core.Config {
	cfg := core.Config{Policies: policies}
	for _, p := range policies {
		cfg.Routes = append(cfg.Routes, core.Route{Pattern: "/" + p.Name, Policies: []string{p.Name}})
	}
	return cfg
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// rig is an app behind an engine, and its operator's page. seen has all that the page has answered.
type rig struct {
	t         testing.TB
	engine    *core.Engine
	app       http.Handler
	page      *admin.Handler
	log, seen syncBuffer
}

func newRig(t testing.TB, cfg core.Config, opts ...core.Option) *rig {
	r := newRigWithoutPage(t, cfg, opts...)
	r.page = must(admin.New(r.engine, admin.Token(token)))
	return r
}

func newRigWithoutPage(t testing.TB, cfg core.Config, opts ...core.Option) *rig {
	r := &rig{t: t}
	r.engine = must(core.New(cfg, append(opts, core.WithLogger(slog.New(slog.NewTextHandler(&r.log, nil))))...))
	t.Cleanup(func() { r.engine.Close() })
	identity := httplimit.WithIdentity(func(r *http.Request) core.Identity {
		return core.Identity{User: r.Header.Get("User"), Claims: map[string]any{"plan": r.Header.Get("Plan")}}
	})
	r.app = httplimit.Middleware(r.engine, identity)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/auth/login" && r.Header.Get("Password") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	return r
}

func (r *rig) reload(cfg core.Config) {
	r.t.Helper()
	if err := r.engine.Reload(cfg); err != nil {
		r.t.Fatal(err)
	}
}

// send has the app serve a request some times, and returns the last status. headers are names and values by turns.
func (r *rig) send(times int, target string, headers ...string) (status int) {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.RemoteAddr = cmp.Or(request.Header.Get("Peer"), request.RemoteAddr)
	for range times {
		w := httptest.NewRecorder()
		r.app.ServeHTTP(w, request)
		status = w.Code
	}
	return status
}

func (r *rig) expect(status int, target string, headers ...string) {
	r.t.Helper()
	if got := r.send(1, target, headers...); got != status {
		r.t.Fatalf("GET %s: status %d, want %d", target, got, status)
	}
}

func authorised(method, target, body string) *http.Request {
	request := httptest.NewRequest(method, target, strings.NewReader(body))
	request.SetBasicAuth("olga", token)
	request.RemoteAddr = "198.51.100.7:5000"
	return request
}

func (r *rig) serve(request *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.page.ServeHTTP(w, request)
	_, _ = r.seen.Write(w.Body.Bytes())
	return w
}

// These types are the API as docs/operator-api.md gives it.
type (
	query struct {
		Policy     string `json:"policy,omitzero"`
		Row        string `json:"row,omitzero"`
		Values     values `json:"values,omitzero"`
		LimiterKey string `json:"limiter_key,omitzero"`
		Search     string `json:"search,omitzero"`
		Seconds    int64  `json:"seconds,omitzero"`
		Limit      int64  `json:"limit,omitzero"`
		Note       string `json:"note,omitzero"`
		Force      bool   `json:"force,omitzero"`
	}
	values  = map[string]string
	keyPart struct {
		Source, Text      string
		Masked, Elsewhere bool
	}
	row struct {
		Row, Policy, Reason, Tier string
		Key                       []keyPart
		Count                     int64
		Estimated, Shadow         bool
	}
	budget struct {
		Policy, Tier           string
		Key                    []keyPart
		Limit, Used, Available int64
		BannedUntil            time.Time `json:"banned_until"`
		Refused                *row

		Row, Remedy, Scope, Warning string
		Cost                        int64
		Verdict                     verdict
		Actions                     []string
		Ban, Override               *measure
		Related                     bool
		LimitUnknown                bool `json:"limit_unknown"`
		Tiers                       []struct {
			Name   string
			Limit  int64
			Passes bool
		}
	}
	verdict struct {
		Status, Because, Policy string
		Until                   time.Time
	}
	measure struct {
		Kind, Operator, Note string
		Until                time.Time
		Budget               *budget
	}
	inForce struct {
		Measures   []measure
		Next       int
		Incomplete string
	}
	findings struct {
		Verdict    verdict
		Unmatched  []string
		More       int
		Incomplete string
		Budgets    []budget
		Skipped    map[string]string
	}
	state struct {
		Policies []struct {
			Name, Mode, Rule string
			Tiers            []struct{ Name, Rule string }
			AdaptiveLimit    int64 `json:"adaptive_limit"`
			Costs            []string
			Rates            struct{ Admitted, Refused []float64 }
		}
		RefusedMost    []row `json:"refused_most"`
		Store, Reloads struct {
			Failing   bool
			LastError string `json:"last_error"`
		}
	}
)

func (w row) query() query { return query{Policy: w.Policy, Row: w.Row} }

func (b *budget) query() query { return query{Policy: b.Policy, Row: b.Row} }

func (q query) lasting(seconds int64) query {
	q.Seconds = seconds
	return q
}

func decode[T any](r *rig, w *httptest.ResponseRecorder) (answer T) {
	r.t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil || w.Code != http.StatusOK {
		r.t.Fatalf("status %d, %v: %s", w.Code, err, w.Body)
	}
	return answer
}

func (r *rig) post(endpoint string, q query) *httptest.ResponseRecorder {
	return r.serve(authorised(http.MethodPost, "/api/"+endpoint, string(must(json.Marshal(q)))))
}

func (r *rig) state() state {
	r.t.Helper()
	return decode[state](r, r.serve(authorised(http.MethodGet, "/api/state", "")))
}

func (r *rig) lookUp(q query) budget {
	r.t.Helper()
	return decode[findings](r, r.post("lookup", q)).Budgets[0]
}

func (r *rig) search(text string) findings {
	r.t.Helper()
	return decode[findings](r, r.post("search", query{Search: text}))
}

func (r *rig) inForce(offset int) inForce {
	r.t.Helper()
	return decode[inForce](r, r.serve(authorised(http.MethodGet, "/api/in_force?offset="+strconv.Itoa(offset), "")))
}

func (r *rig) act(action string, q query) budget {
	r.t.Helper()
	return decode[budget](r, r.post(action, q))
}

func wantFailure(t testing.TB, w *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		t.Errorf("got %d %.300s, want %d with %q", w.Code, w.Body, status, text)
	}
}
