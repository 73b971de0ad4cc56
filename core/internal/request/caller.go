package request

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// Caller has the fields of core.Caller, which describes them.
type Caller struct {
	IP         string
	User       string
	Claims     map[string]any
	Values     map[string]string
	LimiterKey string
}

// Given has expressions read values that a program gave, in place of a request.
// In the zero Given every value is absent.
type Given struct {
	caller Caller
	addr   netip.Addr
	err    error
}

// NewGiven checks that a caller has only values that the policy reads, or the plan's exempt_when.
func NewGiven(caller Caller, p *plan.Plan, policy *plan.Policy) (*Given, error) {
	inputs := slices.Concat(policy.Inputs())
	inputs = plan.AppendInputs(plan.AppendInputs(inputs, policy.When), p.ExemptWhen)
	values := make(map[string]string, len(caller.Values))
	for _, name := range slices.Sorted(maps.Keys(caller.Values)) {
		input, found := findInput(inputs, name)
		if !found {
			return nil, fmt.Errorf("penstock: policy %q does not read %s, but %s", policy.Name, name, strings.Join(inputs, ", "))
		}
		values[input] = caller.Values[name]
	}
	return newGiven(caller, values)
}

// findInput prefers the exact spelling, and otherwise ignores case.
func findInput(inputs []string, name string) (input string, found bool) {
	if slices.Contains(inputs, name) {
		return name, true
	}
	if i := slices.IndexFunc(inputs, func(input string) bool { return strings.EqualFold(input, name) }); i >= 0 {
		return inputs[i], true
	}
	return "", false
}

func newGiven(caller Caller, values map[string]string) (*Given, error) {
	caller.Values = values
	if caller.IP == "" {
		caller.IP = values[expr.IP.String()]
	}
	given := &Given{caller: caller}
	if caller.IP != "" && caller.IP != "unix" {
		address, _, _ := strings.Cut(strings.TrimSpace(caller.IP), "/")
		given.addr = clientaddr.Parse(address)
		if !given.addr.IsValid() {
			return nil, fmt.Errorf("penstock: %q is not an address", caller.IP)
		}
	}
	return given, nil
}

// CheckKey returns an error if a key with these parts needs an address, and none was given.
func (g *Given) CheckKey(policy *plan.Policy, parts []expr.KeyPart) error {
	byAddress := slices.ContainsFunc(parts, func(part expr.KeyPart) bool { return part.Source == expr.IP.String() })
	if byAddress && g.caller.IP == "" {
		return fmt.Errorf("penstock: policy %q counts by %s, and by ip where a part is empty: give the values for it", policy.Name, policy.Key)
	}
	return nil
}

// Err is not nil if an expression has met a claim that cannot be read.
func (g *Given) Err() error { return g.err }

// Addr is that of expr.Env.
func (g *Given) Addr() netip.Addr { return g.addr }

// Claim is that of expr.Env.
func (g *Given) Claim(name string) any {
	if text, ok := g.caller.Values[expr.Source(expr.Claim, name).String()]; ok {
		return text
	}
	return findClaim(g.caller.Claims, name)
}

// Read is that of expr.Env. It gives each value the form that it would have in a request.
func (g *Given) Read(source *expr.Node) string {
	text := g.caller.Values[source.String()]
	switch {
	case source.Op == expr.User && text == "":
		return g.caller.User
	case source.Op == expr.Claim:
		return g.claimText(source.Name)
	case source.Op == expr.Host:
		return plainHost(text)
	case source.Op == expr.Method:
		return strings.ToUpper(text)
	case source.Op == expr.Path && text != "":
		return plainPath(strings.ReplaceAll(text, "%", "%25")) // it was given decoded
	}
	return text
}

func (g *Given) claimText(name string) string {
	text, err := scalar.Read(g.Claim(name))
	if err != nil {
		g.err = fmt.Errorf("penstock: the claim %q cannot be read: %w", name, err)
	}
	return text
}
