package gateway

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	connectTimeout = 10 * time.Second
	// idlePerUpstream is far above net/http's 2, at which a busy proxy dials for most requests.
	idlePerUpstream = 1024
	copyBufferSize  = 32 << 10
)

// proxy forwards the requests that the limiter has admitted.
type proxy struct {
	engine      *core.Engine
	upstreams   upstreams
	rewriteHost bool
	logger      *slog.Logger
	transport   *http.Transport
	reverse     httputil.ReverseProxy
	badReports  throttledLog
	inputs      atomic.Pointer[inputs]
}

func newProxy(engine *core.Engine, s *settings, logger *slog.Logger) *proxy {
	p := &proxy{engine: engine, upstreams: s.upstreams, rewriteHost: s.rewriteHost, logger: logger}
	p.transport = &http.Transport{
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: s.upstreamTimeout,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   idlePerUpstream,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true, // the encoding is between the caller and the upstream
	}
	p.reverse = httputil.ReverseProxy{
		Rewrite:        p.rewrite,
		Transport:      p.transport,
		ModifyResponse: p.receive,
		ErrorHandler:   p.fail,
		BufferPool:     new(bufferPool),
		ErrorLog:       standardLogger(logger, "the proxy"),
	}
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if why := ambiguity(r); why != "" {
		writeProblem(w, http.StatusBadRequest, why)
		return
	}
	c := callOf(r)
	if c.upstream = p.upstreams.choose(r.URL.EscapedPath()); c.upstream == nil {
		writeProblem(w, http.StatusNotFound, "No service has this path.")
		return
	}
	c.setQuotaAside()
	// ReverseProxy panics when a body breaks off. The limiter would count that as a
	// 500, so a caller could take back a failed login by leaving before its end.
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			c.broken = true
		} else if cause != nil {
			panic(cause)
		}
	}()
	p.reverse.ServeHTTP(w, r)
}

func (p *proxy) rewrite(r *httputil.ProxyRequest) {
	u := callOf(r.In).upstream
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.User = u.scheme, u.host, nil
	if p.rewriteHost {
		r.Out.Host = ""
	}
	p.setForwarding(r.Out.Header, r.In)
}

func (p *proxy) receive(response *http.Response) error {
	c := callOf(response.Request)
	p.takeReports(response)
	c.restoreQuota(response.Header)
	if response.Header["Content-Type"] == nil {
		c.Header()["Content-Type"] = nil // or the server would guess one, perhaps text/html
	}
	return nil
}

func (p *proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	c := callOf(r)
	if r.Context().Err() != nil {
		// The caller's doing. The upstream may have acted, so with no status the reservations stand.
		c.broken = true
		return
	}
	c.upstream.failures.warn(p.logger, "penstock: an upstream failed", "upstream", c.upstream.origin(), "error", err)
	c.restoreQuota(nil)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		writeProblem(w, http.StatusGatewayTimeout, "The service did not answer in time.")
	} else {
		writeProblem(w, http.StatusBadGateway, "The service could not be reached.")
	}
}

// writeProblem answers in the form of RFC 9457, as the limiter does.
func writeProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // fails only if the caller has left
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{"about:blank", http.StatusText(status), status, detail})
}

// bufferPool holds pointers to arrays, as putting a slice in a sync.Pool allocates.
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[copyBufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[copyBufferSize]byte)(buffer)) }
