package relaylimit_test

import (
	"net/http"
	"strings"
	"testing"

	"example.com/outsider/relay"
	"example.com/outsider/relaylimit"

	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
)

func TestConformance(t *testing.T) { conformance.Run(t, conformance.Harness{Build: build}) }

func build(app conformance.App) conformance.Server {
	var router relay.Router
	for _, route := range app.Routes {
		pattern := strings.TrimSpace(route.Method + " " + route.Pattern("{%s}", "{rest...}"))
		handler := func(c *relay.Context) { route.Handle(callOf(c)) }
		router.Add(pattern, relay.Chain(handler, adapter.Chain(app.Engine, route.Use)...))
	}
	root := relay.Chain(router.Route, adapter.Chain(app.Engine, app.Use)...)
	if app.Log != nil {
		root = relay.Chain(root, logging(app.Log))
	}
	return &http.Server{Handler: relay.Chain(root, recovery)}
}

var adapter = conformance.Adapter[relay.Middleware, relaylimit.Option]{
	Middleware: relaylimit.Middleware, BeforeAuth: relaylimit.BeforeAuth, Require: relaylimit.Require, WithAdmission: relaylimit.WithAdmission,
	WithIdentity: func(identify func(conformance.Call) core.Identity) relaylimit.Option {
		return relaylimit.WithIdentity(func(c *relay.Context) core.Identity { return identify(callOf(c)) })
	},
	WithRejectHandler: func(reject func(conformance.Call, *core.Rejection)) relaylimit.Option {
		return relaylimit.WithRejectHandler(func(c *relay.Context, r *core.Rejection) { reject(callOf(c), r) })
	},
	Guard: func(admits func(conformance.Call) bool) relay.Middleware {
		return func(c *relay.Context, next relay.Handler) {
			if admits(callOf(c)) {
				next(c)
			}
		}
	},
}

func callOf(c *relay.Context) conformance.Call {
	return conformance.HTTPCall{Writer: c.Writer, Request: c.Request, Admitted: relaylimit.From(c)}
}

func recovery(c *relay.Context, next relay.Handler) {
	defer func() {
		if recover() != nil {
			c.Writer.WriteHeader(http.StatusInternalServerError)
		}
	}()
	next(c)
}

func logging(log func(status int)) relay.Middleware {
	return func(c *relay.Context, next relay.Handler) {
		w := &statusWriter{c.Writer, http.StatusOK}
		c.Writer = w
		next(c)
		log(w.status)
	}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}
