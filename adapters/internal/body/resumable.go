package body

import (
	"fmt"
	"io"
)

// A request can go on although its body has missed the deadline: one that was only searched for a
// method, or only read by a shadow policy. Its handler must still get the whole body, but a read
// that has been interrupted ruins the connection. So a resumable leaves the read running.

// PeekResumably is Peek for a source that may be read on another goroutine, even after the
// handler has returned. If an upload misses the deadline, the Replay still has all of it.
func (p *Peeker) PeekResumably(source io.ReadCloser, length, limit int64, sender Sender) (*Replay, []byte, error) {
	if 0 <= length && length < unmetered {
		return p.Peek(source, length, limit, sender) // a login is spared the goroutine
	}
	upload := &resumable{
		Sender: sender, Closer: source, source: source,
		buffers: make(chan []byte), results: make(chan Replay, 1), expired: make(chan struct{}, 1),
	}
	go readInto(upload.buffers, source, upload.results)
	replay, data, err := p.Peek(upload, length, limit, upload)
	close(upload.buffers)
	upload.buffers = nil
	if !upload.isPending {
		return replay, data, err
	}
	replay.err = nil
	return replay, nil, err
}

// readInto reads once into each buffer. A result reads as source would have before that.
func readInto(buffers <-chan []byte, source io.Reader, results chan<- Replay) {
	// No server recovers on this goroutine, so a panic in a middleware's reader would end the process.
	defer func() {
		if cause := recover(); cause != nil {
			results <- Replay{err: fmt.Errorf("penstock: reading the request body panicked: %v", cause)}
		}
	}()
	for buffer := range buffers {
		n, err := source.Read(buffer)
		results <- Replay{source: source, unread: buffer[:n], err: err}
	}
}

// resumable is a source and its Sender, whose Interrupt ends the wait for a read and not the read.
type resumable struct {
	Sender
	io.Closer
	source io.Reader

	// buffers is nil once the peek is over, and reads go straight to the source.
	buffers chan []byte
	results chan Replay
	expired chan struct{}
	// isPending says that a read was left running, and its result has not been taken.
	isPending bool
}

func (r *resumable) Interrupt() {
	select {
	case r.expired <- struct{}{}:
	default:
	}
}

func (r *resumable) Read(p []byte) (int, error) {
	if r.buffers == nil {
		r.awaitPending()
		return r.source.Read(p)
	}
	r.buffers <- p // a read that is left running keeps it, as the Peeker has no further use for it then
	select {
	case result := <-r.results:
		return len(result.unread), result.err
	case <-r.expired:
		r.isPending = true
		return 0, errTooSlow
	}
}

func (r *resumable) awaitPending() {
	if r.isPending {
		result := <-r.results
		r.source, r.isPending = &result, false
	}
}

// StopReading ends a read that PeekResumably has left running, for a request that no handler will see.
// interrupt is to make that read return. If it fails, the read goes on until the client sends more or leaves.
func (r *Replay) StopReading(interrupt func() error) {
	upload, ok := r.source.(*resumable)
	if ok && upload.isPending && interrupt() == nil {
		upload.awaitPending()
	}
}
