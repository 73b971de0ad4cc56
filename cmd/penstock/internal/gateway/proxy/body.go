package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// forever is the patience that has no end.
const forever time.Duration = 0

// callBody is a request's body, with a deadline for each read. The transport and
// the limiter read it on goroutines of their own, which may outlive the handler.
type callBody struct {
	io.ReadCloser
	// cancel makes a caller whose body stalls or is malformed like one who has left.
	cancel context.CancelFunc
	// isStream says that the caller has declared no length.
	isStream bool

	mu        sync.Mutex
	call      *call         // nil once the handler has returned
	patience  time.Duration // for one read
	err       error
	abandoned bool
	reading   bool
	readEnds  sync.Cond
}

func watchBody(ctx context.Context, r *http.Request, c *call) (context.Context, *callBody) {
	b := &callBody{ReadCloser: r.Body, isStream: r.ContentLength < 0, call: c, patience: c.timeouts.Stall}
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
	b.limitRead()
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

func (b *callBody) limitRead() {
	if b.patience == forever {
		b.setDeadline(time.Time{})
	} else {
		b.setDeadline(time.Now().Add(b.patience))
	}
}

// rest sets the deadline for the time between reads. HTTP/1 keeps one until the
// body's end, for the server's own reading of a body that nobody wanted.
func (b *callBody) rest() {
	switch {
	case !b.call.http1 || errors.Is(b.err, io.EOF):
		b.setDeadline(time.Time{})
	case b.err == nil:
		b.setDeadline(time.Now().Add(b.call.timeouts.Stall))
	}
}

// allowSilence changes how long a read may wait, the present one included, if the
// body is a stream. A caller who has declared a length owes it without a pause.
func (b *callBody) allowSilence(patience time.Duration) {
	if b == nil || !b.isStream {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.patience = patience
	if b.reading {
		b.limitRead()
	}
}

// abandon leaves the rest of the body to the server, unless it is being read.
func (b *callBody) abandon() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil && !b.reading {
		b.err, b.abandoned = http.ErrBodyReadAfterClose, true
	}
}

// inUse reports whether the body may still be read, or has failed halfway.
func (b *callBody) inUse() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.abandoned && !errors.Is(b.err, io.EOF)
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
		b.setDeadline(time.Now().Add(b.call.timeouts.Stall))
	}
	b.call, b.err = nil, cmp.Or(b.err, http.ErrBodyReadAfterClose)
}
