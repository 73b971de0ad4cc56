package core

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// Caller names a budget by the values that a policy reads from a request.
type Caller struct {
	// IP is an address, an IPv6 prefix, or "unix" for callers that have none.
	IP     string
	User   string
	Claims map[string]any
	// Values holds any other input by its spelling in a policy file, as in
	// `header("X-Api-Key")` or `body("email")`.
	Values map[string]string
	// LimiterKey, in place of all that, is a key given to a Limiter.
	LimiterKey string
}

// KeyPart is one part of a key, for people to read.
type KeyPart struct {
	// Source is where the part came from, as in `ip` or `header("X-Api-Key")`; "" for a Limiter's key.
	Source string
	Text   string
}

// PolicyInfo is what a policy does with requests, after its defaults are filled in.
type PolicyInfo struct {
	Key Expr
	// KeyInputs spells the values that tell budgets apart, always with `ip` unless the
	// key is Everyone. OtherInputs are the rest that choose the tier and the limit.
	KeyInputs, OtherInputs []string
	// InStore says that the policy is counted in the engine's store.
	InStore bool
}

// PolicyInfo describes a policy of the config in force.
func (e *Engine) PolicyInfo(name string) (PolicyInfo, error) {
	p, err := e.plan.Load().policyNamed(name)
	if err != nil {
		return PolicyInfo{}, err
	}
	return p.info(), nil
}

func (p *policy) info() PolicyInfo {
	inputs := appendInputs(nil, p.key)
	if p.key.Op != expr.Everyone {
		inputs = appendInputs(inputs, IP().node)
	}
	inKey := len(inputs)
	for _, n := range p.tierExpressions() {
		inputs = appendInputs(inputs, n)
	}
	return PolicyInfo{Key: Expr{p.key}, KeyInputs: inputs[:inKey:inKey], OtherInputs: inputs[inKey:], InStore: p.inStore}
}

func (t *ticket) caller(p *policy) Caller {
	v := t.request
	if v == nil {
		return Caller{LimiterKey: string(t.limiterKey)}
	}
	var c Caller
	if p.key.Op != expr.Everyone {
		c.IP = cmp.Or(IP().node.Text(v), "unix")
	}
	t.focus(p)
	for source := range p.key.Sources() {
		c.add(source, v)
	}
	for _, n := range p.tierExpressions() {
		for source := range n.Sources() {
			if source.Op != expr.Claim {
				c.add(source, v)
			} else if claim := v.Claim(source.Name); claim != nil {
				if c.Claims == nil {
					c.Claims = make(map[string]any)
				}
				c.Claims[source.Name] = claim // whole, as it may be a list
			}
		}
	}
	return c
}

func (c *Caller) add(source *expr.Node, v *view) {
	if source.Op == expr.Body && !v.hasBody {
		return // the decision did not need it
	}
	switch text := strings.Clone(source.Text(v)); {
	case text == "":
	case source.Op == expr.IP:
		c.IP = text
	case source.Op == expr.User:
		c.User = text
	case c.Values == nil:
		c.Values = map[string]string{source.String(): text}
	default:
		c.Values[source.String()] = text
	}
}

// tierExpressions are those that choose the tier and the limit. Some may be nil.
func (p *policy) tierExpressions() (nodes []*expr.Node) {
	for _, t := range p.allTiers() {
		nodes = append(nodes, t.when, t.limit.computed)
	}
	return nodes
}

func (t *ticket) keyParts(p *policy) []KeyPart {
	if t.request == nil {
		return []KeyPart{{Text: string(t.limiterKey)}}
	}
	t.focus(p)
	return p.keyParts(t.request, t.plan)
}

func (p *policy) keyParts(env expr.Env, in *plan) (parts []KeyPart) {
	for _, part := range p.key.KeyParts(env, in.ipv6Prefix) {
		parts = append(parts, KeyPart{part.Source, strings.Clone(part.Text)})
	}
	return parts
}

// focus has params read from the route that they were read from for the policy's key.
func (t *ticket) focus(p *policy) {
	if c := claimOn(t.claims, p); c != nil {
		t.request.bound = c.route
	}
}

// noRequest is what a Limiter's computed limit reads: nothing.
type noRequest struct{}

func (noRequest) Read(*expr.Node) string { return "" }
func (noRequest) Addr() netip.Addr       { return netip.Addr{} }
func (noRequest) Claim(string) any       { return nil }

// callerEnv has expressions read a Caller.
type callerEnv struct {
	Caller
	addr netip.Addr
}

func newCallerEnv(c Caller, p *policy) (*callerEnv, error) {
	env := &callerEnv{Caller: c}
	if c.IP != "" && c.IP != "unix" {
		address, _, _ := strings.Cut(strings.TrimSpace(c.IP), "/")
		if env.addr = clientaddr.Parse(address); !env.addr.IsValid() {
			return nil, fmt.Errorf("penstock: %q is not an address", c.IP)
		}
	}
	info := p.info()
	inputs := slices.Concat(info.KeyInputs, info.OtherInputs)
	env.Values = make(map[string]string, len(c.Values))
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		i := slices.Index(inputs, name)
		if i < 0 {
			i = slices.IndexFunc(inputs, func(input string) bool { return strings.EqualFold(input, name) })
		}
		if i < 0 {
			return nil, fmt.Errorf("penstock: policy %q does not read %s, but %s", p.name, name, strings.Join(inputs, ", "))
		}
		env.Values[inputs[i]] = c.Values[name]
	}
	if ip, ok := env.Values[expr.IP.String()]; ok && c.IP == "" && ip != "" {
		c.IP = ip
		return newCallerEnv(c, p)
	}
	return env, nil
}

func (c *callerEnv) Addr() netip.Addr { return c.addr }

func (c *callerEnv) Claim(name string) any {
	if text, ok := c.Values[expr.Source(expr.Claim, name).String()]; ok {
		return text
	}
	return findClaim(c.Claims, name)
}

func (c *callerEnv) Read(source *expr.Node) string {
	text := c.Values[source.String()]
	switch {
	case source.Op == expr.User && text == "":
		return c.User
	case source.Op == expr.Claim:
		return scalar.Text(c.Claim(source.Name))
	case source.Op == expr.Host:
		return plainHost(text)
	case source.Op == expr.Method:
		return strings.ToUpper(text)
	case source.Op == expr.Path && text != "":
		return plainPath(strings.ReplaceAll(text, "%", "%25")) // given decoded
	}
	return text
}
