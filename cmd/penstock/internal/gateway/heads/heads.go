// Package heads bounds the memory that a server spends on requests whose headers
// have not all arrived. No policy can do that, as the limiter has not seen them yet.
package heads

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

const (
	// MaxBytes is the most that one request's line and headers may have.
	MaxBytes = 64 << 10
	// freeBytes is what each connection may hold. Few requests have more, so a
	// flood that uses up the shared room leaves the others alone.
	freeBytes = 8 << 10
	// sharedBytes is what all connections may hold beyond that, and addressBytes one address's part of it.
	sharedBytes  = 32 << 20
	addressBytes = 4 << 20
	// lineBytes is about what the server spends on a header beyond its text. Without
	// it, a thousand tiny headers would take twenty times the memory that they count for.
	lineBytes = 100
)

var errNoRoom = errors.New("too many unfinished requests")

// Bound sets up a server that has its Handler, and returns the listener for it to serve.
// A connection whose unfinished headers find no room is closed.
func Bound(server *http.Server, socket *net.TCPListener) net.Listener {
	server.MaxHeaderBytes = MaxBytes
	server.ConnState = func(c net.Conn, state http.ConnState) {
		// An HTTP/1 connection becomes active when a request's headers have been read.
		unwrap(c).restart(state == http.StateNew || state == http.StateIdle)
	}
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, unwrap(c))
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor > 1 {
			r.Context().Value(connKey{}).(*conn).excuse()
		}
		next.ServeHTTP(w, r)
	})
	return &listener{TCPListener: socket, room: room{byAddress: make(map[netip.Prefix]int)}}
}

type connKey struct{}

func unwrap(c net.Conn) *conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return c.(*conn)
}

type listener struct {
	*net.TCPListener
	room room
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	peer := socket.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	address, _ := peer.Prefix(min(peer.BitLen(), 64)) // one IPv6 host has a whole /64
	return &conn{TCPConn: socket, room: &l.room, address: address}, nil
}

// conn counts the bytes that it reads while the server waits for a request's headers.
type conn struct {
	*net.TCPConn
	room    *room
	address netip.Prefix

	mu          sync.Mutex
	counting    bool
	excused     bool
	read, taken int // taken is the part of read that has been taken from the room
}

func (c *conn) Read(p []byte) (int, error) {
	// Room is taken only when the server asks for more, so headers that arrive at once take none.
	if !c.makeRoom() {
		c.Close()
		return 0, errNoRoom
	}
	n, err := c.TCPConn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counting {
		c.read += n + lineBytes*bytes.Count(p[:n], []byte("\n"))
	}
	return n, err
}

func (c *conn) makeRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	more := c.read - freeBytes - c.taken
	if more <= 0 {
		return true
	}
	if !c.room.take(c.address, more) {
		return false
	}
	c.taken += more
	return true
}

// restart gives back what the connection has taken.
func (c *conn) restart(counting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken > 0 {
		c.room.give(c.address, c.taken)
	}
	c.read, c.taken, c.counting = 0, 0, counting && !c.excused
}

// excuse ends the counting for a connection that has carried an HTTP/2 request. What arrives
// between its requests need not be headers, and HTTP/2 allows it one unfinished set of them.
func (c *conn) excuse() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.excused = true
}

// room is the memory that connections share.
type room struct {
	mu        sync.Mutex
	total     int
	byAddress map[netip.Prefix]int
}

func (r *room) take(address netip.Prefix, n int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.total+n > sharedBytes || r.byAddress[address]+n > addressBytes {
		return false
	}
	r.total += n
	r.byAddress[address] += n
	return true
}

func (r *room) give(address netip.Prefix, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.total -= n
	r.byAddress[address] -= n
	if r.byAddress[address] == 0 {
		delete(r.byAddress, address)
	}
}
