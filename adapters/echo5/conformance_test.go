package echolimit_test

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"

	echolimit "github.com/penstock-go/penstock/adapters/echo5"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/everystore"
)

func TestConformance(t *testing.T) { everystore.Run(t, suiteApp(echo.RouterConfig{})) }

func TestConformanceWithRouterOptions(t *testing.T) {
	for name, build := range map[string]func(conformance.App) conformance.Server{
		"RemoveTrailingSlash":       suiteApp(echo.RouterConfig{}, middleware.RemoveTrailingSlash()),
		"UseEscapedPathForMatching": suiteApp(echo.RouterConfig{UseEscapedPathForMatching: true}),
		"UnescapePathParamValues":   suiteApp(echo.RouterConfig{UnescapePathParamValues: true}),
	} {
		t.Run(name, func(t *testing.T) { conformance.Run(t, conformance.Harness{Build: build}, "spellings/") })
	}
}

func suiteApp(router echo.RouterConfig, pre ...echo.MiddlewareFunc) func(conformance.App) conformance.Server {
	return func(app conformance.App) conformance.Server {
		e := echo.NewWithConfig(echo.Config{Router: echo.NewRouter(router), Logger: slog.New(slog.DiscardHandler)})
		e.Pre(pre...)
		e.Use(middleware.RecoverWithConfig(middleware.RecoverConfig{DisablePrintStack: true}))
		if app.Log != nil {
			e.Use(middleware.RequestLoggerWithConfig(middleware.RequestLoggerConfig{
				LogStatus: true,
				LogValuesFunc: func(_ *echo.Context, v middleware.RequestLoggerValues) error {
					app.Log(v.Status)
					return nil
				},
			}))
		}
		e.Use(suiteAdapter.Chain(app.Engine, app.Use)...)
		for _, route := range app.Routes {
			handler := func(c *echo.Context) error { return runSuiteCall(c, route.Handle) }
			if layers := suiteAdapter.Chain(app.Engine, route.Use); route.Method == "" {
				e.Any(route.Path, handler, layers...)
			} else {
				e.Add(route.Method, route.Path, handler, layers...)
			}
		}
		return &http.Server{Handler: e}
	}
}

var suiteAdapter = conformance.Adapter[echo.MiddlewareFunc, echolimit.Option]{
	Middleware: echolimit.Middleware, BeforeAuth: echolimit.BeforeAuth, Require: echolimit.Require, WithAdmission: echolimit.WithAdmission,
	WithIdentity: func(identify func(conformance.Call) core.Identity) echolimit.Option {
		return echolimit.WithIdentity(func(c *echo.Context) core.Identity { return identify(newSuiteCall(c)) })
	},
	WithRejectHandler: func(reject func(conformance.Call, *core.Rejection)) echolimit.Option {
		return echolimit.WithRejectHandler(func(c *echo.Context, r *core.Rejection) error {
			return runSuiteCall(c, func(call conformance.Call) { reject(call, r) })
		})
	},
	Guard: func(admits func(conformance.Call) bool) echo.MiddlewareFunc {
		return func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c *echo.Context) error {
				if call := newSuiteCall(c); !admits(call) {
					return call.err
				}
				return next(c)
			}
		}
	},
}

type suiteCall struct {
	conformance.HTTPCall
	c   *echo.Context
	err error // for the handler to return
}

func newSuiteCall(c *echo.Context) *suiteCall {
	return &suiteCall{HTTPCall: conformance.HTTPCall{Writer: c.Response(), Request: c.Request(), Admitted: echolimit.From(c)}, c: c}
}

func runSuiteCall(c *echo.Context, handle func(conformance.Call)) error {
	call := newSuiteCall(c)
	handle(call)
	return call.err
}

func (s *suiteCall) Param(name string) string { return s.c.Param(name) }

func (s *suiteCall) Bind(login *conformance.Login) error { return s.c.Bind(login) }

func (s *suiteCall) Respond(status int, body string) { s.err = s.c.String(status, body) }

func (s *suiteCall) Fail(status int) { s.err = echo.NewHTTPError(status, http.StatusText(status)) }
