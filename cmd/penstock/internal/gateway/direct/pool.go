// Package direct sends the simplest requests to a service on the caller's own goroutine.
//
// http.Transport hands each request to one goroutine and takes the answer from another, so
// that it can write a body while it reads. A GET needs none of that, and the handovers are
// a fifth of a proxy's work. The reading and writing of HTTP is still that of net/http.
package direct

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Suits reports whether a Pool can send a request: one without TLS, a body or an
// upgrade, which is safe to send again if its connection turns out to be closed.
func Suits(r *http.Request) bool {
	return canPeek && r.URL.Scheme == "http" && r.Body == nil && r.Header["Upgrade"] == nil &&
		(r.Method == http.MethodGet || r.Method == http.MethodHead)
}

// Pool is an http.RoundTripper for one service.
type Pool struct {
	address  string
	settings *http.Transport

	mu sync.Mutex
	// idle has the connection that was used last at its end.
	idle    []*conn
	sweeper *time.Timer // nil while idle is empty
}

// NewPool returns a Pool for a host and port. It follows the transport's DialContext,
// ResponseHeaderTimeout, MaxResponseHeaderBytes, IdleConnTimeout and MaxIdleConnsPerHost, which must all be set.
func NewPool(address string, like *http.Transport) *Pool {
	return &Pool{address: address, settings: like}
}

// RoundTrip sends a request that Suits.
func (p *Pool) RoundTrip(r *http.Request) (*http.Response, error) {
	if c := p.take(); c != nil {
		response, err := c.roundTrip(r)
		// The service may have closed the connection just as the request was sent.
		if !errors.Is(err, errUnanswered) {
			return response, err
		}
	}
	c, err := p.dial(r.Context())
	if err != nil {
		return nil, err
	}
	return c.roundTrip(r)
}

func (p *Pool) dial(ctx context.Context) (*conn, error) {
	socket, err := p.settings.DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	return newConn(p, socket.(*net.TCPConn))
}

// take returns an idle connection that is fit for a request, or nil.
func (p *Pool) take() *conn {
	for {
		c := p.pop()
		// Bytes that nobody asked for would be taken for the next caller's answer.
		if c == nil || (c.reader.Buffered() == 0 && isQuiet(c.raw)) {
			return c
		}
		c.close()
	}
}

func (p *Pool) pop() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

func (p *Pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= p.settings.MaxIdleConnsPerHost {
		c.close()
		return
	}
	c.idleSince = time.Now()
	p.idle = append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(p.settings.IdleConnTimeout, func() { p.closeIdle(p.settings.IdleConnTimeout) })
	}
}

// CloseIdleConnections closes the connections that are not in use.
func (p *Pool) CloseIdleConnections() { p.closeIdle(0) }

func (p *Pool) closeIdle(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := 0
	for ; old < len(p.idle) && time.Since(p.idle[old].idleSince) >= age; old++ {
		p.idle[old].close()
	}
	p.idle = slices.Delete(p.idle, 0, old)
	switch {
	case p.sweeper == nil:
	case len(p.idle) == 0:
		p.sweeper.Stop()
		p.sweeper = nil
	default:
		p.sweeper.Reset(p.settings.IdleConnTimeout - time.Since(p.idle[0].idleSince))
	}
}
