package conformance

import (
	"bufio"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

// network is a listener on loopback, and the clients' connections to it.
//
// A client binds to its peer address where it can, as Linux allows for all of
// 127.0.0.0/8. For any other address, and on systems such as macOS that have
// only 127.0.0.1, the server's end of the connection reports the address instead.
type network struct {
	*net.TCPListener

	// mu is held while dialling, so that Accept finds the connection in place.
	mu          sync.Mutex
	connections map[string]*connection // by the client's real address and port
}

// connection is the client's end.
type connection struct {
	*net.TCPConn
	reader    *bufio.Reader
	peer      net.IP
	serverEnd atomic.Pointer[net.TCPConn]
}

func listen() (*network, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	return &network{TCPListener: listener, connections: make(map[string]*connection)}, nil
}

func (n *network) Accept() (net.Conn, error) {
	conn, err := n.AcceptTCP()
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	from := conn.RemoteAddr().(*net.TCPAddr)
	if client := n.connections[from.String()]; client != nil {
		client.serverEnd.Store(conn)
		if !client.peer.Equal(from.IP) {
			return disguisedConn{conn, &net.TCPAddr{IP: client.peer, Port: from.Port}}, nil
		}
	}
	return conn, nil
}

type disguisedConn struct {
	*net.TCPConn
	peer net.Addr
}

func (c disguisedConn) RemoteAddr() net.Addr { return c.peer }

func (n *network) dial(peer netip.Addr) (*connection, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	server, c := n.Addr().(*net.TCPAddr), &connection{peer: peer.AsSlice()}
	var err error
	if peer.Is4() && peer.IsLoopback() && !c.peer.Equal(server.IP) {
		c.TCPConn, err = net.DialTCP("tcp", &net.TCPAddr{IP: c.peer}, server)
	}
	if c.TCPConn == nil {
		c.TCPConn, err = net.DialTCP("tcp", nil, server)
	}
	if err != nil {
		return nil, err
	}
	c.reader, n.connections[c.LocalAddr().String()] = bufio.NewReader(c), c
	return c, nil
}

func (n *network) shutDown() {
	n.Close()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.connections {
		c.Close()
	}
}

// hangUp follows a whole response, and waits for the server to close its end. By
// then it has released and settled, which a framework may do after it has answered.
func (c *connection) hangUp() {
	// Closing with a reset spares a port from TIME_WAIT, and the suite would use them all up.
	// Each call fails, harmlessly, if the server has closed first.
	_ = c.serverEnd.Load().SetLinger(0)
	_ = c.CloseWrite()
	_, _ = io.Copy(io.Discard, c.reader)
	c.Close()
}
