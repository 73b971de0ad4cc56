package body

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
)

// How much is read ahead for one request, and for all that wait in the process.
const (
	mostAhead      = 1 << 20
	mostAheadInAll = 64 << 20
	aheadChunk     = 4 << 10
)

var aheadInAll atomic.Int64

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
	charged int64 // this body's part of aheadInAll
}

// ReadAhead starts reading source. Stop must be called.
func ReadAhead(source io.ReadCloser) *Ahead {
	a := &Ahead{source: source, reading: true}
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
		a.charged += int64(len(data))
		a.reading = aheadInAll.Add(int64(len(data))) <= mostAheadInAll && a.charged <= mostAhead
	}
	return a.reading
}

// Stop starts no further read in the background.
func (a *Ahead) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	aheadInAll.Add(-a.charged)
	a.stopped, a.charged = true, 0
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
