package proxy

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/direct"
)

const (
	connectTimeout = 10 * time.Second
	// idlePerUpstream is far above net/http's 2, at which a busy proxy dials for most requests.
	idlePerUpstream = 1024
)

// transports has the ways to reach the upstreams.
type transports struct {
	// general speaks HTTP/1.1, and HTTP/2 where TLS offers it. h2c speaks HTTP/2 without TLS.
	general, h2c *http.Transport
	direct       map[*upstream]*direct.Pool
}

func newTransports(config Config) transports {
	general := &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ResponseHeaderTimeout:  config.UpstreamTimeout,
		MaxResponseHeaderBytes: 10 << 20,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConnsPerHost:    idlePerUpstream,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // the encoding is between the caller and the upstream
	}
	t := transports{general: general, h2c: general.Clone(), direct: make(map[*upstream]*direct.Pool)}
	t.h2c.Protocols = new(http.Protocols)
	t.h2c.Protocols.SetUnencryptedHTTP2(true)
	for _, u := range config.Upstreams {
		address := url.URL{Host: u.host}
		t.direct[u] = direct.NewPool(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "80")), general)
	}
	return t
}

func (t *transports) choose(c *call, out *http.Request) http.RoundTripper {
	needsHTTP2 := c.upstream.h2c || c.grpc
	switch {
	case needsHTTP2 && c.upstream.scheme == "http" && !wantsWebsocket(out.Header):
		return t.h2c
	case direct.Suits(out):
		return t.direct[c.upstream]
	}
	return t.general
}

func (t *transports) closeIdle() {
	t.general.CloseIdleConnections()
	t.h2c.CloseIdleConnections()
	for _, pool := range t.direct {
		pool.CloseIdleConnections()
	}
}

// lentBody is a request's body in the transport's hands. Closing it only ends the
// loan: closing the server's own body would wait for the caller to send the rest.
type lentBody struct {
	body   io.Reader
	closed atomic.Bool
}

func (b *lentBody) Read(p []byte) (int, error) {
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.body.Read(p)
}

func (b *lentBody) Close() error {
	b.closed.Store(true)
	return nil
}
