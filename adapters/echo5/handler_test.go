package echolimit

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	"github.com/penstock-go/penstock/core"
)

func appOf(middleware ...echo.MiddlewareFunc) *echo.Echo {
	e := echo.New()
	e.Use(middleware...)
	e.Any("/", func(*echo.Context) error { return nil })
	return e
}

// Older versions of echo apply their middleware anew for each request, which allocates a closure.
func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, 1, func(e *core.Engine) func() { return adaptertest.Serving(appOf(Middleware(e))) })
}

func TestPreSeesAParameterOfSeveralSegments(t *testing.T) {
	engine := adaptertest.Engine(t, 1, func(c *core.Config, _ *core.Policy) {
		c.Global = nil
		c.Routes = []core.Route{{Pattern: "/files/:name", Policies: []string{"p"}}}
	})
	e := echo.New()
	e.Pre(Middleware(engine))
	e.POST("/files/:name", func(*echo.Context) error { return nil })
	adaptertest.Expect(t, e, "/files/a/b", "", http.StatusOK)
	adaptertest.Expect(t, e, "/files/a/c", "", http.StatusTooManyRequests)
}

// opaque is a middleware's writer that has no Unwrap.
type opaque struct{ http.ResponseWriter }

// replacingWriters each put a writer of their own in the context.
var replacingWriters = map[string]echo.MiddlewareFunc{
	"gzip":    middleware.Gzip(),
	"wrapped": echo.WrapMiddleware(func(next http.Handler) http.Handler { return next }),
	"opaque": func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error {
			c.SetResponse(opaque{c.Response()})
			return next(c)
		}
	},
}

func statusOf(t *testing.T, e *echo.Echo, path string) int {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, nil)
	r.Header.Set("Accept-Encoding", "gzip")
	w := httptest.NewRecorder()
	e.ServeHTTP(w, r)
	return w.Code
}

func TestStatusCountsBehindAnotherWriter(t *testing.T) {
	for name, replace := range replacingWriters {
		e := appOf(replace, Middleware(adaptertest.Engine(t, 2, adaptertest.Counting401)))
		e.POST("/sent", func(c *echo.Context) error { return c.NoContent(http.StatusUnauthorized) })
		e.POST("/returned", func(*echo.Context) error { return echo.ErrUnauthorized })
		e.POST("/broken", func(*echo.Context) error { return errors.New("no database") })
		for _, step := range []struct {
			path   string
			status int
		}{{"/broken", 500}, {"/", 200}, {"/sent", 401}, {"/returned", 401}, {"/", 429}} {
			if got := statusOf(t, e, step.path); got != step.status {
				t.Errorf("%s: %s got %d, want %d", name, step.path, got, step.status)
			}
		}
	}
}

func TestChargedOnceAndRejectedAcrossAnotherWriter(t *testing.T) {
	reject := WithRejectHandler(func(c *echo.Context, _ *core.Rejection) error { return c.NoContent(http.StatusTeapot) })
	for name, replace := range replacingWriters {
		limit := Middleware(adaptertest.Engine(t, 1, nil), reject)
		e := appOf(replace, limit, replace, limit)
		first, second := statusOf(t, e, "/"), statusOf(t, e, "/")
		if first != http.StatusOK || second != http.StatusTeapot {
			t.Errorf("%s: got %d and %d, want 200 and 418", name, first, second)
		}
	}
}
