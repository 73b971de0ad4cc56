package httpkit

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/driver"
)

const allowOrigin = "Access-Control-Allow-Origin"

// Hold follows a response, and finishes the engine's hold when the handler has
// returned and any connection that it hijacked is closed:
//
//	hold, w := httpkit.Watch(w, r, x.Hold())
//	defer hold.FinishIfPanicking()
//	next.ServeHTTP(w, r)
//	hold.Returned(r.Context())
//
// An adapter whose framework has its own type of writer makes the Hold itself,
// and calls Init, and then Sent, Wrote and Hijack from a wrapper of that type.
type Hold struct {
	// Driver is the engine's hold.
	Driver *driver.Hold

	// header is the response's. It is kept only if the status matters.
	header http.Header
	// allowsOrigin and hasBody tell whether a preflight was answered as one.
	isPreflight           bool
	allowsOrigin, hasBody atomic.Bool

	// awaitsGRPC says that the response is gRPC's, and has had neither a code nor a message yet.
	awaitsGRPC atomic.Bool

	returned bool
	hijacked atomic.Bool
	// connections counts the hijacked ones that are open, less one once the handler has returned.
	connections atomic.Int32
	// status is the one that was sent, or 0.
	status atomic.Int32
	// awaited is set when the status is to come after the handler has returned. It stops the wait.
	awaited atomic.Pointer[func() bool]
}

// Init readies a zero Hold to follow the response that is written to w.
func (h *Hold) Init(held *driver.Hold, w http.ResponseWriter) {
	h.Driver = held
	if held.NeedsStatus() {
		h.header, h.isPreflight = w.Header(), held.IsPreflight()
	}
}

// Wrote notes that n bytes of the body have been written.
func (h *Hold) Wrote(n int) {
	if n <= 0 {
		return
	}
	if h.isPreflight {
		h.hasBody.Store(true)
	}
	if h.awaitsGRPC.Load() {
		h.awaitsGRPC.Store(false)
		h.Driver.Responded(http.StatusOK) // a stream must not keep its reservation open
	}
}

// noteHeader is called as the header goes out, since what is set afterwards does not reach the client.
func (h *Hold) noteHeader() {
	if h.header == nil {
		return
	}
	if h.isPreflight {
		h.allowsOrigin.Store(h.header.Get(allowOrigin) != "")
	}
	if h.status.Load() == http.StatusOK && isGRPC(h.header) {
		h.awaitsGRPC.Store(true)
		h.noteGRPCStatus()
	}
}

// noteGRPCStatus has a gRPC response's code stand for its status, if it is there by now.
func (h *Hold) noteGRPCStatus() {
	if status := grpcStatus(h.header); status != 0 {
		h.awaitsGRPC.Store(false)
		h.Driver.Responded(status)
	}
}

// Sent notes a status that goes to the client. The first final one stands.
func (h *Hold) Sent(status int) {
	final := status >= http.StatusOK || status == http.StatusSwitchingProtocols
	if !final || h.status.Load() != 0 {
		return
	}
	first := h.status.CompareAndSwap(0, int32(status))
	if !first {
		return
	}
	h.noteHeader()
	if stopWaiting := h.awaited.Load(); stopWaiting != nil {
		(*stopWaiting)()
		h.Driver.Finish(status)
		return
	}
	if !h.awaitsGRPC.Load() {
		h.Driver.Responded(status)
	}
}

// Unanswered reports whether no status has been sent, and the connection has not been hijacked.
func (h *Hold) Unanswered() bool { return h.status.Load() == 0 && !h.hijacked.Load() }

// Returned says that the handler has returned. A response that still has no status is a 200,
// unless the request's context has ended: a client must not take back a reservation by leaving.
func (h *Hold) Returned(ctx context.Context) {
	h.returned = true
	if h.Unanswered() && ctx.Err() == nil {
		h.status.Store(http.StatusOK)
		h.noteHeader()
	}
	if h.awaitsGRPC.Load() {
		h.noteGRPCStatus()
		h.Driver.Finish(0) // with no code at all, the reservation stands
	}
	h.partEnded()
}

// FinishIfPanicking is to be deferred before the handler is called. It does
// nothing after Returned or AwaitStatus.
func (h *Hold) FinishIfPanicking() {
	if !h.returned {
		h.Driver.Finish(http.StatusInternalServerError)
	}
}

// partEnded is called once for the handler, and once for each connection that it hijacked.
func (h *Hold) partEnded() {
	if h.connections.Add(-1) < 0 {
		h.Driver.FinishPreflight(int(h.status.Load()), h.allowsOrigin.Load(), h.hasBody.Load() || h.hijacked.Load())
	}
}

// How long a status may still come after the request's context has ended.
const (
	// The server ends its own context when the response is complete or the client has left.
	graceAfterRequest = 100 * time.Millisecond
	// A timeout middleware ends its context as it returns, before an error handler has even begun.
	graceAfterTimeout = 5 * time.Second
)

// AwaitStatus stands in for Returned when the handler has left an error for code
// further out to answer. The hold is finished by the next call of Sent. If none comes
// by the end of the request, it is finished with the status that unsent returns then.
// That is 0 for a status that is not known, so that the reservation stands.
func (h *Hold) AwaitStatus(ctx context.Context, unsent func() int) {
	h.returned = true
	grace := graceAfterRequest
	if !endsWithRequest(ctx) {
		grace = graceAfterTimeout
	}
	giveUp := func() { h.Driver.Finish(unsent()) }
	var stopWaiting func() bool
	if ctx.Done() == nil {
		stopWaiting = time.AfterFunc(grace, giveUp).Stop
	} else {
		stopWaiting = context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })
	}
	h.awaited.Store(&stopWaiting)
}

// endsWithRequest reports whether the end of ctx can be taken for that of the request.
func endsWithRequest(ctx context.Context) bool {
	_, hasDeadline := ctx.Deadline()
	return !hasDeadline && ctx.Done() != nil && ctx.Err() == nil
}
