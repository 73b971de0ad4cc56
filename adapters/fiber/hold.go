package fiberlimit

import (
	"runtime"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/socket"
	"github.com/penstock-go/penstock/core/driver"
)

// nextHolding runs the handlers, and finishes the hold when their response has ended.
func nextHolding(c *fiber.Ctx, hold *driver.Hold) error {
	returned := false
	defer func() {
		if !returned {
			hold.Finish(fiber.StatusInternalServerError)
		}
	}()
	err := c.Next()
	returned = true

	switch ctx := c.Context(); {
	case ctx.LastTimeoutErrorResponse() != nil: // fasthttp sends that, and abandons the request
		hold.Finish(ctx.LastTimeoutErrorResponse().StatusCode())
	case ctx.Hijacked():
		finishLater(ctx, hold).watchHijack(c.App().Server().KeepHijackedConns)
	case ctx.Response.IsBodyStream() || (err != nil && hold.NeedsStatus()):
		finishLater(ctx, hold)
	default:
		hold.Finish(ctx.Response.StatusCode())
	}
	return err
}

// ending is kept among a request's values, which fasthttp closes when it has
// sent the last byte, or when the hijack handler has returned.
type ending struct {
	ctx     *fasthttp.RequestCtx
	hold    *driver.Hold
	cleanup runtime.Cleanup

	// These are for a hijacked connection.
	hijacked    bool
	stopPolling func()
	kept        *socket.Socket // it may stay open after the hijack handler
}

func finishLater(ctx *fasthttp.RequestCtx, hold *driver.Hold) *ending {
	e := &ending{ctx: ctx, hold: hold}
	ctx.SetUserValue(e, e) // its own key, as a value that is replaced is never closed
	// The last resort, for a request that fasthttp drops without closing its values.
	e.cleanup = runtime.AddCleanup(e, func(hold *driver.Hold) { go hold.Finish(0) }, hold)
	return e
}

const longestHijackPause = 2 * time.Second

// watchHijack is for the hijack that never happens, because the client has reset
// the connection or asked to close it. fasthttp then closes the socket, and nothing else.
func (e *ending) watchHijack(kept bool) {
	e.hijacked = true
	s, ok := socket.Of(e.ctx.Conn())
	if !ok {
		return
	}
	if e.stopPolling = finishWhen(s.Closed, e.hold, e.status()); kept {
		e.kept = &s
	}
}

func finishWhen(ended func() bool, hold *driver.Hold, status int) (stop func()) {
	return socket.Poll(longestHijackPause, func() bool {
		if !ended() {
			return false
		}
		hold.Finish(status)
		return true
	})
}

func (e *ending) status() int {
	status := e.ctx.Response.StatusCode()
	if e.hijacked && status == fiber.StatusOK {
		return 0 // fasthttp's default; what the hijack handler writes is not known
	}
	return status
}

// Close is called by fasthttp, while the response can still be read.
func (e *ending) Close() error {
	e.cleanup.Stop()
	if e.stopPolling != nil {
		e.stopPolling()
	}
	if e.kept != nil && !e.kept.Ended() {
		finishWhen(e.kept.Ended, e.hold, e.status())
	} else {
		e.hold.Finish(e.status())
	}
	return nil
}
