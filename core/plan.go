package core

import (
	"cmp"
	"net/textproto"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/routes"
	"github.com/penstock-go/penstock/core/store"
)

// plan is a Config, checked and compiled. Once an engine has published it, it
// never changes; the counters are in each policy's ledger, which outlives it.
type plan struct {
	config         Config
	policies       []*policy
	byName         map[string]*policy
	global         []*policy
	globalBindings []*binding
	routes         []route
	table          *routes.Table
	// boundByAnswer has an entry for each of the table's Answers, nil where that takes a request.
	boundByAnswer []*bound
	exemptWhen    *expr.Node

	proxies        clientaddr.Proxies
	clientIPHeader string
	ipv6Prefix     int
	dialect        HeaderDialect
	horizon        store.Horizon
	maxBody        int64
	// settles says that some policy has handlers report back, through an Admission.
	settles bool
	// holds says that some policy has work to do when a response ends.
	holds bool
}

type route struct {
	text            string
	pattern         *routes.Pattern
	policies        []*policy
	bindings        []*binding
	exempt, inherit bool
	cost            *quantity
	readsBody       bool
	// alwaysReplaces says that no request is needed to know that it replaces broader routes.
	alwaysReplaces bool
}

func compile(cfg Config) (*plan, error) {
	top := place{problems: new([]Problem)}
	p := &plan{
		config:     cfg,
		byName:     make(map[string]*policy, len(cfg.Policies)),
		exemptWhen: top.in("exempt_when").expression(cfg.ExemptWhen, expr.Bool),
		ipv6Prefix: int(top.in("ipv6_prefix").number(int64(cmp.Or(cfg.IPv6Prefix, 56)), 1, 128)),
		dialect:    oneOf(top.in("headers"), cfg.Headers, XRateLimit, IETF12, IETF10, NoHeaders),
		maxBody:    top.in("max_body").number(cmp.Or(cfg.MaxBody, 1<<20), 1, 1<<30),
	}
	p.horizon = map[HeaderDialect]store.Horizon{XRateLimit: store.UntilFull, IETF12: store.UntilMore, IETF10: store.UntilMore}[p.dialect]
	p.compileProxies(top)
	checkReject(top.in("reject"), cfg.Reject)
	p.compilePolicies(top)
	p.global = p.resolve(top, "global", cfg.Global)
	p.globalBindings = newBindings(p.global, nil)
	p.compileRoutes(top)
	p.checkParams(top)
	if err := top.err(); err != nil {
		return nil, err
	}
	patterns := make([]*routes.Pattern, len(p.routes))
	for i := range p.routes {
		patterns[i] = p.routes[i].pattern
	}
	p.table = routes.NewTable(patterns)
	p.bindAnswers()
	return p, nil
}

func (p *plan) compileProxies(top place) {
	for i, proxy := range p.config.TrustedProxies {
		if err := p.proxies.Add(proxy); err != nil {
			top.item("trusted_proxies", i).report("Invalid proxy", `%v, nor "unix".`, err)
		}
	}
	p.clientIPHeader = textproto.CanonicalMIMEHeaderKey(cmp.Or(p.config.ClientIPHeader, "X-Forwarded-For"))
	if !expr.IsToken(p.clientIPHeader) {
		top.in("client_ip_header").report("Invalid header name", `%q is not the name of one header, such as "X-Forwarded-For".`, p.clientIPHeader)
	}
}

func (p *plan) compilePolicies(top place) {
	if len(p.config.Policies) == 0 {
		top.report("No policy", "Nothing would be limited. Declare a policy, and bind it with a route or with global.")
	}
	folded := make(map[string]bool) // the IETF fields compare names without case
	for i, source := range p.config.Policies {
		at := top.block("policy", i, source.Name)
		if folded[strings.ToLower(source.Name)] {
			at.in("name").report("Duplicate policy", "There is a policy %q already. Give each its own name.", source.Name)
		}
		folded[strings.ToLower(source.Name)] = true
		compiled := compilePolicy(at, source, &p.config)
		compiled.index, compiled.required = i, newBindings([]*policy{compiled}, nil)
		if compiled.advertise {
			compiled.horizon = p.horizon
		}
		p.policies = append(p.policies, compiled)
		p.byName[source.Name] = compiled
		p.settles, p.holds = p.settles || compiled.settles, p.holds || compiled.needsFinish()
	}
}

func (p *plan) resolve(at place, field string, names []string) []*policy {
	policies := make([]*policy, 0, len(names))
	for i, name := range names {
		switch found := p.byName[name]; {
		case found == nil:
			at.item(field, i).report("Unknown policy", "%s", p.unknownPolicy(name))
		case slices.Contains(policies, found):
			at.item(field, i).report("Duplicate policy", "%q is listed twice, but is charged once. To charge more, set cost.", name)
		default:
			policies = append(policies, found)
		}
	}
	return policies
}

func (p *plan) unknownPolicy(name string) string {
	const shown = 8
	var names []string
	for _, policy := range p.policies[:min(shown, len(p.policies))] {
		names = append(names, `"`+policy.name+`"`)
	}
	if len(p.policies) > shown {
		names = append(names, "and more")
	}
	if len(names) == 0 {
		return `There is no policy "` + name + `". Declare it.`
	}
	return `There is no policy "` + name + `". Declare it, or use one of ` + strings.Join(names, ", ") + "."
}

func (p *plan) compileRoutes(top place) {
	shapes := make(map[string]string, len(p.config.Routes))
	p.routes = make([]route, len(p.config.Routes))
	for i, source := range p.config.Routes {
		at := top.block("route", i, source.Pattern)
		r := &p.routes[i]
		r.text, r.exempt, r.inherit = source.Pattern, source.Exempt, source.Inherit
		var err error
		if r.pattern, err = routes.Parse(source.Pattern); err != nil {
			at.in("pattern").report("Invalid route pattern", "%s.", sentence(err.Error()))
		} else if shape := r.pattern.Shape(); shapes[shape] != "" {
			at.in("pattern").report("Duplicate route", "The route %q matches the same requests. List all their policies in one.", shapes[shape])
		} else {
			shapes[shape] = source.Pattern
		}
		r.policies = p.resolve(at, "policies", source.Policies)
		if source.Exempt && (len(source.Policies) > 0 || source.Inherit || source.Cost.IsSet()) {
			at.in("exempt").report("Exempt route with limits", "An exempt route takes no policies, inherit or cost. Remove them, or exempt.")
		} else if source.Cost.IsSet() {
			r.compileCost(at.in("cost"), source)
		}
		r.alwaysReplaces = !r.inherit && (len(r.policies) == 0 || slices.ContainsFunc(r.policies, func(p *policy) bool {
			return p.mode == Enforce && p.when == nil
		}))
		r.bindings = newBindings(r.policies, r)
	}
}

func sentence(text string) string {
	if text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func (r *route) compileCost(at place, source Route) {
	r.cost = new(at.quantity(source.Cost, quantity{fixed: 1}, 1))
	r.readsBody = r.cost.computed.Reads(expr.Body)
	if len(r.policies) == len(source.Policies) && !slices.ContainsFunc(r.policies, (*policy).countsOverTime) {
		at.report("Cost without effect", "A route's cost is for those of its own policies that count over time, and it lists none.")
	}
	for _, p := range r.policies {
		if p.beforeAuth && p.countsOverTime() && r.cost.computed.Reads(expr.User, expr.Claim) {
			at.report("Identity before authentication", "The policy %q is enforced before authentication, so its cost cannot use user or claim.", p.name)
		}
	}
}

// checkParams reports each param that no request could have: one that is in
// none of the routes that bind the policy, or in no route at all if none does.
func (p *plan) checkParams(top place) {
	var all []*routes.Pattern
	binding := make(map[*policy][]*routes.Pattern)
	for i, r := range p.routes {
		if r.pattern == nil {
			return // reported already; it might have had the parameter
		}
		all = append(all, r.pattern)
		for _, policy := range r.policies {
			binding[policy] = append(binding[policy], r.pattern)
		}
		if r.cost != nil {
			checkParam(top.block("route", i, r.text).in("cost"), r.cost.computed, all[i:])
		}
	}
	checkParam(top.in("exempt_when"), p.exemptWhen, all)
	for _, policy := range p.global {
		delete(binding, policy)
	}
	for _, policy := range p.policies {
		patterns := binding[policy]
		if patterns == nil {
			patterns = all
		}
		for _, use := range policy.expressions {
			checkParam(use.at, use.node, patterns)
		}
	}
}

func checkParam(at place, n *expr.Node, patterns []*routes.Pattern) {
	if !n.Reads(expr.Param) {
		return
	}
	for source := range n.Sources() {
		has := func(p *routes.Pattern) bool { return p.HasParam(source.Name) }
		if source.Op == expr.Param && !slices.ContainsFunc(patterns, has) {
			at.report("Unknown parameter", `No route that this applies to has a parameter %q. Name it in the pattern, as in "/items/:%[1]s".`, source.Name)
		}
	}
}

func checkReject(at place, r Reject) {
	if r.Status != 0 {
		at.in("status").number(int64(r.Status), 200, 599)
	}
	if strings.ContainsFunc(r.ContentType, func(c rune) bool { return c < ' ' || c > '~' }) {
		at.in("content_type").report("Invalid content type", `Write it on one line, in ASCII, as in "text/plain".`)
	}
}
