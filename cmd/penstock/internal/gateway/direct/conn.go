package direct

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"syscall"
	"time"
)

var errUnanswered = errors.New("the connection closed before any answer")

// conn is one connection to the service. It has one request at a time.
type conn struct {
	pool   *Pool
	socket *net.TCPConn
	raw    syscall.RawConn
	// allowance bounds what reader may take from the socket for an answer's headers.
	allowance io.LimitedReader
	reader    *bufio.Reader
	writer    *bufio.Writer
	idleSince time.Time
}

func newConn(pool *Pool, socket *net.TCPConn) (*conn, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		socket.Close()
		return nil, err
	}
	c := &conn{pool: pool, socket: socket, raw: raw, allowance: io.LimitedReader{R: socket}, writer: bufio.NewWriter(socket)}
	c.reader = bufio.NewReader(&c.allowance)
	return c, nil
}

func (c *conn) close() { c.socket.Close() }

// roundTrip closes the connection if it fails. Otherwise that is left to the answer's body.
func (c *conn) roundTrip(r *http.Request) (*http.Response, error) {
	stopWatching := context.AfterFunc(r.Context(), c.close)
	response, err := c.ask(r)
	if err != nil {
		stopWatching()
		c.close()
		return nil, cmp.Or(r.Context().Err(), err)
	}
	response.Body = &body{source: response.Body, conn: c, stopWatching: stopWatching, reusable: !response.Close}
	return response, nil
}

func (c *conn) ask(r *http.Request) (*http.Response, error) {
	c.allowance.N = c.pool.settings.MaxResponseHeaderBytes
	err := c.send(r)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	response, err := c.readFinal(r)
	if err != nil {
		return nil, err
	}
	c.allowance.N = math.MaxInt64
	return response, c.socket.SetReadDeadline(time.Time{}) // a body may take any time
}

// send writes a request, and waits for the first byte of its answer.
func (c *conn) send(r *http.Request) error {
	if err := r.Write(c.writer); err != nil {
		return err
	}
	if err := c.writer.Flush(); err != nil {
		return err
	}
	if err := c.socket.SetReadDeadline(time.Now().Add(c.pool.settings.ResponseHeaderTimeout)); err != nil {
		return err
	}
	_, err := c.reader.Peek(1)
	return err
}

// readFinal reads up to the body of the final response, and reports each 1xx before it as http.Transport does.
func (c *conn) readFinal(r *http.Request) (*http.Response, error) {
	for {
		response, err := http.ReadResponse(c.reader, r)
		switch {
		case err != nil || response.StatusCode >= http.StatusOK:
			return response, err
		case response.StatusCode < http.StatusContinue || response.StatusCode == http.StatusSwitchingProtocols:
			return nil, fmt.Errorf("unexpected status %d", response.StatusCode)
		}
		if trace := httptrace.ContextClientTrace(r.Context()); trace != nil && trace.Got1xxResponse != nil {
			if err := trace.Got1xxResponse(response.StatusCode, textproto.MIMEHeader(response.Header)); err != nil {
				return nil, err
			}
		}
	}
}

// body gives its connection back once it has been read to the end. It is for one goroutine.
type body struct {
	source       io.Reader
	conn         *conn // nil once the body has ended
	stopWatching func() bool
	reusable     bool
	err          error
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.conn == nil {
		return 0, b.err
	}
	n, err = b.source.Read(p)
	if err != nil {
		b.end(err)
	}
	return n, err
}

func (b *body) Close() error {
	if b.conn != nil {
		b.end(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *body) end(err error) {
	stillOpen := b.stopWatching()
	if stillOpen && b.reusable && errors.Is(err, io.EOF) {
		b.conn.pool.put(b.conn)
	} else {
		b.conn.close()
	}
	b.conn, b.err = nil, err
}
