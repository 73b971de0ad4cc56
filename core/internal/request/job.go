package request

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// A job is work that a program does for a caller outside any request. A Reader
// reads it as it would a request, which is what gives both the same budgets and tiers.

// ReadJob returns a charge of cost for each of the policies that counts the caller.
func (r *Reader) ReadJob(d *decide.Decider, version *decide.Version, caller Caller, cost int64, policies []*plan.Policy) ([]decide.Charge, error) {
	given, err := NewGivenForAny(caller, version.Plan, policies)
	if err != nil {
		return nil, err
	}
	r.Begin(&Mount{Mount: plan.Mount{Identity: true}, Decider: d}, version, job{given}, "")
	r.given, r.hasBody = given, true
	if r.ExemptWhen() {
		return nil, nil
	}
	r.bound = new(plan.Bound)
	for _, policy := range policies {
		if err := given.checkCondition(policy); err != nil {
			return nil, err
		}
		r.bound.Bindings = append(r.bound.Bindings, &plan.Binding{Policy: policy, Cost: &plan.Quantity{Fixed: cost}})
	}
	var charges Charges
	r.Charge(&charges)
	if err := given.Err(); err != nil {
		return nil, err
	}
	for i := range charges.All {
		policy := charges.All[i].Policy.Policy
		if err := given.CheckKey(policy, r.KeyParts(policy)); err != nil && !policy.Shadow {
			return nil, err
		}
	}
	if r.err != nil {
		return nil, errors.New("penstock: " + r.err.Detail)
	}
	return charges.All, nil
}

// NewGivenForAny ignores the values that nothing reads, so that an edit of the file does not break a program.
func NewGivenForAny(caller Caller, p *plan.Plan, policies []*plan.Policy) (*Given, error) {
	inputs := plan.AppendInputs([]string{expr.IP.String(), expr.User.String()}, p.ExemptWhen)
	for _, policy := range policies {
		for _, e := range policy.Expressions {
			inputs = plan.AppendInputs(inputs, e.Node)
		}
	}
	values := make(map[string]string, len(caller.Values))
	for name, text := range caller.Values {
		if input, found := findInput(inputs, name); found {
			values[input] = text
		}
	}
	return newGiven(caller, values)
}

// checkCondition keeps a job from escaping a policy whose condition reads what every request has.
func (g *Given) checkCondition(policy *plan.Policy) error {
	if !policy.Enforced() {
		return nil
	}
	for source := range policy.When.Sources() {
		_, isGiven := g.caller.Values[source.String()]
		if !isGiven && slices.Contains([]expr.Op{expr.Method, expr.Host, expr.Path, expr.Route}, source.Op) {
			return fmt.Errorf("penstock: policy %q applies only when %s: give %s in the caller's Values", policy.Name, policy.When, source)
		}
	}
	return nil
}

// job is a Source that has only an identity and an address. The Reader takes other values from the Given.
type job struct{ *Given }

func (j job) Identity() Identity {
	return Identity{User: j.Read(expr.Source(expr.User, "")), Claims: j.caller.Claims}
}

func (j job) Peer() (netip.Addr, string) { return j.addr, "" }

func (job) Method() string             { return "" }
func (job) Host() string               { return "" }
func (job) Path() (raw, routed string) { return "/", "" }
func (job) Query() string              { return "" }
func (job) Header(string) []string     { return nil }
func (job) Body(int64) ([]byte, error) { return nil, nil }
