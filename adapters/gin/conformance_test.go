package ginlimit_test

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"testing"

	"github.com/gin-gonic/gin"

	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/everystore"
)

func TestConformance(t *testing.T) { everystore.Run(t, suiteApp()) }

func TestConformanceWithRouterOptions(t *testing.T) {
	for name, option := range map[string]gin.OptionFunc{
		"UseRawPath":       func(r *gin.Engine) { r.UseRawPath = true },
		"UseEscapedPath":   useEscapedPath,
		"RemoveExtraSlash": func(r *gin.Engine) { r.RemoveExtraSlash = true },
	} {
		t.Run(name, func(t *testing.T) { conformance.Run(t, conformance.Harness{Build: suiteApp(option)}, "spellings/") })
	}
}

// useEscapedPath sets an option that only gin 1.12 and later have.
func useEscapedPath(r *gin.Engine) {
	if option := reflect.ValueOf(r).Elem().FieldByName("UseEscapedPath"); option.IsValid() {
		option.SetBool(true)
	}
}

func suiteApp(options ...gin.OptionFunc) func(conformance.App) conformance.Server {
	gin.SetMode(gin.ReleaseMode)
	return func(app conformance.App) conformance.Server {
		router := gin.New(options...)
		router.Use(gin.RecoveryWithWriter(io.Discard))
		if app.Log != nil {
			router.Use(func(c *gin.Context) {
				c.Next()
				app.Log(c.Writer.Status())
			})
		}
		router.Use(suiteAdapter.Chain(app.Engine, app.Use)...)
		for _, route := range app.Routes {
			handlers := append(suiteAdapter.Chain(app.Engine, route.Use), func(c *gin.Context) { route.Handle(newSuiteCall(c, router)) })
			if pattern := route.Pattern(":%s", "*rest"); route.Method == "" {
				router.Any(pattern, handlers...)
			} else {
				router.Handle(route.Method, pattern, handlers...)
			}
		}
		return &http.Server{Handler: router}
	}
}

var suiteAdapter = conformance.Adapter[gin.HandlerFunc, ginlimit.Option]{
	Middleware: ginlimit.Middleware, BeforeAuth: ginlimit.BeforeAuth, Require: ginlimit.Require, WithAdmission: ginlimit.WithAdmission,
	WithIdentity: func(identify func(conformance.Call) core.Identity) ginlimit.Option {
		return ginlimit.WithIdentity(func(c *gin.Context) core.Identity { return identify(newSuiteCall(c, nil)) })
	},
	WithRejectHandler: func(reject func(conformance.Call, *core.Rejection)) ginlimit.Option {
		return ginlimit.WithRejectHandler(func(c *gin.Context, r *core.Rejection) { reject(newSuiteCall(c, nil), r) })
	},
	Guard: func(admits func(conformance.Call) bool) gin.HandlerFunc {
		return func(c *gin.Context) {
			if !admits(newSuiteCall(c, nil)) {
				c.Abort()
			}
		}
	},
}

type suiteCall struct {
	conformance.HTTPCall
	c      *gin.Context
	router *gin.Engine
}

func newSuiteCall(c *gin.Context, router *gin.Engine) suiteCall {
	return suiteCall{conformance.HTTPCall{Writer: c.Writer, Request: c.Request, Admitted: ginlimit.From(c)}, c, router}
}

func (s suiteCall) Param(name string) string { return s.c.Param(name) }

func (s suiteCall) Bind(login *conformance.Login) error { return s.c.ShouldBind(login) }

func (s suiteCall) FormValue(name string) string { return s.c.DefaultPostForm(name, s.c.Query(name)) }

func (s suiteCall) Respond(status int, body string) { s.c.String(status, "%s", body) }

func (s suiteCall) Fail(status int) { _ = s.c.AbortWithError(status, errors.New("failed")) }

func (s suiteCall) Reroute(path string) {
	s.c.Request.URL.Path = path
	s.router.HandleContext(s.c)
}
