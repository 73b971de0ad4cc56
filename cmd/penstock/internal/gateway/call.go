package gateway

import (
	"context"
	"net/http"
	"time"
)

// call is the caller's side of one request, from before the limiter to after it.
//
// It times each read and write rather than the whole, so that a caller who stalls
// gives its permits back, while a queue, a stream or a websocket may take any time.
type call struct {
	http.ResponseWriter
	stall time.Duration
	http1 bool
	body  *callBody // nil if the request has none

	upstream *upstream
	// quota is the limiter's headers, set aside until the final response.
	quota     []headerLine
	quotaRoom [3]headerLine
	// broken says that the response must not look complete.
	broken bool
}

type headerLine struct {
	name   string
	values []string
}

type callKey struct{}

func callOf(r *http.Request) *call { return r.Context().Value(callKey{}).(*call) }

// serveCalls stands ahead of the limiter and the proxy.
func serveCalls(next http.Handler, stall time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{ResponseWriter: w, stall: stall, http1: r.ProtoMajor == 1}
		ctx, body := context.WithValue(r.Context(), callKey{}, c), r.Body
		if r.ContentLength != 0 {
			ctx, c.body = watchBody(ctx, body, c)
			body = c.body
			defer c.body.detach()
		}
		r = r.WithContext(ctx)
		r.URL, r.Body = settledURL(r.URL), body
		reduceConnection(r.Header)
		if next.ServeHTTP(c, r); c.broken {
			panic(http.ErrAbortHandler)
		}
		c.limitWrite() // the server has yet to send what is buffered
	})
}

func (c *call) control() *http.ResponseController {
	return http.NewResponseController(c.ResponseWriter)
}

// Unwrap is for http.ResponseController.
func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// A deadline that cannot be set belongs to a closed connection, which the read or write then reports.
func (c *call) limitWrite() {
	limit := c.stall
	if c.body != nil && c.upstream == nil {
		limit *= 2 // before it sends a refusal, the server waits as long for the body
	}
	_ = c.control().SetWriteDeadline(time.Now().Add(limit))
}

// endWrite lifts HTTP/2's deadline, which ends a stream even while nothing is being written.
func (c *call) endWrite() {
	if !c.http1 {
		_ = c.control().SetWriteDeadline(time.Time{})
	}
}

func (c *call) WriteHeader(status int) {
	if status < http.StatusOK {
		dropReports(c.Header())
		c.limitWrite()
		defer c.endWrite()
	} else if c.http1 && c.body != nil && c.body.staysInUse(c.upstream != nil) {
		// The answer comes while the caller still sends. Left alone, the server would eat the rest of the body.
		_ = c.control().EnableFullDuplex()
		c.Header().Set("Connection", "close")
	}
	c.ResponseWriter.WriteHeader(status)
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

// setQuotaAside takes the limiter's headers out of the proxy's reach: it would
// send them with a 1xx and then clear them, or add an upstream's own to them.
func (c *call) setQuotaAside() {
	h := c.Header()
	c.quota = c.quotaRoom[:0]
	for name, values := range h {
		c.quota = append(c.quota, headerLine{name, values})
	}
	clear(h)
}

func (c *call) restoreQuota(upstreams http.Header) {
	h := c.Header()
	for _, line := range c.quota {
		h[line.name] = line.values
		delete(upstreams, line.name)
	}
}
