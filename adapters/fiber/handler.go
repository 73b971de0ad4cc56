package fiberlimit

import (
	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/utils"
	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/kit/fiberkit"
	"github.com/penstock-go/penstock/core"
)

// From returns the request's admission, which stays valid after the handler has
// returned; c does not. Without an admission it returns nil, whose methods
// return core.ErrNoAdmission.
func From(c *fiber.Ctx) *core.Admission { return fiberkit.From(c.Context()) }

var adapter = fiberkit.Adapter[*fiber.Ctx]{
	RequestCtx:  (*fiber.Ctx).Context,
	UserContext: (*fiber.Ctx).UserContext,
	Server:      func(c *fiber.Ctx) *fasthttp.Server { return c.App().Server() },
	String:      utils.UnsafeString,
	Bytes:       utils.UnsafeBytes,
}

func handler(m *mount) fiber.Handler {
	return func(c *fiber.Ctx) error { return adapter.Serve(m, c) }
}
