// Package body reads from a request's body without taking anything from the handler.
package body

import (
	"errors"
	"io"
	"net/http"
)

// ErrConsumed is a body that an earlier middleware has read, and not put back.
// The handler may still get its values, so it must not pass for an empty one.
var ErrConsumed = errors.New("penstock: the request body was read before the rate limiter could see it")

// CheckLength refuses a body by its Content-Length, which is negative if there is none.
func CheckLength(length, limit int64) error {
	if length > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	return nil
}

// Replay is a body whose start has been looked at. It reads as the whole body
// would have, up to the same error.
type Replay struct {
	source io.Reader
	unread []byte
	err    error // what source gave after the start, or nil if it has more
}

func (r *Replay) Read(p []byte) (int, error) {
	switch {
	case len(r.unread) > 0:
		n := copy(p, r.unread)
		r.unread = r.unread[n:]
		return n, nil
	case r.err != nil:
		return 0, r.err
	}
	return r.source.Read(p)
}

// Discard lets go of the start, for a request that no handler will see.
func (r *Replay) Discard() { r.unread = nil }

// Close closes the source.
func (r *Replay) Close() error {
	if closer, ok := r.source.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Ended reports whether the whole body has arrived.
func (r *Replay) Ended() bool { return errors.Is(r.err, io.EOF) }
