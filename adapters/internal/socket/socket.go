// Package socket tells when a connection has ended, without reading from it.
package socket

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"
)

// Socket is the system's side of a connection.
type Socket struct {
	raw syscall.RawConn
}

// Of returns the Socket under conn, and whether there is one.
func Of(conn net.Conn) (Socket, bool) {
	for {
		switch c := conn.(type) {
		case syscall.Conn:
			raw, err := c.SyscallConn()
			return Socket{raw}, err == nil
		case interface{ NetConn() net.Conn }:
			conn = c.NetConn()
		default:
			return Socket{}, false
		}
	}
}

// Closed reports whether this process has closed the socket.
func (s Socket) Closed() bool { return s.raw.Control(func(uintptr) {}) != nil }

// Ended reports whether either side has closed the socket, as far as the system tells.
func (s Socket) Ended() bool {
	left := false
	return s.raw.Control(func(fd uintptr) { left = peerLeft(fd) }) != nil || left
}

// firstPause is the time to the first look. Each further pause is twice as long.
const firstPause = 5 * time.Millisecond

// Poll calls look, at most longest apart, until it returns true or stop is called.
func Poll(longest time.Duration, look func() (done bool)) (stop func()) {
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
	)
	pause := firstPause
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(pause, func() {
		done := look()
		mu.Lock()
		defer mu.Unlock()
		if !done && !stopped {
			pause = min(2*pause, longest)
			timer.Reset(pause)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}

const longestWatchPause = 250 * time.Millisecond

// Watch returns a context that is also cancelled when conn ends.
func Watch(parent context.Context, conn net.Conn) (ctx context.Context, stop func()) {
	socket, ok := Of(conn)
	if !ok {
		return parent, func() {}
	}
	w := &watched{socket: socket}
	w.Context, w.cancel = context.WithCancel(parent)
	stopPolling := Poll(longestWatchPause, func() bool { return w.Err() != nil })
	return w, func() {
		stopPolling()
		w.cancel()
	}
}

type watched struct {
	context.Context
	cancel context.CancelFunc
	socket Socket
}

// Err looks at the socket, so that a client who left since the last poll is not served.
func (w *watched) Err() error {
	if w.Context.Err() == nil && w.socket.Ended() {
		w.cancel()
	}
	return w.Context.Err()
}
