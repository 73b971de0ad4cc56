// Package proxy forwards the requests that the limiter has admitted, so that a
// service sees the very request that was counted.
//
// A request passes [Front], then the limiter, then a [Proxy].
//
// It stands on http.Transport and not on httputil.ReverseProxy, which drops parts
// of a query, copies every header twice, and waits without end for a websocket's caller.
package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/llm"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
	"github.com/penstock-go/penstock/core"
)

// Config says where a Proxy forwards to, and how.
type Config struct {
	Upstreams Upstreams
	// RewriteHost sends an upstream its own name as Host, and not the caller's.
	RewriteHost bool
	// UpstreamTimeout is the longest wait for an upstream to begin its answer.
	UpstreamTimeout time.Duration
	// SettleLLM names the policies that are settled from the usage in a language model's answer.
	SettleLLM []string
}

// Proxy is the handler behind the limiter.
type Proxy struct {
	config     Config
	engine     *core.Engine
	logger     *slog.Logger
	transports transports

	badReports, noUsage throttled.Log
	inputs              atomic.Pointer[inputs]
}

// New returns a Proxy that tells upstreams who is calling as the engine judges it.
func New(engine *core.Engine, config Config, logger *slog.Logger) *Proxy {
	return &Proxy{config: config, engine: engine, logger: logger, transports: newTransports(config)}
}

// Close closes the idle connections to upstreams.
func (p *Proxy) Close() { p.transports.closeIdle() }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if why := ambiguity(r); why != "" {
		WriteProblem(w, http.StatusBadRequest, why)
		return
	}
	c := callOf(r)
	c.upstream = p.config.Upstreams.choose(r.URL.EscapedPath())
	if c.upstream == nil {
		WriteProblem(w, http.StatusNotFound, "No service has this path.")
		return
	}
	if c.grpc {
		c.body.allowSilence(c.timeouts.Idle)
	}

	p.forward(w, r, c)
}

// forward takes a request to its upstream, and the answer back.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, c *call) {
	ctx, meter := r.Context(), p.meteringFor(r)
	if meter != nil {
		var cancel context.CancelFunc
		ctx, cancel = outlasting(ctx)
		defer cancel()
	}
	hints := &interim{w: w}
	out := p.outgoing(hints.watch(ctx, r), r, c.upstream)
	if out.Body != nil {
		defer out.Body.Close()
	}
	response, err := p.send(out, c, meter)
	hints.stop()
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer response.Body.Close()

	p.applyResets(r, response.Header)
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
		p.tunnel(w, r, response)
	case meter != nil:
		meter.Receive(response)
		err = meter.Copy(beginAnswer(w, c, response), response.Body)
		p.settleUsage(r, response, meter)
	default:
		err = copyBody(beginAnswer(w, c, response), response.Body)
	}
	p.applySettlements(r, response)
	if err != nil {
		p.breakOff(w, r, err)
		return
	}
	p.applyResets(r, response.Trailer)
	sendTrailers(w, response.Trailer)
}

func (p *Proxy) send(out *http.Request, c *call, meter *metering) (*http.Response, error) {
	if meter != nil {
		if err := meter.Ask(out); err != nil {
			return nil, err
		}
	}
	return p.transports.choose(c, out).RoundTrip(out)
}

// outgoing makes the request for the upstream. Its path and query are those that the limiter read.
func (p *Proxy) outgoing(ctx context.Context, in *http.Request, upstream *upstream) *http.Request {
	out := in.WithContext(ctx)
	target := *in.URL
	target.Scheme, target.Host, target.User = upstream.scheme, upstream.host, nil
	out.URL = &target
	out.Header = p.outgoingHeader(in)
	out.Close, out.TransferEncoding = false, nil
	out.Trailer = nil // some servers would merge them into the headers, after the limiter has read those
	if p.config.RewriteHost {
		out.Host = ""
	}
	out.Body = nil // lets the transport try again on a connection that turns out to be closed
	if in.ContentLength != 0 {
		out.Body = &lentBody{body: in.Body}
	}
	return out
}

// fail answers a request for which the upstream gave no status.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	netErr, _ := errors.AsType[net.Error](err)
	switch {
	case r.Context().Err() != nil:
		// The caller has left. The upstream may have acted, so no status is made up, and the reservations stand.
		callOf(r).broken = true
	case errors.Is(err, llm.ErrEncoded):
		WriteProblem(w, http.StatusUnsupportedMediaType, "The request body must have no Content-Encoding.")
	case errors.Is(err, llm.ErrNotJSON):
		WriteProblem(w, http.StatusBadRequest, "The request body must be one JSON object, in UTF-8.")
	case netErr != nil && netErr.Timeout():
		p.logFailure(r, err)
		WriteProblem(w, http.StatusGatewayTimeout, "The service did not answer in time.")
	default:
		p.logFailure(r, err)
		WriteProblem(w, http.StatusBadGateway, "The service could not be reached.")
	}
}

// breakOff ends an answer that has begun and cannot be completed. It leaves the
// panic that closes the connection to Front: the limiter would count one as a 500,
// and a caller could take back a failed login by leaving before its end.
func (p *Proxy) breakOff(w http.ResponseWriter, r *http.Request, err error) {
	c, callerLeft := callOf(r), r.Context().Err() != nil
	if !callerLeft {
		p.logFailure(r, err)
	}
	if c.grpc && !callerLeft {
		sendTrailers(w, grpcUnavailable())
	} else {
		c.broken = true
	}
}

func (p *Proxy) logFailure(r *http.Request, err error) {
	u := callOf(r).upstream
	u.failures.Warn(p.logger, "penstock: an upstream failed", "upstream", u.origin(), "error", err)
}

// WriteProblem answers in the form of RFC 9457, as the limiter does.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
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
