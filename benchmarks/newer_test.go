package benchmarks

import (
	"net/http"
	"testing"
	"time"

	"github.com/gofiber/fiber/v3"
	fiberpeer "github.com/gofiber/fiber/v3/middleware/limiter"
	"github.com/labstack/echo/v5"
	echopeer "github.com/labstack/echo/v5/middleware"

	echolimit "github.com/penstock-go/penstock/adapters/echo5"
	fiberlimit "github.com/penstock-go/penstock/adapters/fiber3"
	"github.com/penstock-go/penstock/core"
)

// This file has echo v5 and fiber v3, whose packages have the names of the older versions.

func outerEcho5(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c *echo.Context) error {
		c.Response().Header()[outerHeader] = outerValue
		err := next(c)
		lastStatus = c.Response().(*echo.Response).Status
		return err
	}
}

func innerEcho5(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c *echo.Context) error { return next(c) }
}

func outerFiber3(c fiber.Ctx) error {
	c.Set(outerHeader, outerValue[0])
	err := c.Next()
	lastStatus = c.Response().StatusCode()
	return err
}

func innerFiber3(c fiber.Ctx) error { return c.Next() }

func echo5Server(t traffic, middleware ...echo.MiddlewareFunc) server {
	e := echo.New()
	e.Use(between[echo.MiddlewareFunc](outerEcho5, middleware, innerEcho5)...)
	eachRoute(func(path string) { e.GET(path, func(c *echo.Context) error { return c.NoContent(http.StatusOK) }) })
	return serveHTTP(e, t)
}

func fiber3Server(t traffic, middleware ...fiber.Handler) server {
	app := fiber.New()
	for _, m := range between[fiber.Handler](outerFiber3, middleware, innerFiber3) {
		app.Use(m)
	}
	eachRoute(func(path string) { app.Get(path, func(fiber.Ctx) error { return nil }) })
	return serveFastHTTP(app.Handler(), t)
}

// In v5, echo's own limiter writes quota headers.
var echo5Contenders = []contender{
	{"none", func(_ *testing.B, t traffic, _ int) server { return echo5Server(t) }},
	{"penstock", func(b *testing.B, t traffic, limit int) server {
		return echo5Server(t, echolimit.Middleware(serviceEngine(b, limit, core.XRateLimit)))
	}},
	{"built_in", func(_ *testing.B, t traffic, limit int) server {
		config := echopeer.RateLimiterMemoryStoreConfig{Rate: float64(limit) / 3600, Burst: limit, ExpiresIn: time.Hour}
		return echo5Server(t, echopeer.RateLimiter(echopeer.NewRateLimiterMemoryStoreWithConfig(config)))
	}},
}

var fiber3Contenders = []contender{
	{"none", func(_ *testing.B, t traffic, _ int) server { return fiber3Server(t) }},
	{"penstock", func(b *testing.B, t traffic, limit int) server {
		return fiber3Server(t, fiberlimit.Middleware(serviceEngine(b, limit, headersLikeFiber(limit))))
	}},
	{"built_in", func(_ *testing.B, t traffic, limit int) server {
		return fiber3Server(t, fiberpeer.New(fiberpeer.Config{Max: limit, Expiration: time.Hour}))
	}},
}
