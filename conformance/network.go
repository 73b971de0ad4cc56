package conformance

import (
	"bufio"
	"io"
	"net"
	"net/netip"
	"sync"
)

// network is a listener on loopback, and the clients' connections to it.
//
// A client binds to its peer address where it can, as Linux allows for all of
// 127.0.0.0/8. For any other address, and on systems such as macOS that have
// only 127.0.0.1, the server's end of the connection reports the address instead.
type network struct {
	*net.TCPListener

	// mu is held while dialling, so that Accept finds the disguise in place.
	mu        sync.Mutex
	disguises map[string]netip.Addr // by the client's real address and port
	clients   []*net.TCPConn
}

func listen() (*network, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	return &network{TCPListener: listener, disguises: make(map[string]netip.Addr)}, nil
}

func (n *network) Accept() (net.Conn, error) {
	conn, err := n.AcceptTCP()
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	client := conn.RemoteAddr().(*net.TCPAddr)
	peer, disguised := n.disguises[client.String()]
	if !disguised {
		return conn, nil
	}
	delete(n.disguises, client.String())
	return disguisedConn{conn, &net.TCPAddr{IP: peer.AsSlice(), Port: client.Port}}, nil
}

type disguisedConn struct {
	*net.TCPConn
	peer net.Addr
}

func (c disguisedConn) RemoteAddr() net.Addr { return c.peer }

func (n *network) dial(peer netip.Addr) (*connection, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	server := n.Addr().(*net.TCPAddr)
	var conn *net.TCPConn
	var err error
	if peer.Is4() && peer.IsLoopback() {
		conn, err = net.DialTCP("tcp", &net.TCPAddr{IP: peer.AsSlice()}, server)
	}
	if conn == nil {
		if conn, err = net.DialTCP("tcp", nil, server); err == nil {
			n.disguises[conn.LocalAddr().String()] = peer
		}
	}
	if err != nil {
		return nil, err
	}
	n.clients = append(n.clients, conn)
	return &connection{conn, bufio.NewReader(conn)}, nil
}

func (n *network) shutDown() {
	n.Close()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.clients {
		conn.Close()
	}
}

// connection is the client's end.
type connection struct {
	*net.TCPConn
	reader *bufio.Reader
}

// hangUp waits for the server to close its end too. By then it has released
// and settled, which a framework may do only after the response has gone out.
func (c *connection) hangUp() {
	_ = c.CloseWrite() // the server may have closed first
	_, _ = io.Copy(io.Discard, c.reader)
	c.Close()
}
