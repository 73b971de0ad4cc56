package conformance_test

import (
	"fmt"
	"net/http"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
)

// A harness for middleware of net/http. In a test, give it to Run.
func ExampleNetHTTP() {
	callOf := func(w http.ResponseWriter, r *http.Request) conformance.Call {
		return conformance.HTTPCall{Writer: w, Request: r}
	}
	apps := conformance.NetHTTP[httplimit.Option]{
		From: httplimit.From,
		Adapter: conformance.Adapter[func(http.Handler) http.Handler, httplimit.Option]{
			Middleware:    httplimit.Middleware,
			BeforeAuth:    httplimit.BeforeAuth,
			Require:       httplimit.Require,
			WithAdmission: httplimit.WithAdmission,
			WithIdentity: func(identify func(conformance.Call) core.Identity) httplimit.Option {
				return httplimit.WithIdentity(func(r *http.Request) core.Identity { return identify(callOf(nil, r)) })
			},
			WithRejectHandler: func(reject func(conformance.Call, *core.Rejection)) httplimit.Option {
				return httplimit.WithRejectHandler(func(w http.ResponseWriter, r *http.Request, rejection *core.Rejection) {
					reject(callOf(w, r), rejection)
				})
			},
		},
	}
	harness := conformance.Harness{Build: apps.Build}

	for _, c := range conformance.Cases("mounts/Require adds") {
		fmt.Printf("%s: error %v\n", c.Name, c.Check(harness))
	}
	// Output:
	// mounts/Require adds a policy to one route: error <nil>
}
