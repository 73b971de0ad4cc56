// Package nethttp is what the adapters for net/http, gin and echo share.
package nethttp

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/penstock-go/penstock/adapters/internal/body"
)

// Request shows an *http.Request to the engine. It lacks only Identity.
type Request struct {
	HTTP *http.Request
}

// Method is that of core.Request.
func (r *Request) Method() string { return r.HTTP.Method }

// Host is that of core.Request.
func (r *Request) Host() string { return r.HTTP.Host }

// Query is that of core.Request.
func (r *Request) Query() string { return r.HTTP.URL.RawQuery }

// Peer is that of core.Request.
func (r *Request) Peer() (netip.Addr, string) { return netip.Addr{}, r.HTTP.RemoteAddr }

// Header is that of core.Request.
func (r *Request) Header(name string) []string {
	if name == "Host" { // net/http takes it out of the map
		return []string{r.HTTP.Host}
	}
	return r.HTTP.Header[name]
}

// Path is that of core.Request.
func (r *Request) Path() (raw, routed string) {
	u, sent := r.HTTP.URL, r.HTTP.RequestURI
	if len(sent) > len(u.Path) {
		sent, _, _ = strings.Cut(sent, "?")
	}
	if u.RawPath == "" {
		if sent == u.Path && strings.IndexByte(sent, '%') < 0 {
			return sent, "" // which spares EscapedPath's slower scan
		}
		raw = u.EscapedPath()
	} else if decoded, err := url.PathUnescape(u.RawPath); err == nil && decoded == u.Path {
		raw = u.RawPath
	} else {
		// A middleware has rewritten Path alone. Some routers follow that, and some RawPath.
		return u.EscapedPath(), u.RawPath
	}
	if len(sent) > len(raw) && strings.HasSuffix(sent, raw) {
		return raw, sent // behind StripPrefix, limits on the whole path still hold
	}
	return raw, ""
}

// Body is that of core.Request.
func (r *Request) Body(limit int64) ([]byte, error) {
	req := r.HTTP
	if err := body.CheckLength(req.ContentLength, limit); err != nil {
		return nil, err
	}
	length := req.ContentLength
	if length > 0 && len(req.Header["Content-Length"]) == 0 {
		length = -1 // a middleware that replaces the body drops the header, but often leaves the field
	}
	source := req.Body
	if source == nil || source == http.NoBody {
		if length == 0 {
			return nil, nil
		}
		source = http.NoBody
	}
	replay, data, err := body.Peek(source, length, limit)
	req.Body = replay
	if len(data) == 0 && len(req.PostForm) > 0 && (errors.Is(err, body.ErrConsumed) || errors.Is(err, http.ErrBodyReadAfterClose)) {
		return []byte(req.PostForm.Encode()), nil // ParseForm has it, and the handler will look there
	}
	return data, err
}

// Watch is that of gate.Request.
func (r *Request) Watch() (context.Context, func()) {
	req := r.HTTP
	replay, peeked := req.Body.(*body.Replay)
	if req.ProtoMajor != 1 || req.Body == nil || req.Body == http.NoBody || (peeked && replay.Ended()) {
		return req.Context(), func() {}
	}
	ahead := body.ReadAhead(req.Body)
	req.Body = ahead
	return req.Context(), ahead.Stop
}
