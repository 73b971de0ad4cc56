package fiberlimit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gofiber/fiber/v2"

	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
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

	app := fiber.New()
	app.Use(fiberlimit.Middleware(engine))
	app.Get("/api/products", func(c *fiber.Ctx) error { return c.SendString("teapot") })

	for range 3 {
		response, err := app.Test(httptest.NewRequest(http.MethodGet, "/api/products", nil))
		if err != nil {
			fmt.Println(err)
			return
		}
		response.Body.Close()
		fmt.Println(response.StatusCode, response.Header.Get("X-RateLimit-Remaining"))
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

	identify := func(*fiber.Ctx) core.Identity { return core.Identity{User: "ann"} } // as your authentication found
	app := fiber.New()
	app.Post("/chat", fiberlimit.Require(engine, "tokens", fiberlimit.WithIdentity(identify)), func(c *fiber.Ctx) error {
		return fiberlimit.From(c).Settle("tokens", 30)
	})

	for range 2 {
		response, err := app.Test(httptest.NewRequest(http.MethodPost, "/chat", nil), -1)
		if err != nil {
			fmt.Println(err)
			return
		}
		response.Body.Close()
		fmt.Println(response.Header.Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 900
	// 870
}
