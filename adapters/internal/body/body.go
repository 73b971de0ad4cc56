// Package body reads from a request's body without taking anything from the handler.
package body

import (
	"bytes"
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
	start  []byte
	err    error // what source gave after start, or nil if it has more
	unread bytes.Reader
}

// Peek reads source to its end, or to just past limit. length is the
// Content-Length: negative if there is none, and 0 if it is not to be checked.
func Peek(source io.Reader, length, limit int64) (*Replay, []byte, error) {
	r := &Replay{source: source}
	r.start, r.err = io.ReadAll(io.LimitReader(source, max(limit, limit+1))) // max, as the sum may overflow
	r.unread.Reset(r.start)
	got := int64(len(r.start))
	if r.err != nil || got > limit {
		return r, r.start, r.err
	}
	r.err = io.EOF
	if got < length || (got == 0 && length < 0) {
		return r, r.start, ErrConsumed
	}
	return r, r.start, nil
}

func (r *Replay) Read(p []byte) (int, error) {
	switch {
	case r.unread.Len() > 0:
		return r.unread.Read(p)
	case r.err != nil:
		return 0, r.err
	}
	return r.source.Read(p)
}

// Close closes the source.
func (r *Replay) Close() error {
	if closer, ok := r.source.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Ended reports whether the source has nothing more to give.
func (r *Replay) Ended() bool { return r.err != nil }
