package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// callBody is a request's body, with a deadline for each read. The transport and
// the limiter read it on goroutines of their own, which may outlive the handler.
type callBody struct {
	io.ReadCloser
	// cancel makes a caller whose body stalls or is malformed like one who has left.
	cancel context.CancelFunc

	mu       sync.Mutex
	call     *call // nil once the handler has returned
	err      error
	reading  bool
	readEnds sync.Cond
}

func watchBody(ctx context.Context, body io.ReadCloser, c *call) (context.Context, *callBody) {
	b := &callBody{ReadCloser: body, call: c}
	b.readEnds.L = &b.mu
	ctx, b.cancel = context.WithCancel(ctx)
	b.rest()
	return ctx, b
}

func (b *callBody) Read(p []byte) (n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	b.setDeadline(time.Now().Add(b.call.stall))
	b.reading = true
	b.mu.Unlock()
	n, err = b.ReadCloser.Read(p)
	b.mu.Lock()
	b.reading = false
	b.readEnds.Broadcast()
	if err != nil && !errors.Is(err, io.EOF) {
		b.cancel()
	}
	if b.call != nil {
		b.err = err
		b.rest()
	}
	return n, err
}

func (b *callBody) setDeadline(at time.Time) { _ = b.call.control().SetReadDeadline(at) }

// rest sets the deadline for the time between reads. HTTP/1 keeps one until the
// body's end, for the server's own reading of a body that nobody wanted.
func (b *callBody) rest() {
	switch {
	case !b.call.http1 || errors.Is(b.err, io.EOF):
		b.setDeadline(time.Time{})
	case b.err == nil:
		b.setDeadline(time.Now().Add(b.call.stall))
	}
}

// staysInUse reports whether the body may be read after the response has begun. If not, it sees to that.
func (b *callBody) staysInUse(forwarded bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil && !forwarded && !b.reading {
		b.err = http.ErrBodyReadAfterClose
		return false
	}
	return !errors.Is(b.err, io.EOF)
}

// detach hands the body back to the server.
func (b *callBody) detach() {
	defer b.cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.call.http1 && b.reading {
		// The server would break off the read too, but then wait for the rest with no deadline.
		for b.reading {
			b.setDeadline(time.Unix(1, 0))
			b.readEnds.Wait()
		}
		b.setDeadline(time.Now().Add(b.call.stall))
	}
	b.call, b.err = nil, cmp.Or(b.err, http.ErrBodyReadAfterClose)
}
