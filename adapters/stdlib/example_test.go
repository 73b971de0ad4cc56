package httplimit_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
)

func ExampleMiddleware() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}}},
		Routes:   []core.Route{{Pattern: "/api/*", Policies: []string{"api"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/products", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "teapot") })
	handler := httplimit.Middleware(engine)(mux)

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/products", nil))
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
}

func ExampleTransport() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "provider", Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}}},
		Global:   []string{"provider"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer provider.Close()

	client := &http.Client{Transport: httplimit.Transport(engine, http.DefaultTransport)}
	for range 3 {
		response, err := client.Get(provider.URL)
		if refused, ok := errors.AsType[*core.RefusedError](err); ok {
			fmt.Println("not sent:", refused.Reason) // with a Queue, the call would have waited
			continue
		}
		response.Body.Close()
		fmt.Println(response.Status)
	}
	// Output:
	// 200 OK
	// 200 OK
	// not sent: limit_reached
}

// A policy reserves an estimate from each user's budget, and the handler reports the real cost.
func ExampleFrom() {
	engine, err := core.New(core.Config{Policies: []core.Policy{{
		Name:      "tokens",
		Algorithm: core.FixedWindow{Limit: 1000, Window: time.Hour},
		Key:       core.User(),
		Estimate:  core.Int(100),
	}}})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	identify := func(*http.Request) core.Identity { return core.Identity{User: "ann"} } // as your authentication found
	chat := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if err := httplimit.From(r).Settle("tokens", 30); err != nil {
			log.Print(err)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("POST /chat", httplimit.Require(engine, "tokens", httplimit.WithIdentity(identify))(chat))

	for range 2 {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/chat", nil))
		fmt.Println(w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 900
	// 870
}
