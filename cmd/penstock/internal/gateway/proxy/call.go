package proxy

import (
	"context"
	"net/http"
	"time"
)

// Timeouts bound how long a caller may keep a request from going on.
type Timeouts struct {
	// Stall is the longest time for one read of a body, or one write of an answer.
	Stall time.Duration
	// Idle is the longest silence of a gRPC caller whose answer has not begun.
	Idle time.Duration
}

// Front returns the handler that stands ahead of the limiter. It gives the
// limiter and the Proxy one spelling of each request, and times the caller.
func Front(next http.Handler, timeouts Timeouts) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{ResponseWriter: w, timeouts: &timeouts, http1: r.ProtoMajor == 1, grpc: isGRPC(r)}
		ctx, body := context.WithValue(r.Context(), callKey{}, c), r.Body
		if r.ContentLength != 0 {
			ctx, c.body = watchBody(ctx, r, c)
			body = c.body
			defer c.body.detach()
		}
		r = r.WithContext(ctx)
		r.URL, r.Body = settledURL(r.URL), body
		reduceConnection(r.Header)
		c.methodOverride = takeMethodOverride(r)

		next.ServeHTTP(c, r)
		if c.broken {
			panic(http.ErrAbortHandler)
		}
		c.limitWrite() // the server has yet to send what is buffered
	})
}

// call is the caller's side of one request, from before the limiter to after it.
//
// It times each read and write rather than the whole, so that a caller who stalls
// gives its permits back, while a queue, a stream or a websocket may take any time.
type call struct {
	http.ResponseWriter
	timeouts    *Timeouts
	http1, grpc bool
	body        *callBody // nil if the request has none
	upstream    *upstream // nil unless the request is forwarded
	// methodOverride is the header, if any, that has named another method.
	methodOverride string
	// broken says that the response must not look complete.
	broken bool
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

func (c *call) control() *http.ResponseController {
	return http.NewResponseController(c.ResponseWriter)
}

// Unwrap is for http.ResponseController.
func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *call) limitWrite() {
	limit := c.timeouts.Stall
	if c.body != nil && c.upstream == nil {
		limit *= 2 // before it sends a refusal, the server waits as long for the body
	}
	// A deadline that cannot be set belongs to a closed connection, which the write then reports.
	_ = c.control().SetWriteDeadline(time.Now().Add(limit))
}

// endWrite lifts HTTP/2's deadline, which ends a stream even while nothing is being written.
func (c *call) endWrite() {
	if !c.http1 {
		_ = c.control().SetWriteDeadline(time.Time{})
	}
}

func (c *call) WriteHeader(status int) {
	switch {
	case status < http.StatusOK:
		c.limitWrite()
		defer c.endWrite()
	case c.http1 && c.body != nil:
		c.answerEarly()
	}
	c.ResponseWriter.WriteHeader(status)
}

// answerEarly prepares for an HTTP/1 answer that begins while the caller may still be sending.
func (c *call) answerEarly() {
	if c.upstream == nil {
		c.body.abandon()
	}
	if c.body.inUse() {
		// Left alone, the server would read and discard the rest of the body.
		_ = c.control().EnableFullDuplex()
		c.Header().Set("Connection", "close")
	}
}

func (c *call) Write(p []byte) (int, error) {
	c.limitWrite()
	defer c.endWrite()
	return c.ResponseWriter.Write(p)
}

// FlushError is for http.ResponseController.
func (c *call) FlushError() error {
	c.limitWrite()
	defer c.endWrite()
	return c.control().Flush()
}
