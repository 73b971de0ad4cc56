package echolimit

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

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

func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, func(e *core.Engine) func() { return adaptertest.Serving(appOf(Middleware(e))) })
}

// The handlers share their code, and are more than the middleware remembers.
func TestEachRouteKeepsItsOwnHandler(t *testing.T) {
	const routes = 4 * len(wrappers{})
	e := echo.New()
	e.Use(Middleware(adaptertest.Engine(t, 1e9, func(*core.Config, *core.Policy) {})))
	served := -1
	for i := range routes {
		e.POST(fmt.Sprint("/", i), func(echo.Context) error { served = i; return nil })
	}
	for i := range 2 * routes {
		if adaptertest.Expect(t, e, fmt.Sprint("/", i%routes), "", http.StatusOK); served != i%routes {
			t.Fatalf("route %d was served by handler %d", i%routes, served)
		}
	}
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
