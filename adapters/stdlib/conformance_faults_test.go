package httplimit_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
)

// A fault serves a request wrongly, with the help of limit, which is the sound
// middleware in front of any handler.
type fault func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request)

// showing has the limiter see a changed request, and the handler the real one.
func showing(change func(*http.Request)) fault {
	return func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		shown := r.Clone(r.Context())
		r.Body, shown.Body = io.NopCloser(bytes.NewReader(body)), io.NopCloser(bytes.NewReader(body))
		change(shown)
		limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { next.ServeHTTP(w, r) })).ServeHTTP(w, shown)
	}
}

var faults = []struct {
	name, caughtBy string
	fault          fault
}{
	{"believes X-Forwarded-For", "callers/a forged", showing(func(r *http.Request) {
		first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-For"), ",")
		r.RemoteAddr = net.JoinHostPort(first, "1")
	})},
	{"reads one line of a header", "callers/all lines", showing(func(r *http.Request) {
		for name, lines := range r.Header {
			r.Header[name] = lines[:1]
		}
	})},
	{"cleans the path", "spellings/none that", showing(func(r *http.Request) { r.URL.Path, r.URL.RawPath = path.Clean(r.URL.Path), "" })},
	{"decodes the path", "spellings/none that", showing(func(r *http.Request) { r.URL.RawPath = "" })},
	{"hides the query", "bodies/the handler never sees", showing(func(r *http.Request) { r.URL.RawQuery = "" })},
	{"does not notice a client that leaves", "queues/a client that leaves runs", showing(func(r *http.Request) {
		*r = *r.WithContext(context.WithoutCancel(r.Context()))
	})},
	{"uses up the body", "logins/an account", func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		limit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.NoBody
			next.ServeHTTP(w, r)
		})).ServeHTTP(w, r)
	}},
	{"runs the handler after a refusal", "algorithms/Retry-After", func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
		next.ServeHTTP(w, r)
	}},
	{"releases before the response has ended", "permits/a stream holds", func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		admitted := false
		limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { admitted = true })).ServeHTTP(w, r)
		if admitted {
			next.ServeHTTP(w, r)
		}
	}},
	{"does not see a hijack", "permits/a websocket that outlives", unwatched},
	{"does not see the status", "logins/a returned error", unwatched},
	{"takes a panic for a success", "logins/classes count", func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		limit(http.HandlerFunc(func(inner http.ResponseWriter, r *http.Request) {
			defer func() {
				if recover() != nil {
					w.WriteHeader(http.StatusInternalServerError)
				}
			}()
			next.ServeHTTP(inner, r)
		})).ServeHTTP(w, r)
	}},
	{"drops the headers of a refusal", "rejections/the default", func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		limit(next).ServeHTTP(recorded, r)
		http.Error(w, recorded.Body.String(), recorded.Code)
	}},
	{"forgets what it has charged", "mounts/Middleware mounted twice", func(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
		apart := ownHeader{w, make(http.Header)}
		limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			maps.Copy(w.Header(), apart.header)
			next.ServeHTTP(w, r)
		})).ServeHTTP(apart, r.WithContext(context.Background()))
	}},
}

type ownHeader struct {
	http.ResponseWriter
	header http.Header
}

func (w ownHeader) Header() http.Header { return w.header }

// unwatched gives the handler a writer that the limiter has not wrapped.
func unwatched(limit func(http.Handler) http.Handler, next http.Handler, w http.ResponseWriter, r *http.Request) {
	limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { next.ServeHTTP(w, r) })).ServeHTTP(w, r)
}

func TestConformanceCatchesFaultyAdapters(t *testing.T) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			suite := suiteOnServeMux()
			suite.Adapter.Middleware = func(engine *core.Engine, opts ...httplimit.Option) func(http.Handler) http.Handler {
				limit := httplimit.Middleware(engine, opts...)
				return func(next http.Handler) http.Handler {
					return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.fault(limit, next, w, r) })
				}
			}
			// Only a client that is never seen to leave makes a case wait so long.
			mustFail(t, conformance.Harness{Build: suite.Build, Patience: time.Second}, f.caughtBy)
		})
	}
}

type failingStore struct{}

func (failingStore) Do(context.Context, []*store.Op, time.Time) error {
	return errors.New("out of order")
}

// The engine hides such a store by counting in memory.
func TestConformanceCatchesAStoreThatAlwaysFails(t *testing.T) {
	mustFail(t, conformance.Harness{Build: suiteOnServeMux().Build, Store: func() store.Store { return failingStore{} }}, "algorithms/Retry-After")
}

func mustFail(t *testing.T, h conformance.Harness, prefix string) {
	t.Helper()
	cases := conformance.Cases(prefix)
	if len(cases) != 1 {
		t.Fatalf("%d cases start with %q, want 1", len(cases), prefix)
	}
	err := cases[0].Check(h)
	if err == nil || errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("%s did not notice the fault: %v", cases[0].Name, err)
	}
	t.Log(err)
}
