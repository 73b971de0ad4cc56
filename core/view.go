package core

import (
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"strings"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/routes"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// view is a Request as expressions read it: parsed, and each costly value only once.
type view struct {
	Request
	mount *Mount
	plan  *plan

	hasAddr, hasMatches, hasBody bool
	// hasIdentity is for this mount; an identity that is known also holds for later ones.
	hasIdentity bool
	addr        netip.Addr
	identity    Identity
	matcher     routes.Matcher
	// bound is the route whose policy is being read, or nil.
	bound *route
	// inKey says that a key is being read.
	inKey bool

	body     bodyfield.Fields
	parseErr *bodyfield.Error
	// untrusted is set when an expression has read a field or a parameter that cannot be trusted.
	untrusted *bodyfield.Error
}

func (v *view) begin(m *Mount, p *plan, r Request) {
	v.Request, v.mount, v.plan = r, m, p
	v.hasAddr, v.hasMatches, v.hasBody, v.hasIdentity = false, false, false, false
	v.bound, v.untrusted, v.inKey = nil, nil, false
}

// Addr is the client's address.
func (v *view) Addr() netip.Addr {
	if v.hasAddr {
		return v.addr
	}
	addr, text := v.Peer()
	if addr.IsValid() {
		addr = clientaddr.Normalize(addr)
	} else {
		addr = clientaddr.Parse(text)
	}
	if v.plan.proxies.Trusts(addr) {
		addr = v.plan.forwardedClient(addr, v.Header(v.plan.clientIPHeader))
	} else if e := v.mount.engine; clientaddr.IsNearby(addr) && !e.hints.proxyLogged.Load() {
		e.hintUntrustedProxy(v, addr)
	}
	v.addr, v.hasAddr = addr, true
	return addr
}

// Identity shields the program's function from being called twice.
func (v *view) Identity() Identity { return *v.who() }

func (v *view) who() *Identity {
	if !v.hasIdentity {
		// An earlier mount that found nobody may have stood ahead of authentication.
		if v.hasIdentity = true; v.mount.identifies && !v.identity.isKnown() {
			v.identity = v.Request.Identity()
		}
	}
	return &v.identity
}

func (v *view) matches() *routes.Matcher {
	if !v.hasMatches {
		v.match()
	}
	return &v.matcher
}

func (v *view) match() {
	if v.hasMatches = true; len(v.plan.routes) == 0 {
		v.matcher.Clear()
		return
	}
	method := v.Method()
	raw, routed := v.Path()
	v.matcher.Match(v.plan.table, method, raw, routed)
}

func (v *view) route() string {
	if match := v.matches().Narrowest(""); match != nil {
		return v.plan.routes[match.Route].text
	}
	return ""
}

// Claim is for expressions.
func (v *view) Claim(name string) any { return findClaim(v.who().Claims, name) }

// Read is for expressions.
func (v *view) Read(source *expr.Node) string {
	switch name := source.Name; source.Op {
	case expr.User:
		return v.who().User
	case expr.Claim:
		return scalar.Text(v.Claim(name))
	case expr.Header:
		if lines := v.Header(name); len(lines) > 0 {
			return lines[0]
		}
	case expr.Method:
		return strings.ToUpper(v.Method())
	case expr.Host:
		return plainHost(v.Host())
	case expr.Route:
		return v.route()
	case expr.Path:
		raw, _ := v.Path()
		return plainPath(raw)
	case expr.Query:
		field, err := bodyfield.InQuery(v.Query(), name)
		return v.trusted(name, field, err)
	case expr.Cookie:
		r := http.Request{Header: http.Header{"Cookie": v.Header("Cookie")}}
		if cookie, err := r.Cookie(name); err == nil {
			return strings.TrimSpace(routes.Unescape(cookie.Value)) // as some frameworks give it to the handler
		}
	case expr.Param:
		return v.param(name)
	case expr.Body:
		return v.bodyField(name)
	case expr.Func:
		return source.Call(v)
	}
	return ""
}

var errAmbiguousPath = &bodyfield.Error{
	Status: http.StatusBadRequest, Detail: "The path can be read in more than one way. Send it without escaped, doubled or dotted slashes.",
}

func (v *view) param(name string) string {
	var match *routes.Match
	if v.bound != nil && v.bound.pattern.HasParam(name) {
		match = v.matcher.Of(v.bound.pattern)
	} else if match = v.matches().Narrowest(name); match == nil {
		return ""
	}
	value, certain := v.matcher.Param(match, name)
	if !certain {
		v.untrusted = errAmbiguousPath
	}
	return value
}

func (v *view) bodyField(name string) string {
	if !v.hasBody {
		v.hasBody = true
		v.body, v.parseErr = v.parseBody()
	}
	if v.parseErr != nil {
		v.untrusted = v.parseErr
		return ""
	}
	field, err := v.body.Get(name)
	return v.trusted(name, field, err)
}

// trusted lets a key have a field that is astray, as that only charges a budget
// more. Anywhere else it would be a decoy: a cheap cost that the handler never sees.
func (v *view) trusted(name string, field bodyfield.Field, err *bodyfield.Error) string {
	if err == nil && field.Astray && !v.inKey {
		err = bodyfield.Ambiguous(name)
	}
	if err != nil {
		v.untrusted = err
	}
	return field.Text
}

func (v *view) parseBody() (bodyfield.Fields, *bodyfield.Error) {
	body, err := v.Body(v.plan.maxBody)
	if int64(len(body)) > v.plan.maxBody {
		return bodyfield.Fields{}, bodyfield.ErrTooLarge
	} else if err != nil {
		return bodyfield.Fields{}, bodyfield.ReadError(err)
	}
	encoding := strings.Join(v.Header("Content-Encoding"), ",")
	return bodyfield.Parse(body, v.Header("Content-Type"), encoding, v.Query())
}

func plainHost(host string) string {
	host = (&url.URL{Host: host}).Hostname()
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func plainPath(raw string) string {
	if path := strings.TrimRight(routes.Unescape(raw), "/"); path != "" {
		return strings.ToLower(path)
	}
	return "/"
}

// findClaim tries a dotted name whole, then as a path.
func findClaim(claims map[string]any, name string) any {
	if value, ok := claims[name]; ok {
		return value
	}
	for i := range len(name) {
		if name[i] == '.' && claims[name[:i]] != nil {
			if value := findClaim(asClaims(claims[name[:i]]), name[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// asClaims also takes the map types that libraries and programs have for nested claims.
func asClaims(value any) map[string]any {
	if claims, ok := value.(map[string]any); ok {
		return claims
	}
	m := reflect.ValueOf(value)
	if m.Kind() != reflect.Map || m.Type().Key().Kind() != reflect.String {
		return nil
	}
	claims := make(map[string]any, m.Len())
	for key, item := range m.Seq2() {
		claims[key.String()] = item.Interface()
	}
	return claims
}
