// This is a small shop on echo, limited by policies/shop.hcl.
package main

import (
	"log"
	"net/http"

	"github.com/labstack/echo/v4"

	echolimit "github.com/penstock-go/penstock/adapters/echo"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()

	e := echo.New()
	e.Listener, e.HideBanner, e.HidePort = listener, true, true
	e.Use(echolimit.Middleware(engine))
	for path, answer := range shop.Endpoints {
		e.GET(path, func(c echo.Context) error { return c.JSON(http.StatusOK, answer) })
	}

	shop.Announce(listener, "")
	log.Fatal(e.Start(""))
}
