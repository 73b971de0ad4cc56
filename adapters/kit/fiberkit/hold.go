package fiberkit

import (
	"runtime"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/socket"
	"github.com/penstock-go/penstock/core/driver"
)

// nextHolding runs the handlers, and finishes the hold when their response has ended.
func (a *Adapter[C]) nextHolding(c C, ctx *fasthttp.RequestCtx, hold *driver.Hold) error {
	returned := false
	defer func() {
		if !returned {
			hold.Finish(fasthttp.StatusInternalServerError)
		}
	}()
	err := c.Next()
	returned = true

	endsLater := ctx.Response.IsBodyStream() || (err != nil && hold.NeedsStatus())
	if err == nil && ctx.Response.IsBodyStream() {
		hold.Responded(ctx.Response.StatusCode())
	}
	switch {
	case ctx.LastTimeoutErrorResponse() != nil: // fasthttp sends that, and abandons the request
		hold.Finish(ctx.LastTimeoutErrorResponse().StatusCode())
	case ctx.Hijacked() && isBridged(ctx): // a bridge never calls the hijack handler
		hold.Finish(0)
	case ctx.Hijacked():
		finishOnClose(ctx, hold).watchHijack(a.Server(c).KeepHijackedConns)
	case endsLater && isBridged(ctx):
		finishBridged(&ctx.Response, hold, err != nil)
	case endsLater:
		finishOnClose(ctx, hold)
	case hold.IsPreflight():
		allowsOrigin := len(ctx.Response.Header.Peek(fasthttp.HeaderAccessControlAllowOrigin)) > 0
		hold.FinishPreflight(ctx.Response.StatusCode(), allowsOrigin, len(ctx.Response.Body()) > 0)
	default:
		hold.Finish(ctx.Response.StatusCode())
	}
	return err
}

// closer finishes a hold. It is kept among the request's values, which fasthttp
// closes when it has sent the last byte, or when the hijack handler has returned.
type closer struct {
	ctx     *fasthttp.RequestCtx
	hold    *driver.Hold
	cleanup runtime.Cleanup

	// These are for a hijacked connection.
	hijacked    bool
	stopPolling func()
	kept        *socket.Socket // set if it may stay open after the hijack handler has returned
}

func finishOnClose(ctx *fasthttp.RequestCtx, hold *driver.Hold) *closer {
	c := &closer{ctx: ctx, hold: hold}
	ctx.SetUserValue(c, c) // under a key of its own, as a value that is replaced is never closed
	// The last resort, for a request that fasthttp drops without closing its values.
	c.cleanup = runtime.AddCleanup(c, func(hold *driver.Hold) { go hold.Finish(0) }, hold)
	return c
}

const longestHijackPause = 2 * time.Second

// watchHijack is for the hijack that never happens, because the client has reset
// the connection or asked to close it. fasthttp then closes the socket, and nothing else.
func (c *closer) watchHijack(keptOpen bool) {
	c.hijacked = true
	c.hold.Responded(c.status())
	s, ok := socket.Of(c.ctx.Conn())
	if !ok {
		return
	}
	c.stopPolling = finishWhen(s.Closed, c.hold, c.status())
	if keptOpen {
		c.kept = &s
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

func (c *closer) status() int {
	status := c.ctx.Response.StatusCode()
	if c.hijacked && status == fasthttp.StatusOK {
		return 0 // that is fasthttp's default, and what the hijack handler writes is not known
	}
	return status
}

// Close is called by fasthttp, while the response can still be read.
func (c *closer) Close() error {
	c.cleanup.Stop()
	if c.stopPolling != nil {
		c.stopPolling()
	}
	if c.kept != nil && !c.kept.Ended() {
		finishWhen(c.kept.Ended, c.hold, c.status())
	} else {
		c.hold.Finish(c.status())
	}
	return nil
}
