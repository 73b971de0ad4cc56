// Package plan holds a compiled config: its policies, and which of them a
// route binds. A plan never changes once it is complete, and holds no counters.
package plan

import (
	"cmp"
	"errors"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// Plan is a config that has been checked and compiled.
type Plan struct {
	Disabled   bool
	Policies   []*Policy
	ByName     map[string]*Policy
	Global     []*Policy
	Routes     []Route
	ExemptWhen *expr.Node
	// ByFormerName has the renamed policies, by their Previously.
	ByFormerName map[string]*Policy

	Proxies        clientaddr.Proxies
	ClientIPHeader string
	IPv6Prefix     int
	MaxBody        int64
	Headers        Dialect
	CORS           CORS

	// Complete works out the rest.

	// Table matches requests against the patterns of Routes.
	Table *routes.Table
	// Settles says that this is true of some policy.
	Settles bool
	// RoutesSetMaxBody says that some route has its own.
	RoutesSetMaxBody bool

	// ReadsMethod says that an expression may make the request's method matter.
	ReadsMethod bool

	// Exempted applies to a request that ExemptWhen frees, and Unrouted to one that matches no route.
	Exempted, Unrouted *Bound

	global []*Binding
	// byShortcut has an entry for each of the table's Answers.
	byShortcut []*Bound
}

// Dialect is the kind of quota headers that responses carry.
type Dialect uint8

// The dialects.
const (
	NoHeaders Dialect = iota
	XRateLimit
	IETF12
	IETF10
)

// Route binds policies to the requests that match a pattern.
type Route struct {
	// Text is the pattern as it was written.
	Text            string
	Pattern         *routes.Pattern
	Policies        []*Policy
	Exempt, Inherit bool
	// Cost is nil if the policies keep their own.
	Cost *Quantity
	// MaxBody is 0 if the route has none of its own.
	MaxBody int64

	// AlwaysReplaces says that it replaces broader routes, whatever the request. Complete sets it.
	AlwaysReplaces bool

	bindings []*Binding
	// alone applies to a request that matches this route strictly, and no other. It may be nil.
	alone *Bound
}

// Complete does at load what would otherwise be done for each request. The
// plan must be free of mistakes.
func (p *Plan) Complete() {
	p.ReadsMethod = p.ExemptWhen.Reads(expr.Method, expr.Route, expr.Param)
	for i, policy := range p.Policies {
		policy.complete(i)
		p.ReadsMethod = p.ReadsMethod || policy.Reads(expr.Method)
		p.Settles = p.Settles || policy.Settles()
	}
	for policy := range p.BoundPolicies() {
		policy.Bound = true
	}
	p.global = newBindings(p.Global, nil)
	patterns := make([]*routes.Pattern, len(p.Routes))
	for i := range p.Routes {
		p.Routes[i].complete()
		p.RoutesSetMaxBody = p.RoutesSetMaxBody || p.Routes[i].MaxBody > 0
		patterns[i] = p.Routes[i].Pattern
		if cost := p.Routes[i].Cost; cost != nil && cost.Computed.Reads(expr.Method) {
			p.ReadsMethod = true
		}
	}
	p.Table = routes.NewTable(patterns)
	p.prebindAll()
}

func (r *Route) complete() {
	r.bindings = newBindings(r.Policies, r)
	replaces := len(r.Policies) == 0
	for _, policy := range r.Policies {
		replaces = replaces || (policy.Enforced() && policy.When == nil)
	}
	r.AlwaysReplaces = replaces && !r.Inherit
}

// Policy returns the policy of that name, or an error that lists the names there are.
func (p *Plan) Policy(name string) (*Policy, error) {
	if policy := p.ByName[name]; policy != nil {
		return policy, nil
	}
	return nil, errors.New("penstock: " + p.UnknownPolicy(name))
}

// Successor returns the policy that has, or previously had, a name. It may be nil.
func (p *Plan) Successor(name string) *Policy { return cmp.Or(p.ByName[name], p.ByFormerName[name]) }

// Predecessor returns the policy that one of a later plan goes on from. It may be nil.
func (p *Plan) Predecessor(later *Policy) *Policy {
	return cmp.Or(p.ByName[later.Previously], p.ByName[later.Name])
}

// UnknownPolicy tells the author of a config that there is no policy of that name.
func (p *Plan) UnknownPolicy(name string) string {
	const shown = 8
	var names []string
	for _, policy := range p.Policies[:min(shown, len(p.Policies))] {
		names = append(names, `"`+policy.Name+`"`)
	}
	if len(p.Policies) > shown {
		names = append(names, "and more")
	}
	if len(names) == 0 {
		return `There is no policy "` + name + `". Declare it.`
	}
	return `There is no policy "` + name + `". Declare it, or use one of ` + strings.Join(names, ", ") + "."
}
