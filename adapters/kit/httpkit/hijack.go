package httpkit

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

// Hijack takes the connection from w, and keeps the hold until it is closed.
func (h *Hold) Hijack(w http.ResponseWriter) (net.Conn, *bufio.ReadWriter, error) {
	raw, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.hijacked.Store(true)
	h.connections.Add(1)
	conn := &heldConn{Conn: raw, hold: h, release: sync.OnceFunc(h.partEnded)}
	// The collector closes a connection that is dropped unclosed, so its permit must return then too.
	runtime.AddCleanup(conn, func(release func()) { go release() }, conn.release)
	if buffered != nil && buffered.Writer != nil && buffered.Writer.Buffered() == 0 {
		buffered.Writer.Reset(conn)
	}
	return conn, buffered, nil
}

// heldConn is a hijacked connection.
type heldConn struct {
	net.Conn
	hold    *Hold
	release func()
	wrote   atomic.Bool
}

// Write notes the status of a response that is written by hand, as most websocket libraries do.
func (c *heldConn) Write(p []byte) (int, error) {
	alreadyWrote := c.wrote.Swap(true)
	if !alreadyWrote {
		c.hold.Sent(statusIn(p))
	}
	return c.Conn.Write(p)
}

// statusIn returns the status of a response that starts like "HTTP/1.1 101", or 0.
func statusIn(response []byte) int {
	const start, end = len("HTTP/1.1 "), len("HTTP/1.1 101")
	if len(response) < end || !bytes.HasPrefix(response, []byte("HTTP/1.")) {
		return 0
	}
	status, _ := strconv.Atoi(string(response[start:end]))
	return status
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
