package body

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"os"
	"sync"

	"github.com/penstock-go/penstock/core/driver"
)

const (
	// unmetered is how much of a body needs no share of the memory. It is about the size
	// of the connection's own buffer, and lets logins through any flood of uploads.
	unmetered = 4 << 10
	// firstSize is the first buffer for a body of unknown length.
	firstSize = 512
	// chunkSize is that of the reads of a body that is larger than unmetered.
	chunkSize = 16 << 10
)

var (
	errTooSlow = &driver.BodyError{Status: http.StatusRequestTimeout, Detail: "The request body arrived too slowly."}
	errNoRoom  = &driver.BodyError{Status: http.StatusServiceUnavailable, Detail: "Too many request bodies are arriving at once. Try again shortly."}
)

// Sender is the client that a body comes from.
type Sender interface {
	// ClientAddr is the client's address, also if it is behind a trusted proxy.
	ClientAddr() netip.Addr
	// Interrupt makes a Read of the body that is blocked return, if it can.
	Interrupt()
}

// Peek is [Peeker.Peek] for a caller that reads too few bodies to keep a Peeker.
func Peek(source io.Reader, length, limit int64, sender Sender) (*Replay, []byte, error) {
	return new(Peeker).Peek(source, length, limit, sender)
}

// Peeker reads one body after another, under one timer. The zero value is ready.
type Peeker struct {
	length, limit int64

	mu    sync.Mutex // guards what follows from the timer
	data  []byte
	share share
	// sender is nil between bodies, and once the deadline has passed.
	sender Sender
	deadline
}

// Peek reads source to its end, or to just past limit. length is the
// Content-Length: negative if there is none, and 0 if it is not to be checked.
func (p *Peeker) Peek(source io.Reader, length, limit int64, sender Sender) (*Replay, []byte, error) {
	p.length, p.limit = length, limit
	data, err := p.readInTime(source, sender)
	replay := &Replay{source: source, unread: data, err: err}
	switch got := int64(len(data)); {
	case replay.Ended() && (got < length || (got == 0 && length < 0)):
		return replay, data, ErrConsumed
	case replay.Ended():
		return replay, data, nil
	case errors.Is(err, errNoRoom):
		replay.err = nil // the rest can still be read, if the request goes on
		return replay, nil, err
	}
	return replay, data, err
}

func (p *Peeker) readInTime(source io.Reader, sender Sender) (data []byte, err error) {
	p.mu.Lock()
	p.sender = sender
	p.startDeadline()
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.sender == nil || errors.Is(err, os.ErrDeadlineExceeded) { // ours, or the server's own
			err = errTooSlow
		}
		data = p.endLocked()
	}()
	return nil, p.read(source, sender)
}

// endLocked gives back the memory, and hands over what has been read.
func (p *Peeker) endLocked() []byte {
	data := p.data
	p.sender, p.data = nil, nil
	p.share.release()
	return data
}

// read returns the error that ends the body, or nil if the body is longer than the limit.
func (p *Peeker) read(source io.Reader, sender Sender) error {
	var have, size int64
	var window []byte // what the source reads into
	for have <= p.limit {
		if have == size {
			size = p.nextSize(have)
			var err error
			window, err = p.grow(size, sender)
			if err != nil {
				return err
			}
		}
		into := window[:min(int64(len(window)), size-have)]
		n, err := source.Read(into)
		if n > 0 && !p.add(into[:n]) {
			return errTooSlow
		}
		if err != nil {
			return err
		}
		have += int64(n)
		if size <= unmetered {
			window = window[n:]
		}
	}
	return nil
}

// nextSize is the size of the buffer to follow one that is full. It leaves a byte to spare,
// so that a read can meet the end. A client must send an eighth of what it has us set aside.
func (p *Peeker) nextSize(have int64) int64 {
	if p.length <= 0 || have > p.length {
		return min(max(2*have, firstSize), p.limit+1)
	}
	size := min(p.length, p.limit) + 1
	for size > max(8*have, unmetered) {
		size = (size + 7) / 8
	}
	return size
}

// grow moves the data to a buffer of a larger size, and returns the window to read into.
// A small body is read in place. A large one goes through a chunk, so that the deadline
// frees its buffer even where the sender cannot interrupt a read that is blocked.
func (p *Peeker) grow(size int64, sender Sender) (window []byte, err error) {
	if size > unmetered {
		if err := p.reserve(size, sender); err != nil {
			return nil, err
		}
		window = make([]byte, chunkSize)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.data = append(make([]byte, 0, size), p.data...)
	if window == nil {
		window = p.data[len(p.data):size]
	}
	return window, nil
}

// reserve waits for the memory. The deadline stands still meanwhile, as that is not the sender's doing.
func (p *Peeker) reserve(size int64, sender Sender) error {
	if !p.pauseDeadline(true) {
		return errTooSlow
	}
	defer p.pauseDeadline(false)
	if p.share.held == 0 {
		p.share = newShare(sender.ClientAddr(), p.limit)
	}
	wholeSize := max(size, min(p.length, p.limit)+1)
	if !p.share.await(size+chunkSize-p.share.held, wholeSize+chunkSize-p.share.held) {
		return errNoRoom
	}
	return nil
}

// add appends to the data. It reports false if the deadline has passed.
func (p *Peeker) add(more []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sender == nil {
		return false
	}
	p.data = append(p.data, more...)
	if len(p.data)-p.lengthAtProgress >= leastProgress {
		p.lengthAtProgress, p.ticksWithout = len(p.data), 0
	}
	return true
}
