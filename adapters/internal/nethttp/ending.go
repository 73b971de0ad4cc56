package nethttp

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core/driver"
)

// Ending finishes a hold when the handler has returned and any connection that it hijacked is closed.
type Ending struct {
	Hold *driver.Hold
	// hijacks counts the open connections, less one once the handler has returned.
	hijacks  atomic.Int32
	hijacked atomic.Bool
	status   atomic.Int32
}

// Sent notes a status that goes to the client. The first final one stands.
func (e *Ending) Sent(status int) {
	if e.status.Load() == 0 && gate.IsFinal(status) {
		e.status.CompareAndSwap(0, int32(status))
	}
}

// Hijacked reports whether the handler has taken the connection.
func (e *Ending) Hijacked() bool { return e.hijacked.Load() }

// Unanswered reports whether the handler has left the response to others.
func (e *Ending) Unanswered() bool { return e.status.Load() == 0 && !e.Hijacked() }

// Returned says that the handler has returned. A response that still has no status
// is a 200, unless ctx has ended: a client must not take back a reservation by leaving.
func (e *Ending) Returned(ctx context.Context) {
	if e.Unanswered() && ctx.Err() == nil {
		e.Sent(http.StatusOK)
	}
	e.partEnded()
}

// FinishUnless is to be deferred. If the handler has not returned, it is panicking.
func (e *Ending) FinishUnless(returned *bool) {
	if !*returned {
		e.Hold.Finish(http.StatusInternalServerError)
	}
}

func (e *Ending) partEnded() {
	if e.hijacks.Add(-1) < 0 {
		e.Hold.Finish(int(e.status.Load()))
	}
}

// errorHandlerGrace is how long after a request's context has ended an error handler may still answer.
const errorHandlerGrace = 100 * time.Millisecond

// AwaitErrorHandler stands in for Returned when the handler has left an error
// for code further out to answer. That code's status goes to the function
// returned. If none comes by the end of the request, the status is unwritten's.
func (e *Ending) AwaitErrorHandler(ctx context.Context, unwritten func() int) (answered func(status int)) {
	if ctx.Err() != nil || ctx.Done() == nil {
		// The request's end cannot be seen, and a client must gain nothing by closing its half early.
		unwritten = func() int { return 0 }
	}
	giveUp := func() { time.AfterFunc(errorHandlerGrace, func() { e.Hold.Finish(unwritten()) }) }
	if ctx.Done() == nil {
		giveUp()
		return e.Hold.Finish
	}
	stop := context.AfterFunc(ctx, giveUp)
	return func(status int) {
		stop()
		e.Hold.Finish(status)
	}
}

// Hijack takes the connection from w, and keeps the hold until it is closed.
func (e *Ending) Hijack(w http.ResponseWriter) (net.Conn, *bufio.ReadWriter, error) {
	raw, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	e.hijacked.Store(true)
	e.hijacks.Add(1)
	conn := &heldConn{Conn: raw, ending: e, release: sync.OnceFunc(e.partEnded)}
	// A connection that is dropped unclosed is closed by the collector too.
	runtime.AddCleanup(conn, func(release func()) { go release() }, conn.release)
	if buffered != nil && buffered.Writer != nil && buffered.Writer.Buffered() == 0 {
		buffered.Writer.Reset(conn)
	}
	return conn, buffered, nil
}

// heldConn is a hijacked connection.
type heldConn struct {
	net.Conn
	ending  *Ending
	release func()
	wrote   atomic.Bool
}

// Write notes the status of a response that is written by hand, as most websocket libraries do.
func (c *heldConn) Write(p []byte) (int, error) {
	const start = len("HTTP/1.1 ")
	if !c.wrote.Swap(true) && len(p) >= start+3 && strings.HasPrefix(string(p[:start]), "HTTP/1.") {
		if status, err := strconv.Atoi(string(p[start : start+3])); err == nil {
			c.ending.Sent(status)
		}
	}
	return c.Conn.Write(p)
}

// Read keeps c from being collected while a reader is blocked, which may be all that uses it.
func (c *heldConn) Read(p []byte) (int, error) {
	defer runtime.KeepAlive(c)
	return c.Conn.Read(p)
}

func (c *heldConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// CloseWrite lets a tunnel pass on the end of one direction.
func (c *heldConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// NetConn returns the server's own connection, as tls.Conn's method does.
func (c *heldConn) NetConn() net.Conn { return c.Conn }
