package request

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// This file makes a Reader an expr.Env: it has the values that expressions read.

// Read returns the text of one source, or "".
func (r *Reader) Read(source *expr.Node) string {
	if r.given != nil {
		return r.given.Read(source)
	}
	switch name := source.Name; source.Op {
	case expr.User:
		return r.user()
	case expr.Claim:
		return r.claimText(name)
	case expr.Header:
		return r.header(name)
	case expr.Bearer:
		return expr.BearerToken(r.header("Authorization"))
	case expr.Method:
		return strings.ToUpper(r.actingMethod())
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
	case expr.QueryLength:
		field, err := bodyfield.LengthInQuery(r.Query(), name)
		return r.accept(name, field, err)
	case expr.Cookie:
		return cookieValue(r.Header("Cookie"), name)
	case expr.Param:
		return r.param(name)
	case expr.Body, expr.BodyLength:
		return r.bodyField(source)
	case expr.BodySize:
		return r.bodySize()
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
	switch {
	case addr.IsValid():
		addr = clientaddr.Normalize(addr)
	case text != "" && text == r.peerText:
		addr = r.peer
	default:
		addr = clientaddr.Parse(text)
		r.peer, r.peerText = addr, text
	}
	if !r.plan.Proxies.IsEmpty() && r.plan.Proxies.Trusts(addr) {
		addr = r.forwardedClient(addr)
	} else if clientaddr.IsNearby(addr) {
		r.mount.Hints.untrustedPeer(r, addr)
	}
	r.addr, r.hasAddr = addr, true
	return addr
}

func (r *Reader) forwardedClient(trustedPeer netip.Addr) netip.Addr {
	client, unreadable := ForwardedClient(r.plan, trustedPeer, r.Header(r.plan.ClientIPHeader))
	if unreadable != "" {
		r.mount.Hints.unreadableEntry(r, client, unreadable)
	}
	return client
}

// ForwardedClient is the client's address according to the lines of the forwarding header that
// a trusted peer sent. If an entry that is no address ended the search, it is returned too.
func ForwardedClient(p *plan.Plan, trustedPeer netip.Addr, lines []string) (client netip.Addr, unreadable string) {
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

func (r *Reader) header(name string) string {
	if lines := r.Header(name); len(lines) > 0 {
		return lines[0]
	}
	return ""
}

var errAmbiguousPath = &bodyfield.Error{
	Status: http.StatusBadRequest, Detail: "The path can be read in more than one way. Send it without escaped, doubled or dotted slashes.",
}

// param prefers the route that binds the policy, and otherwise takes the narrowest that has the parameter.
func (r *Reader) param(name string) string {
	var match *routes.Match
	if r.route != nil && r.route.Pattern.HasParam(name) {
		match = r.Matches().Of(r.route.Pattern)
	} else {
		match = r.Matches().NarrowestWhere(func(m *routes.Match) bool { return m.Pattern.HasParam(name) })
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
