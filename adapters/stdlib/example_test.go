package httplimit_test

import (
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
