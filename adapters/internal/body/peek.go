package body

import (
	"errors"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/driver"
)

// A body drips if it takes longer than patience for any leastProgress bytes, or for its end.
const (
	patience      = 15 * time.Second
	leastProgress = 16 << 10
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

// Peek reads source to its end, or to just past limit. length is the
// Content-Length: negative if there is none, and 0 if it is not to be checked.
func Peek(source io.Reader, length, limit int64, sender Sender) (*Replay, []byte, error) {
	p := &peek{Replay: Replay{source: source}, sender: sender, length: length, limit: limit}
	data, err := p.readInTime()
	replay := &p.Replay
	replay.unread = data
	if errors.Is(err, errNoRoom) {
		return replay, nil, err // the rest can still be read, if the request goes on
	}
	replay.err = err
	if !errors.Is(err, io.EOF) {
		return replay, data, err
	}
	got := int64(len(data))
	if got < length || (got == 0 && length < 0) {
		return replay, data, ErrConsumed
	}
	return replay, data, nil
}

// peek is the state of one call of Peek.
type peek struct {
	Replay
	sender        Sender
	length, limit int64
	deadline      *time.Timer

	mu    sync.Mutex // guards what follows while the deadline is running
	data  []byte
	share share
	// over is set when the deadline has passed, or the reading has ended.
	over bool
}

func (p *peek) readInTime() (data []byte, err error) {
	p.deadline = time.AfterFunc(patience, func() { p.end(true) })
	defer func() {
		p.deadline.Stop()
		var inTime bool
		data, inTime = p.end(false)
		if !inTime {
			err = errTooSlow
		}
	}()
	return nil, p.read()
}

// end gives back the memory, and hands over what has been read. Only its first call counts.
func (p *peek) end(interrupt bool) (data []byte, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.over {
		return nil, false
	}
	data = p.data
	p.over, p.data = true, nil
	p.share.release()
	if interrupt {
		p.sender.Interrupt()
	}
	return data, true
}

// read returns the error that ends the body, or nil if the body is longer than the limit.
func (p *peek) read() error {
	var have, size, haveAtDeadline int64
	var window []byte // what the source reads into
	for have <= p.limit {
		if have == size {
			size = p.nextSize(have)
			var err error
			if window, err = p.grow(size); err != nil {
				return err
			}
		}
		into := window[:min(int64(len(window)), size-have)]
		n, err := p.source.Read(into)
		if !p.add(into[:n]) {
			return errTooSlow
		}
		if err != nil {
			return err
		}
		have += int64(n)
		if size <= unmetered {
			window = window[n:]
		}
		if have-haveAtDeadline >= leastProgress {
			haveAtDeadline = have
			p.deadline.Reset(patience)
		}
	}
	return nil
}

// nextSize is the size of the buffer to follow one that is full. It leaves a byte to spare,
// so that a read can meet the end. A client must send an eighth of what it has us set aside.
func (p *peek) nextSize(have int64) int64 {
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
func (p *peek) grow(size int64) (window []byte, err error) {
	if size > unmetered {
		if err := p.reserve(size); err != nil {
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
func (p *peek) reserve(size int64) error {
	if !p.deadline.Stop() || !p.add(nil) {
		return errTooSlow
	}
	defer p.deadline.Reset(patience)
	if p.share.held == 0 {
		p.share = newShare(p.sender.ClientAddr(), p.limit)
	}
	if !p.share.await(size + chunkSize - p.share.held) {
		return errNoRoom
	}
	return nil
}

// add appends to the data. It reports false if the deadline has passed.
func (p *peek) add(more []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.over {
		p.data = append(p.data, more...)
	}
	return !p.over
}
