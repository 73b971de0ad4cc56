package redistest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// Proxy is the network between clients and one server. It can be slow, freeze, or break.
type Proxy struct {
	// Addr is the host and port for clients to dial.
	Addr string

	t                        testing.TB
	target                   string
	requestDelay, replyDelay atomic.Int64
	cutReplies               atomic.Int64

	mu      sync.Mutex
	conns   map[net.Conn]bool
	down    bool
	thawed  chan struct{} // nil unless frozen
	running sync.WaitGroup
}

// Proxy starts a proxy to the server, which stops when the test ends.
func (s *Server) Proxy() *Proxy {
	s.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	p := &Proxy{Addr: listener.Addr().String(), t: s.t, target: s.Addr, conns: map[net.Conn]bool{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	s.t.Cleanup(func() {
		listener.Close()
		p.Down()
		p.Thaw()
		p.running.Wait()
	})
	return p
}

// URL is the proxy's address as redisstore.Connect takes it.
func (p *Proxy) URL() string { return "redis://" + p.Addr }

// Client returns a new client, which is closed when the test ends.
func (p *Proxy) Client() *redis.Client {
	return closing(p.t, redis.NewClient(&redis.Options{Addr: p.Addr}))
}

// DelayReplies makes each reply arrive d late, and so lengthens a round trip by d.
func (p *Proxy) DelayReplies(d time.Duration) { p.replyDelay.Store(int64(d)) }

// DelayRequests makes each request reach the server d late, even if its client has gone by then.
func (p *Proxy) DelayRequests(d time.Duration) { p.requestDelay.Store(int64(d)) }

// CutReplies breaks the connections of the next n script calls, after the server has carried them out.
func (p *Proxy) CutReplies(n int) { p.cutReplies.Store(int64(n)) }

// Cut closes every connection, as a server does with idle ones. New ones work.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		conn.Close()
	}
}

// Down closes every connection, and each new one until Up is called.
func (p *Proxy) Down() {
	p.mu.Lock()
	p.down = true
	p.mu.Unlock()
	p.Cut()
}

// Up undoes Down.
func (p *Proxy) Up() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}

// Freeze holds back everything, both ways, until Thaw. Connections stay open.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// Thaw delivers what Freeze held back.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	down := p.down
	p.conns[client] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, client)
	}()
	if down {
		return
	}

	var scriptSent atomic.Bool
	p.running.Go(func() {
		p.forward(client, server, &p.requestDelay, func(request []byte) bool {
			scriptSent.Store(bytes.Contains(request, []byte("\r\neval")))
			return true
		})
		server.Close()
	})
	p.forward(server, client, &p.replyDelay, func(reply []byte) bool {
		carriedOut := scriptSent.Swap(false) && reply[0] != '-'
		return !carriedOut || p.cutReplies.Load() <= 0 || p.cutReplies.Add(-1) < 0
	})
}

// forward copies from one connection to the other, until either ends or pass says no.
func (p *Proxy) forward(from, to net.Conn, delay *atomic.Int64, pass func([]byte) bool) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil || !pass(buffer[:n]) {
				return
			}
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(delay.Load()))}
		}
	}()
	for packet := range packets {
		time.Sleep(time.Until(packet.due))
		p.mu.Lock()
		thawed := p.thawed
		p.mu.Unlock()
		if thawed != nil {
			<-thawed
		}
		if _, err := to.Write(packet.data); err != nil {
			from.Close()
		}
	}
}
