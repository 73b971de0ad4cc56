package body

import (
	"bytes"
	"errors"
	"io"
	"net/netip"
	"sync"
)

// How much is read ahead for one request, and in steps of what size.
const (
	mostAhead  = 1 << 20
	aheadChunk = 4 << 10
)

// Ahead is a body that is read in the background while its request waits. Over
// HTTP/1, net/http watches for a client's leaving only from the end of the body on.
type Ahead struct {
	source io.ReadCloser

	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer
	err     error
	reading bool
	stopped bool
	share   share
}

// ReadAhead starts reading source. Stop must be called.
func ReadAhead(source io.ReadCloser, client netip.Addr) *Ahead {
	a := &Ahead{source: source, reading: true, share: newShare(client, mostAhead)}
	a.changed.L = &a.mu
	go func() {
		chunk := make([]byte, aheadChunk)
		for more := true; more; {
			n, err := source.Read(chunk)
			more = a.keep(chunk[:n], err)
		}
	}()
	return a
}

// keep reports whether to read on.
func (a *Ahead) keep(data []byte, err error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.changed.Broadcast()
	a.buffer.Write(data)
	a.err, a.reading = err, false
	if err == nil && !a.stopped {
		noRoom := a.share.grow(int64(a.buffer.Cap())-a.share.held) != nil
		a.reading = !noRoom && a.buffer.Len() <= mostAhead
	}
	return a.reading
}

// Stop starts no further read in the background.
func (a *Ahead) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.share.release()
	a.stopped = true
}

// Discard lets go of what has been read, for a request that no handler will see. It reports whether that was the whole body.
func (a *Ahead) Discard() (ended bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.buffer = bytes.Buffer{}
	return errors.Is(a.err, io.EOF)
}

func (a *Ahead) Read(p []byte) (int, error) {
	a.mu.Lock()
	for a.reading && a.buffer.Len() == 0 {
		a.changed.Wait()
	}
	if a.buffer.Len() > 0 {
		defer a.mu.Unlock()
		return a.buffer.Read(p)
	}
	err := a.err
	a.mu.Unlock()
	if err != nil {
		return 0, err
	}
	return a.source.Read(p)
}

// Close closes the source.
func (a *Ahead) Close() error { return a.source.Close() }
