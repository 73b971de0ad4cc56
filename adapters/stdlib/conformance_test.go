package httplimit_test

import (
	"net/http"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/everystore"
)

func TestConformance(t *testing.T) { everystore.Run(t, suiteOnServeMux().Build) }

func TestConformanceOnChi(t *testing.T) { everystore.Run(t, suiteOnChi().Build) }

func TestConformanceOnChiWithCleanedPaths(t *testing.T) {
	conformance.Run(t, conformance.Harness{Build: suiteOnChi(middleware.CleanPath, middleware.StripSlashes).Build}, "spellings/")
}

func suiteOnServeMux() conformance.NetHTTP[httplimit.Option] {
	return conformance.NetHTTP[httplimit.Option]{
		From: httplimit.From,
		Adapter: conformance.Adapter[func(http.Handler) http.Handler, httplimit.Option]{
			Middleware: httplimit.Middleware, BeforeAuth: httplimit.BeforeAuth, Require: httplimit.Require, WithAdmission: httplimit.WithAdmission,
			WithIdentity: func(identify func(conformance.Call) core.Identity) httplimit.Option {
				return httplimit.WithIdentity(func(r *http.Request) core.Identity { return identify(conformance.HTTPCall{Request: r}) })
			},
			WithRejectHandler: func(reject func(conformance.Call, *core.Rejection)) httplimit.Option {
				return httplimit.WithRejectHandler(func(w http.ResponseWriter, r *http.Request, rejection *core.Rejection) {
					reject(conformance.HTTPCall{Writer: w, Request: r}, rejection)
				})
			},
		},
	}
}

func suiteOnChi(afterLimits ...func(http.Handler) http.Handler) conformance.NetHTTP[httplimit.Option] {
	suite := suiteOnServeMux()
	suite.Router = func(limits func(http.Handler) http.Handler, routes []conformance.Route, handler func(conformance.Route) http.Handler) http.Handler {
		router := chi.NewRouter()
		router.Use(limits)
		router.Use(afterLimits...)
		for _, route := range routes {
			if pattern := route.Pattern("{%s}", "*"); route.Method == "" {
				router.Handle(pattern, handler(route))
			} else {
				router.Method(route.Method, pattern, handler(route))
			}
		}
		return router
	}
	return suite
}
