// This is a small shop on fiber, limited by policies/shop.hcl.
package main

import (
	"log"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/recover"

	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()

	app := fiber.New(fiber.Config{DisableStartupMessage: true})
	app.Use(recover.New(), fiberlimit.Middleware(engine))
	for path, answer := range shop.Endpoints {
		app.Get(path, func(c *fiber.Ctx) error { return c.JSON(answer) })
	}

	shop.Announce(listener, "")
	log.Fatal(app.Listener(listener))
}
