package request

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/expr"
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
