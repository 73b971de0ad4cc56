package request

import (
	"net/netip"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// Mount is one place where requests are read.
type Mount struct {
	plan.Mount
	Decider *decide.Decider
	// Hints is nil if mistakes of set-up are not to be logged.
	Hints *Hints
	// Patience is that of the mount's charges.
	Patience decide.Patience
}

// identifies reports whether the mount may ask who is calling.
func (m *Mount) identifies() bool { return m.Identity && !m.BeforeAuth }

// Reader reads one request at a time, and each costly value of it only once.
// The zero value is ready for Begin.
type Reader struct {
	Source
	mount   *Mount
	version *decide.Version
	plan    *plan.Plan
	method  string
	cached

	// identity stays from one mount to the next once somebody has been found.
	identity Identity
	addr     netip.Addr
	// peer is peerText as an address. A later mount that is shown the same text need not parse it.
	peer     netip.Addr
	peerText string
	body     body
	matcher  routes.Matcher
	binder   plan.Binder
	bound    plan.Bound
	// keys holds the bytes of the keys that the store will need.
	keys []byte

	// given is nil for a request. For a job it has the values.
	given *Given
	// route is the one whose parameters expressions see. It is nil for a global policy.
	route *plan.Route
	// override is the method that routes and expressions see in place of the request's own, or "".
	override string
	// formMayOverride says that the body has yet to be searched for such a method.
	formMayOverride bool
	// inKey says that the expression being read is a key.
	inKey bool
	// err is set once an expression has read a value that a handler might see differently.
	err *bodyfield.Error
}

// cached says which values have been read at this mount.
type cached struct{ hasAddr, hasMatches, hasBody, hasIdentity bool }

// Begin starts on a request at a mount, under a version of the config.
func (r *Reader) Begin(m *Mount, version *decide.Version, source Source) {
	if r.mount != nil && r.mount.Decider != m.Decider {
		r.identity = Identity{} // another engine has its own idea of who is calling
	}
	r.Source, r.mount, r.version, r.plan = source, m, version, version.Plan
	r.method, r.override = source.Method(), ""
	r.cached, r.route, r.inKey, r.err = cached{}, nil, false, nil
}

// Reload goes on with the same request under another version of the config.
func (r *Reader) Reload(version *decide.Version) {
	r.version, r.plan = version, version.Plan
	r.hasMatches, r.route = false, nil
}

// Version is that of the config which the request is read under.
func (r *Reader) Version() *decide.Version { return r.version }

// Err is not nil if the request cannot be read safely, and has to be answered with that error.
func (r *Reader) Err() *bodyfield.Error { return r.err }

// Found is what an earlier mount has found out about who is calling.
type Found struct {
	mount    *Mount
	identity Identity
}

// Found returns what is known of the caller, for Resume.
func (r *Reader) Found() Found { return Found{r.mount, r.identity} }

// Resume has a Reader that was Reset go on from where another left the request.
func (r *Reader) Resume(found Found) { r.mount, r.identity = found.mount, found.identity }

// longestKeptKeys keeps one request with a long key from making a pooled Reader large for good.
const longestKeptKeys = 4096

// Reset lets go of the request.
func (r *Reader) Reset() {
	r.Source, r.keys, r.peerText = nil, r.keys[:0], ""
	if cap(r.keys) > longestKeptKeys {
		r.keys = nil
	}
	if isKnown(&r.identity) {
		r.identity = Identity{}
	}
	if r.hasBody {
		r.body = body{}
	}
}

// Match finds the policies that are bound to the request at this mount. ChargeByBody may add to them.
func (r *Reader) Match() *plan.Bound {
	r.bound, r.formMayOverride = r.bind(), false
	if r.methodMatters() {
		r.bindOverrides()
	}
	return &r.bound
}

func (r *Reader) bind() plan.Bound {
	switch {
	case r.ExemptWhen():
		return plan.Bound{Exempt: true}
	case r.mount.Require != "":
		return plan.Bound{Bindings: r.plan.ByName[r.mount.Require].Required}
	default:
		return r.binder.Bind(r.plan, r.Matches(), r)
	}
}

// ExemptWhen reports whether the config's exempt_when frees the request.
func (r *Reader) ExemptWhen() bool { return r.plan.ExemptWhen != nil && r.plan.ExemptWhen.Bool(r) }

// Matches has the routes that the request matches.
func (r *Reader) Matches() *routes.Matcher {
	if !r.hasMatches {
		r.matchRoutes()
	}
	return &r.matcher
}

func (r *Reader) matchRoutes() {
	r.hasMatches = true
	if len(r.plan.Routes) == 0 {
		r.matcher.Clear()
		return
	}
	raw, routed := r.Path()
	r.matcher.Match(r.plan.Table, r.actingMethod(), raw, routed)
}

// Route is the narrowest pattern that the request matches, or "".
func (r *Reader) Route() string {
	if match := r.Matches().Narrowest(); match != nil {
		return r.plan.Routes[match.Route].Text
	}
	return ""
}
