package echolimit

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"weak"

	"github.com/labstack/echo/v4"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	"github.com/penstock-go/penstock/core"
)

func appOf(middleware ...echo.MiddlewareFunc) *echo.Echo {
	e := echo.New()
	e.Use(middleware...)
	e.Any("/", func(echo.Context) error { return nil })
	return e
}

// Echo applies its middleware anew for each request, which allocates one closure.
func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, 1, func(e *core.Engine) func() { return adaptertest.Serving(appOf(Middleware(e))) })
}

func TestPreKeepsNoRequestAlive(t *testing.T) {
	e := appOf()
	e.Pre(Middleware(adaptertest.Engine(t, 1e9, nil)))
	var requests []weak.Pointer[http.Request]
	for range 10 {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		requests = append(requests, weak.Make(r))
		e.ServeHTTP(httptest.NewRecorder(), r)
	}
	runtime.GC()
	runtime.GC() // echo's own pool of contexts lets go at the second collection
	for i, r := range requests {
		if r.Value() != nil {
			t.Errorf("request %d is still alive", i)
		}
	}
	runtime.KeepAlive(e)
}

func TestSwallowedSlashIsLimitedAheadOfTheRouter(t *testing.T) {
	e := echo.New()
	e.Pre(Middleware(adaptertest.Engine(t, 1, func(c *core.Config, _ *core.Policy) {
		c.Global, c.Routes = nil, []core.Route{{Pattern: "/items/:id", Policies: []string{"p"}}}
	})))
	e.POST("/items/:id", func(echo.Context) error { return nil })
	adaptertest.Expect(t, e, "/items/7/8", "", http.StatusOK)
	adaptertest.Expect(t, e, "/items/7/8", "", http.StatusTooManyRequests)
}

func TestCustomErrorHandlersStatusCounts(t *testing.T) {
	e := appOf(Middleware(adaptertest.Engine(t, 1, adaptertest.Counting401)))
	e.HTTPErrorHandler = func(_ error, c echo.Context) { _ = c.NoContent(http.StatusUnauthorized) }
	e.POST("/login", func(echo.Context) error { return errors.New("wrong password") })
	adaptertest.Expect(t, e, "/login", "", http.StatusUnauthorized)
	adaptertest.Expect(t, e, "/login", "", http.StatusTooManyRequests)
}

func TestWrappedContextIsChargedOnce(t *testing.T) {
	type own struct{ echo.Context }
	wrap := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error { return next(&own{c}) }
	}
	limit := Middleware(adaptertest.Engine(t, 1, nil))
	e := appOf(limit, wrap, limit)
	adaptertest.Expect(t, e, "/", "", http.StatusOK)
	adaptertest.Expect(t, e, "/", "", http.StatusTooManyRequests)
}
