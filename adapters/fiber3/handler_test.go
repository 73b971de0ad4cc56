package fiberlimit

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/timeout"
	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	"github.com/penstock-go/penstock/core"
)

func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, 0, func(e *core.Engine) func() {
		app := fiber.New()
		app.Get("/", BeforeAuth(e), Middleware(e), func(fiber.Ctx) error { return nil })
		serve, ctx := app.Handler(), new(fasthttp.RequestCtx)
		ctx.Request.SetRequestURI("/")
		return func() {
			ctx.Response.Reset()
			serve(ctx)
		}
	})
}

func TestPermitReturnsAfterATimeout(t *testing.T) {
	engine := adaptertest.Engine(t, 1, func(_ *core.Config, p *core.Policy) {
		p.Algorithm, p.Key = core.Concurrency{Limit: 1}, core.Everyone()
	})
	stuck := func(fiber.Ctx) error {
		<-t.Context().Done()
		return nil
	}
	app := fiber.New()
	app.Get("/", Middleware(engine), timeout.New(stuck, timeout.Config{Timeout: time.Millisecond}))
	for range 2 {
		response, err := app.Test(httptest.NewRequest(http.MethodGet, "/", nil), fiber.TestConfig{Timeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode == http.StatusTooManyRequests {
			t.Fatal("the request that timed out still has its permit")
		}
	}
}
