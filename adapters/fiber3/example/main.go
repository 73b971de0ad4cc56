// This is a small shop on fiber v3, limited by policies/shop.hcl.
package main

import (
	"log"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/recover"

	fiberlimit "github.com/penstock-go/penstock/adapters/fiber3"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()

	app := fiber.New()
	app.Use(recover.New(), fiberlimit.Middleware(engine))
	for path, answer := range shop.Endpoints {
		app.Get(path, func(c fiber.Ctx) error { return c.JSON(answer) })
	}

	shop.Announce(listener, "")
	log.Fatal(app.Listener(listener, fiber.ListenConfig{DisableStartupMessage: true}))
}
