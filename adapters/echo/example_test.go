package echolimit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/labstack/echo/v4"

	echolimit "github.com/penstock-go/penstock/adapters/echo"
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

	e := echo.New()
	e.Use(echolimit.Middleware(engine))
	e.GET("/api/products", func(c echo.Context) error { return c.String(http.StatusOK, "teapot") })

	for range 3 {
		w := httptest.NewRecorder()
		e.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/products", nil))
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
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

	identify := func(echo.Context) core.Identity { return core.Identity{User: "ann"} } // as your authentication found
	chat := func(c echo.Context) error { return echolimit.From(c).Settle("tokens", 30) }
	e := echo.New()
	e.POST("/chat", chat, echolimit.Require(engine, "tokens", echolimit.WithIdentity(identify)))

	for range 2 {
		w := httptest.NewRecorder()
		e.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/chat", nil))
		fmt.Println(w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 900
	// 870
}
