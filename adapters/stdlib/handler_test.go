package httplimit

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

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
