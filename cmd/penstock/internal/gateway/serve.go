package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/heads"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
)

const (
	// lastWords is the time for refused waiters to be told.
	lastWords = time.Second
	// cleanupTime is the longest wait for cut requests to end, and again for Redis to take what
	// it has missed. It is above the second for which a language model's answer is still read.
	cleanupTime = 3 * time.Second
)

// listener is a server that knows its running requests, websockets included, which http.Server loses sight of.
type listener struct {
	server  http.Server
	socket  net.Listener
	running atomic.Int64
	cancel  context.CancelFunc
}

func (g *gateway) listenOn(address string, handler http.Handler) (*listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l := &listener{cancel: cancel}
	l.server = http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			l.running.Add(1)
			defer l.running.Add(-1)
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: g.clientTimeout,
		IdleTimeout:       g.idleTimeout,
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: g.clientTimeout, MaxReadFrameSize: 16 << 10},
		ErrorLog:          throttled.ServerLog(g.logger),
	}
	l.server.Protocols.SetHTTP1(true)
	l.server.Protocols.SetHTTP2(true)
	l.server.Protocols.SetUnencryptedHTTP2(true)
	l.socket = heads.Bound(&l.server, socket.(*net.TCPListener))
	if g.certFile != "" {
		l.server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.certificate.Load(), nil }}
	}
	return l, nil
}

// start serves in the background, and returns the listener's URL.
func (l *listener) start(ended chan<- error) string {
	if l.server.TLSConfig != nil {
		go func() { ended <- l.server.ServeTLS(l.socket, "", "") }()
		return "https://" + l.socket.Addr().String()
	}
	go func() { ended <- l.server.Serve(l.socket) }()
	return "http://" + l.socket.Addr().String()
}

// finish stops accepting, and reports whether every request ended before ctx did.
func (l *listener) finish(ctx context.Context) bool {
	return l.server.Shutdown(ctx) == nil && l.awaitIdle(ctx)
}

func (l *listener) awaitIdle(ctx context.Context) bool {
	for tick := time.Tick(10 * time.Millisecond); l.running.Load() > 0; {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
		}
	}
	return true
}

// cut ends whatever still runs.
func (l *listener) cut() {
	l.server.Close()
	l.socket.Close() // in case it was never served
	l.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
	defer cancel()
	l.awaitIdle(ctx)
}

// serve returns when the gateway has been told to stop, and has drained.
func (g *gateway) serve(ctx context.Context, signals <-chan os.Signal) error {
	public, err := g.listenOn(g.listen, g.public)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer public.cut()
	ended := make(chan error, 2)
	if g.operator != nil {
		operator, err := g.listenOn(g.adminListen, g.operator)
		if err != nil {
			return fmt.Errorf("--admin-listen: %w", err)
		}
		defer operator.cut()
		operator.server.ReadTimeout, operator.server.WriteTimeout = g.clientTimeout, g.clientTimeout
		if operator.socket.Addr().(*net.TCPAddr).IP.IsLoopback() {
			operator.server.TLSConfig = nil // the token stays on the machine, and the certificate names another host
		}
		g.logger.Info("penstock: serving operators", "url", operator.start(ended), "page", g.adminToken.given())
	}
	g.logger.Info("penstock: serving callers", "url", public.start(ended), "policies", g.path, "upstreams", fmt.Sprint(g.proxy.Upstreams),
		"tokens", g.callers.Tokens != nil, "keys", g.callers.Lookup != nil, "redis", g.usesRedis())

	for {
		select {
		case err = <-ended:
		case <-ctx.Done():
		case signal := <-signals:
			if signal == syscall.SIGHUP {
				g.reload()
				continue
			}
		}
		g.drain(public, signals)
		return err
	}
}

// drain lets queued and running requests finish, until the timeout or another signal to stop.
func (g *gateway) drain(public *listener, signals <-chan os.Signal) {
	g.draining.Store(true)
	g.logger.Info("penstock: draining", "requests", public.running.Load(), "timeout", g.drainTimeout)
	patience, giveUp := context.WithTimeout(context.Background(), g.drainTimeout)
	defer giveUp()
	go func() {
		for patience.Err() == nil {
			select {
			case <-patience.Done():
			case signal := <-signals:
				if signal != syscall.SIGHUP {
					giveUp()
				}
			}
		}
	}()
	if public.finish(patience) {
		return
	}
	g.logger.Warn("penstock: draining is over; waiters are refused and running requests are cut", "requests", public.running.Load())
	g.engine.Close()
	last, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	public.finish(last)
}
