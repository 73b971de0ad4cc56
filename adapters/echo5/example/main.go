// This is a small shop on echo v5, limited by policies/shop.hcl.
package main

import (
	"log"
	"net/http"

	"github.com/labstack/echo/v5"

	echolimit "github.com/penstock-go/penstock/adapters/echo5"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()

	e := echo.New()
	e.Use(echolimit.Middleware(engine))
	for path, answer := range shop.Endpoints {
		e.GET(path, func(c *echo.Context) error { return c.JSON(http.StatusOK, answer) })
	}

	shop.Announce(listener, "")
	log.Fatal(http.Serve(listener, e))
}
