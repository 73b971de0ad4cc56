package request

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/routes"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// This file makes a Reader an expr.Env: it has the values that expressions read.

// Read returns the text of one source, or "".
func (r *Reader) Read(source *expr.Node) string {
	switch name := source.Name; source.Op {
	case expr.User:
		return r.who().User
	case expr.Claim:
		return scalar.Text(r.Claim(name))
	case expr.Header:
		return r.header(name)
	case expr.Method:
		return strings.ToUpper(r.Method())
	case expr.Host:
		return plainHost(r.Host())
	case expr.Route:
		return r.Route()
	case expr.Path:
		raw, _ := r.Path()
		return plainPath(raw)
	case expr.Query:
		field, err := bodyfield.InQuery(r.Query(), name)
		return r.accept(name, field, err)
	case expr.Cookie:
		return r.cookie(name)
	case expr.Param:
		return r.param(name)
	case expr.Body:
		return r.bodyField(name)
	case expr.Func:
		return source.Call(r)
	}
	return ""
}

// Addr is the client's address, or the zero Addr for a unix socket.
func (r *Reader) Addr() netip.Addr {
	if r.hasAddr {
		return r.addr
	}
	addr, text := r.Peer()
	if addr.IsValid() {
		addr = clientaddr.Normalize(addr)
	} else {
		addr = clientaddr.Parse(text)
	}
	if r.plan.Proxies.Trusts(addr) {
		addr = ForwardedClient(r.plan, addr, r.Header(r.plan.ClientIPHeader))
	} else if clientaddr.IsNearby(addr) {
		r.mount.Hints.untrustedPeer(r, addr)
	}
	r.addr, r.hasAddr = addr, true
	return addr
}

// ForwardedClient is the client's address according to the lines of the forwarding header that a trusted peer sent.
func ForwardedClient(p *plan.Plan, trustedPeer netip.Addr, lines []string) netip.Addr {
	return p.Proxies.Client(trustedPeer, lines, p.ClientIPHeader == "Forwarded")
}

// Identity stands in for the Source's, so that the program's function is not called twice.
func (r *Reader) Identity() Identity { return *r.who() }

func (r *Reader) who() *Identity {
	// An earlier mount that found nobody may have stood ahead of authentication, so each asks once.
	if r.mount.identifies() && !r.hasIdentity {
		r.identify()
	}
	return &r.identity
}

func (r *Reader) identify() {
	r.hasIdentity = true
	if !isKnown(&r.identity) {
		r.identity = r.Source.Identity()
		r.mount.Hints.identified(r)
	}
}

// Claim returns a claim as the program gave it, or nil.
func (r *Reader) Claim(name string) any { return findClaim(r.who().Claims, name) }

func (r *Reader) header(name string) string {
	if lines := r.Header(name); len(lines) > 0 {
		return lines[0]
	}
	return ""
}

func (r *Reader) cookie(name string) string {
	parser := http.Request{Header: http.Header{"Cookie": r.Header("Cookie")}}
	cookie, err := parser.Cookie(name)
	if err != nil {
		return ""
	}
	// Some frameworks decode and trim the value for the handler, so its spellings must be one key.
	return strings.TrimSpace(routes.Unescape(cookie.Value))
}

var errAmbiguousPath = &bodyfield.Error{
	Status: http.StatusBadRequest, Detail: "The path can be read in more than one way. Send it without escaped, doubled or dotted slashes.",
}

// param prefers the route that binds the policy, and otherwise takes the narrowest that has the parameter.
func (r *Reader) param(name string) string {
	var match *routes.Match
	if r.route != nil && r.route.Pattern.HasParam(name) {
		match = r.matcher.Of(r.route.Pattern)
	} else {
		match = r.Matches().Narrowest(name)
	}
	if match == nil {
		return ""
	}
	value, certain := r.matcher.Param(match, name)
	if !certain {
		r.err = errAmbiguousPath
	}
	return value
}

func (r *Reader) bodyField(name string) string {
	if !r.hasBody {
		r.hasBody = true
		r.body, r.bodyErr = r.parseBody()
	}
	if r.bodyErr != nil {
		r.err = r.bodyErr
		return ""
	}
	field, err := r.body.Get(name)
	return r.accept(name, field, err)
}

func (r *Reader) parseBody() (bodyfield.Fields, *bodyfield.Error) {
	body, err := r.Body(r.plan.MaxBody)
	if int64(len(body)) > r.plan.MaxBody {
		return bodyfield.Fields{}, bodyfield.ErrTooLarge
	}
	if chosen, ok := errors.AsType[*bodyfield.Error](err); ok { // by the adapter, as a driver.BodyError
		return bodyfield.Fields{}, chosen
	}
	if err != nil {
		return bodyfield.Fields{}, bodyfield.ReadError(err)
	}
	encoding := strings.Join(r.Header("Content-Encoding"), ",")
	return bodyfield.Parse(body, r.Header("Content-Type"), encoding, r.Query())
}

// accept returns the text of a field, and notes if the request must be turned away for it.
//
// A field may appear only where some handlers would not look, such as in the query
// of a request that has a body. That is harmless in a key. In a cost it would let a
// caller show the limiter a cheap value that the handler never uses, so it is refused.
func (r *Reader) accept(name string, field bodyfield.Field, err *bodyfield.Error) string {
	if err == nil && field.Astray && !r.inKey {
		err = bodyfield.Ambiguous(name)
	}
	if err != nil {
		r.err = err
	}
	return field.Text
}

func plainHost(host string) string {
	host = (&url.URL{Host: host}).Hostname()
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func plainPath(raw string) string {
	path := strings.TrimRight(routes.Unescape(raw), "/")
	if path == "" {
		return "/"
	}
	return strings.ToLower(path)
}
