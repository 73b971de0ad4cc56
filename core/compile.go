package core

import (
	"cmp"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/internal/routes"
)

var dialects = map[HeaderDialect]plan.Dialect{
	XRateLimit: plan.XRateLimit, IETF12: plan.IETF12, IETF10: plan.IETF10, NoHeaders: plan.NoHeaders,
}

const (
	defaultIPv6Prefix = 56
	defaultMaxBody    = 32 << 20
	maxTrustedHops    = 16
)

// compile checks a config and makes its plan. It goes on after a mistake, so that the error has them all.
func compile(cfg Config) (*plan.Plan, error) {
	top := problem.Top()
	p := &plan.Plan{
		Disabled:   cfg.Disabled,
		ExemptWhen: checkExpr(top.In("exempt_when"), cfg.ExemptWhen, expr.Bool),
		IPv6Prefix: checkIPv6Prefix(top, cfg.IPv6Prefix, defaultIPv6Prefix),
		Headers:    dialects[checkChoice(top.In("headers"), cfg.Headers, XRateLimit, IETF12, IETF10, NoHeaders)],
		MaxBody:    checkMaxBody(top, cfg.MaxBody, defaultMaxBody),
	}
	compileProxies(top, p, &cfg)
	compileCORS(top, p, cfg.CORSOrigins)
	checkReject(top.In("reject"), cfg.Reject)
	compilePolicies(top, p, &cfg)
	p.Global = resolve(top, p, "global", cfg.Global)
	compileRoutes(top, p, cfg.Routes)
	checkParams(top, p)
	if err := configError(top); err != nil {
		return nil, err
	}
	p.Complete()
	return p, nil
}

func compileProxies(top problem.Place, p *plan.Plan, cfg *Config) {
	var trusted []netip.Prefix
	reported := len(top.Problems())
	for i, proxy := range cfg.TrustedProxies {
		if strings.EqualFold(strings.TrimSpace(proxy), "unix") {
			p.Proxies.Unix = true
			continue
		}
		ranges, err := clientaddr.ParseRanges(proxy)
		if err != nil {
			top.Item("trusted_proxies", i).Report("Invalid proxy", `%v, nor "unix".`, err)
		} else if ranges[0].Bits() == 0 {
			reportEveryoneTrusted(top.Item("trusted_proxies", i))
		}
		trusted = append(trusted, ranges...)
	}
	p.Proxies.Addresses = clientaddr.NewSet(trusted)
	if len(top.Problems()) == reported && p.Proxies.Addresses.HasEveryCaller() { // as "0.0.0.0/1" and "128.0.0.0/1" do together
		reportEveryoneTrusted(top.In("trusted_proxies"))
	}
	p.Proxies.Hops = int(checkNumber(top.In("trusted_hops"), int64(cfg.TrustedHops), 0, maxTrustedHops))
	p.ClientIPHeader = textproto.CanonicalMIMEHeaderKey(cmp.Or(cfg.ClientIPHeader, "X-Forwarded-For"))
	if !expr.IsToken(p.ClientIPHeader) {
		top.In("client_ip_header").Report("Invalid header name", `%q is not the name of one header, such as "X-Forwarded-For".`, p.ClientIPHeader)
	}
}

func reportEveryoneTrusted(at problem.Place) {
	at.Report("Every address is trusted", "Callers could choose their own address, and so escape every limit. List your proxies, "+
		"or in place of the list write trusted_hops = N: the number of proxies in front, the peer included.")
}

func compileCORS(top problem.Place, p *plan.Plan, origins []string) {
	p.CORS.Off = origins != nil && len(origins) == 0
	for i, origin := range origins {
		if err := p.CORS.Allow(origin); err != nil {
			top.Item("cors_origins", i).Report("Invalid origin", "%v.", err)
		}
	}
}

func compilePolicies(top problem.Place, p *plan.Plan, cfg *Config) {
	if len(cfg.Policies) == 0 {
		top.Report("No policy", "Nothing would be limited. Declare a policy, and bind it with a route or with global.")
	}
	p.ByName = make(map[string]*plan.Policy, len(cfg.Policies))
	seen := make(map[string]bool)
	for i, source := range cfg.Policies {
		at := top.Block("policy", i, source.Name)
		folded := strings.ToLower(source.Name) // the IETF's headers compare names without case
		if seen[folded] {
			at.In("name").Report("Duplicate policy", "There is a policy %q already. Give each its own name.", source.Name)
		}
		seen[folded] = true
		policy := compilePolicy(at, source, cfg)
		p.Policies = append(p.Policies, policy)
		p.ByName[source.Name] = policy
	}
	compileFormerNames(top, p)
}

func compileFormerNames(top problem.Place, p *plan.Plan) {
	p.ByFormerName = make(map[string]*plan.Policy)
	for i, policy := range p.Policies {
		former := policy.Previously
		if former == "" {
			continue
		}
		at := top.Block("policy", i, policy.Name).In("previously")
		checkName(at, former)
		if p.ByName[former] != nil {
			at.Report("Former name in use", "There still is a policy %q, and two policies cannot have the same counts. Remove that one, or previously.", former)
		} else if heir := p.ByFormerName[former]; heir != nil {
			at.Report("Former name in use", "The policy %q has taken over the counts of %q already. Only one can.", heir.Name, former)
		}
		p.ByFormerName[former] = policy
	}
}

// resolve finds the policies that a list names.
func resolve(at problem.Place, p *plan.Plan, field string, names []string) []*plan.Policy {
	policies := make([]*plan.Policy, 0, len(names))
	for i, name := range names {
		switch found := p.ByName[name]; {
		case found == nil:
			at.Item(field, i).Report("Unknown policy", "%s", p.UnknownPolicy(name))
		case slices.Contains(policies, found):
			at.Item(field, i).Report("Duplicate policy", "%q is listed twice, but is charged once. To charge more, set cost.", name)
		default:
			policies = append(policies, found)
		}
	}
	return policies
}

func compileRoutes(top problem.Place, p *plan.Plan, sources []Route) {
	byShape := make(map[string]string, len(sources))
	p.Routes = make([]plan.Route, len(sources))
	for i, source := range sources {
		at := top.Block("route", i, source.Pattern)
		route := &p.Routes[i]
		route.Text, route.Exempt, route.Inherit = source.Pattern, source.Exempt, source.Inherit
		route.Pattern = compilePattern(at.In("pattern"), source.Pattern, byShape)
		route.MaxBody = checkMaxBody(at, source.MaxBody, 0)
		if source.MaxBody != 0 && source.Policies == nil {
			route.Inherit = true // it is there for the bound, which must not lift a limit
		}
		route.Policies = resolve(at, p, "policies", source.Policies)
		if source.Exempt && (len(source.Policies) > 0 || source.Inherit || source.Cost.IsSet() || source.MaxBody != 0) {
			at.In("exempt").Report("Exempt route with limits", "An exempt route takes no policies, inherit, cost or max_body. Remove them, or exempt.")
		} else if source.Cost.IsSet() {
			compileRouteCost(at.In("cost"), route, source)
		}
	}
}

// compilePattern returns nil for a pattern that has a mistake. byShape has the patterns so far.
func compilePattern(at problem.Place, text string, byShape map[string]string) *routes.Pattern {
	pattern, err := routes.Parse(text)
	if err != nil {
		at.Report("Invalid route pattern", "%s.", capitalize(err.Error()))
		return nil
	}
	shape := pattern.Shape()
	if twin, found := byShape[shape]; found {
		at.Report("Duplicate route", "The route %q matches the same requests. List all their policies in one.", twin)
	} else {
		byShape[shape] = text
	}
	return pattern
}

func capitalize(text string) string {
	if text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func compileRouteCost(at problem.Place, route *plan.Route, source Route) {
	var cost plan.Quantity
	if constant, _ := source.Cost.Constant(); constant != float64(0) {
		cost = checkCost(at, source.Cost)
	}
	route.Cost = &cost
	allKnown := len(route.Policies) == len(source.Policies)
	if allKnown && !slices.ContainsFunc(route.Policies, (*plan.Policy).CountsOverTime) {
		at.Report("Cost without effect", "A route's cost is for those of its own policies that count over time, and it lists none.")
	}
	for _, policy := range route.Policies {
		if policy.BeforeAuth && policy.CountsOverTime() && cost.Computed.Reads(expr.User, expr.Claim) {
			at.Report("Identity before authentication", "The policy %q is enforced before authentication, so its cost cannot use user or claim.", policy.Name)
		}
	}
}

// checkParams reports each param that no request could have: one that is in
// none of the routes that bind the policy, or in no route at all if none does.
func checkParams(top problem.Place, p *plan.Plan) {
	var all []*routes.Pattern
	binding := make(map[*plan.Policy][]*routes.Pattern)
	for i, route := range p.Routes {
		if route.Pattern == nil {
			return // that has been reported, and it might have had the parameter
		}
		all = append(all, route.Pattern)
		for _, policy := range route.Policies {
			binding[policy] = append(binding[policy], route.Pattern)
		}
		if route.Cost != nil {
			checkParam(top.Block("route", i, route.Text).In("cost"), route.Cost.Computed, all[i:])
		}
	}
	checkParam(top.In("exempt_when"), p.ExemptWhen, all)
	for _, policy := range p.Global {
		delete(binding, policy)
	}
	for _, policy := range p.Policies {
		patterns := binding[policy]
		if patterns == nil {
			patterns = all
		}
		for _, e := range policy.Expressions {
			checkParam(e.At, e.Node, patterns)
		}
	}
}

func checkParam(at problem.Place, n *expr.Node, patterns []*routes.Pattern) {
	if !n.Reads(expr.Param) {
		return
	}
	for source := range n.Sources() {
		has := func(p *routes.Pattern) bool { return p.HasParam(source.Name) }
		if source.Op == expr.Param && !slices.ContainsFunc(patterns, has) {
			at.Report("Unknown parameter", `No route that this applies to has a parameter %q. Name it in the pattern, as in "/items/:%[1]s".`, source.Name)
		}
	}
}
