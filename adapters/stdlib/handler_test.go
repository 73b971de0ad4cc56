package httplimit

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	"github.com/penstock-go/penstock/core"
)

var silent = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func after(first func(*http.Request), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first(r)
		next.ServeHTTP(w, r)
	})
}

func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, 0, func(e *core.Engine) func() { return adaptertest.Serving(Middleware(e)(silent)) })
}

func TestFormParsedEarlierIsStillSeen(t *testing.T) {
	h := after(func(r *http.Request) { _ = r.ParseForm() }, Middleware(adaptertest.Engine(t, 1, adaptertest.ByEmail))(silent))
	adaptertest.Expect(t, h, "/", "email=ann", http.StatusOK)
	adaptertest.Expect(t, h, "/", "email=bob", http.StatusOK)
	adaptertest.Expect(t, h, "/", "email=ann", http.StatusTooManyRequests)
}

func TestMultipartFormParsedEarlierIsStillSeen(t *testing.T) {
	h := after(func(r *http.Request) { _ = r.FormValue("csrf") }, Middleware(adaptertest.Engine(t, 1, adaptertest.ByEmail))(silent))
	for i, email := range []string{"ann", "bob", "ann"} {
		form := "--b\r\nContent-Disposition: form-data; name=\"email\"\r\n\r\n" + email + "\r\n--b--\r\n"
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(form)), httptest.NewRecorder()
		r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
		h.ServeHTTP(w, r)
		if want := []int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests}[i]; w.Code != want {
			t.Errorf("request %d, for %s: got %d, want %d", i+1, email, w.Code, want)
		}
	}
}

func TestConsumedBodyIsNotEmpty(t *testing.T) {
	h := after(func(r *http.Request) { _, _ = io.ReadAll(r.Body) }, Middleware(adaptertest.Engine(t, 1, adaptertest.ByEmail))(silent))
	adaptertest.Expect(t, h, "/", `{"email":"ann"}`, http.StatusBadRequest)
}

func TestLeavingUnansweredKeepsTheReservation(t *testing.T) {
	h := Middleware(adaptertest.Engine(t, 1, adaptertest.Counting401))(silent)
	adaptertest.Expect(t, h, "/", "", http.StatusOK)
	left, cancel := context.WithCancel(t.Context())
	cancel()
	h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(left, http.MethodGet, "/", nil))
	adaptertest.Expect(t, h, "/", "", http.StatusTooManyRequests)
}

func TestRequireBorrowsFromALaterMadeMiddleware(t *testing.T) {
	engine := adaptertest.Engine(t, 1, func(c *core.Config, _ *core.Policy) { c.Global = nil })
	route := Require(engine, "p")(silent)
	h := Middleware(engine, WithIdentity(func(r *http.Request) core.Identity { return core.Identity{User: r.URL.Path} }))(route)
	adaptertest.Expect(t, h, "/ann", "", http.StatusOK)
	adaptertest.Expect(t, h, "/bob", "", http.StatusOK)
	adaptertest.Expect(t, h, "/ann", "", http.StatusTooManyRequests)
}

func TestRejectHandlerDefaultsToTheRejectionsStatus(t *testing.T) {
	reject := WithRejectHandler(func(w http.ResponseWriter, _ *http.Request, _ *core.Rejection) { _, _ = io.WriteString(w, "no") })
	adaptertest.Expect(t, Middleware(adaptertest.Engine(t, 0, nil), reject)(silent), "/", "", http.StatusTooManyRequests)
}

func TestLimitsHoldInsideStripPrefix(t *testing.T) {
	for _, pattern := range []string{"/api/:kind/:id", "/:kind/:id", "/:kind/*"} {
		engine := adaptertest.Engine(t, 1, func(c *core.Config, p *core.Policy) {
			p.Key = core.Param("kind")
			c.Routes, c.Global = []core.Route{{Pattern: pattern, Policies: c.Global}}, nil
		})
		h := http.StripPrefix("/api", Middleware(engine)(silent))
		adaptertest.Expect(t, h, "/api/items/7?x=1", "", http.StatusOK)
		adaptertest.Expect(t, h, "/api/%69tems/8", "", http.StatusTooManyRequests)
	}
}

func TestRequireElsewhereCostsNoAllocations(t *testing.T) {
	t.Run("only constructed", func(t *testing.T) {
		adaptertest.Allocations(t, 0, func(e *core.Engine) func() {
			_ = Require(e, "p")
			return adaptertest.Serving(Middleware(e)(silent))
		})
	})
	for _, path := range []string{"/other", "/"} {
		t.Run("with another policy, guarding "+path, func(t *testing.T) {
			adaptertest.Allocations(t, 0, func(e *core.Engine) func() {
				config := e.Config()
				config.Policies = append(config.Policies, core.Policy{Name: "q", Algorithm: core.FixedWindow{Limit: 1e9, Window: time.Hour}, Advertise: core.AdvertiseNever})
				if err := e.Reload(config); err != nil {
					t.Fatal(err)
				}
				guarded := Require(e, "q")(silent)
				return adaptertest.Serving(Middleware(e)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == path {
						guarded.ServeHTTP(w, r)
					}
				})))
			})
		})
	}
}

// http.TimeoutHandler gives the handlers inside it a header of their own, by which no exchange is found.
func TestMountsAgreeAcrossATimeoutHandler(t *testing.T) {
	apart := func(h http.Handler) http.Handler { return http.TimeoutHandler(h, time.Minute, "") }
	byPath := WithIdentity(func(r *http.Request) core.Identity { return core.Identity{User: r.URL.Path} })
	unbound := func(c *core.Config, _ *core.Policy) { c.Global = nil }
	for name, build := range map[string]func() http.Handler{
		"a shared policy": func() http.Handler {
			engine := adaptertest.Engine(t, 1, nil)
			return Middleware(engine, byPath)(apart(Require(engine, "p")(silent)))
		},
		"an identity function that is made later": func() http.Handler {
			engine := adaptertest.Engine(t, 1, unbound)
			route := Require(engine, "p")(silent)
			return Middleware(engine, byPath)(apart(route))
		},
		"one of two identity functions": func() http.Handler {
			engine := adaptertest.Engine(t, 1, unbound)
			limit := Middleware(engine, byPath)
			_ = Middleware(engine, WithIdentity(func(*http.Request) core.Identity { return core.Identity{} }))
			return limit(apart(Require(engine, "p")(silent)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := build()
			adaptertest.Expect(t, h, "/ann", "", http.StatusOK)
			adaptertest.Expect(t, h, "/bob", "", http.StatusOK)
			adaptertest.Expect(t, h, "/ann", "", http.StatusTooManyRequests)
		})
	}
}

// gorilla/mux applies middleware only once a request has matched its route.
func TestRequireAppliedDuringTheRequestChargesOnce(t *testing.T) {
	engine := adaptertest.Engine(t, 1, nil)
	require := Require(engine, "p")
	h := Middleware(engine)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { require(silent).ServeHTTP(w, r) }))
	adaptertest.Expect(t, h, "/", "", http.StatusOK)
	adaptertest.Expect(t, h, "/", "", http.StatusTooManyRequests)
}
