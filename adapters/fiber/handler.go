package fiberlimit

import (
	"sync"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/utils"
	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

type (
	admissionKey struct{}
	visitKey     struct{}
)

// From returns the request's admission, which stays valid after the handler has
// returned; c does not. Without an admission it returns nil, whose methods
// return core.ErrNoAdmission.
func From(c *fiber.Ctx) *core.Admission {
	admission, _ := c.Locals(admissionKey{}).(*core.Admission)
	return admission
}

var visits = sync.Pool{New: func() any { return new(visit) }}

func handler(l *limiter) fiber.Handler {
	return func(c *fiber.Ctx) error {
		ctx := c.Context()
		v, entered := ctx.UserValue(visitKey{}).(*visit)
		if !entered {
			v = visits.Get().(*visit)
			ctx.SetUserValue(visitKey{}, v)
			defer leave(ctx, v)
		}
		v.Context = c
		x := &v.Exchange
		outcome := l.Decide(&v.Visit, v)
		ownRejection := outcome == driver.Refused && l.Reject != nil
		for name, lines := range x.Headers {
			if !ownRejection || gate.PrecedesRejectHandler(name) {
				setHeader(&ctx.Response.Header, name, lines)
			}
		}
		if ownRejection {
			return l.Reject(c.Status(x.Status()), x.Rejection())
		}
		if outcome != driver.Admitted {
			return c.Status(x.Status()).Send(x.Body())
		}
		if admission := x.Admission(); admission != nil {
			ctx.SetUserValue(admissionKey{}, admission)
		}
		if hold := x.Hold(); hold != nil {
			return nextHolding(c, hold)
		}
		return c.Next()
	}
}

func leave(ctx *fasthttp.RequestCtx, v *visit) {
	ctx.SetUserValue(visitKey{}, nil)
	v.Reset()
	visits.Put(v)
}

func setHeader(header *fasthttp.ResponseHeader, name string, lines []string) {
	if name == fiber.HeaderContentType {
		header.SetContentType(lines[0]) // spares SetCanonical's search for it
	} else {
		header.SetCanonical(utils.UnsafeBytes(name), utils.UnsafeBytes(lines[0])) // which copies both
	}
	for _, line := range lines[1:] {
		header.Add(name, line)
	}
}
