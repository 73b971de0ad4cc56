package scenario

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/penstock-go/penstock/core"
)

// This file has what a paid API needs of a scenario: overrides, events and a caller's budgets.

// override reads an override or a clear_override block.
func (l *loader) override(block *hclsyntax.Block, known fields) func(*world) {
	policy := block.Labels[0]
	l.oneOf(policy, block.LabelRanges[0], "policy", l.policies)
	who := message{block: block}
	known["from"] = func(e hcl.Expression) { who.caller = l.caller(e) }
	for name := range l.callerFields(nil) {
		known[name] = func(hcl.Expression) {} // read by fill
	}
	change := (*core.Budget).ClearOverride
	if block.Type == "override" {
		var limit int64
		var until time.Time
		known["limit"] = func(e hcl.Expression) { limit = l.number(e, 0, math.MaxInt64) }
		known["until"] = func(e hcl.Expression) { until = l.instant(e) }
		change = func(b *core.Budget) error { return b.Override(limit, until) }
		if block.Body.Attributes["limit"] == nil || block.Body.Attributes["until"] == nil {
			l.fail(block.DefRange(), "Missing attribute", `Give the limit and its end, as in limit = 500 and until = "2027-02-01T00:00:00Z".`)
		}
	}
	l.body(block.Body, block.Type, known)
	request, _ := NewRequest("/")
	who.fill(l.decoder, request, 1)
	return func(w *world) {
		budget, err := w.engine.Budget(policy, w.callerOf(request, policy))
		if err == nil {
			err = change(budget)
		}
		if err != nil {
			w.fail(w.at, "Override refused", "%v.", err)
		}
		w.clock.catchUp()
	}
}

// callerOf names a request's sender as a program would. It has those of the
// request's headers that the policies read.
func (w *world) callerOf(r *Request, policies ...string) core.Caller {
	caller := core.Caller{IP: "unix", User: r.Caller.User, Claims: r.Caller.Claims, Values: make(map[string]string)}
	if client, _ := w.engine.Client(r.peer.String(), r.Header); client.IsValid() {
		caller.IP = client.String()
	}
	for _, policy := range policies {
		info, _ := w.engine.PolicyInfo(policy) // Budget reports a policy that a reload has removed
		for _, input := range slices.Concat(info.KeyInputs, info.OtherInputs) {
			var name string
			if _, err := fmt.Sscanf(input, "header(%q)", &name); err == nil && r.Headers[http.CanonicalHeaderKey(name)] != nil {
				caller.Values[input] = r.Headers.Get(name)
			}
			if scheme, token, _ := strings.Cut(r.Headers.Get("Authorization"), " "); input == "bearer" && strings.EqualFold(scheme, "Bearer") {
				caller.Values[input] = strings.TrimSpace(token)
			}
		}
	}
	return caller
}

func (w *world) noteUsage(u core.Usage) {
	w.tally.usage[u.Policy] += u.Cost
	w.tally.overage[u.Policy] += u.Overage
}

func (w *world) noteThreshold(t core.Threshold) {
	w.tally.notified[t.Policy] = append(w.tally.notified[t.Policy], int64(t.Percent))
}

// budgets spells what Engine.Budgets says that a request's sender has left.
func (w *world) budgets(r *Request) string {
	var policies []string
	for _, policy := range w.engine.Config().Policies {
		policies = append(policies, policy.Name)
	}
	budgets, err := w.engine.Budgets(w.callerOf(r, policies...))
	if err != nil {
		return err.Error()
	}
	var entries []string
	for _, budget := range budgets {
		left := digits(budget.Available)
		if budget.Exempt {
			left = "exempt"
		}
		entries = append(entries, budget.Policy+" = "+left)
	}
	return set(slices.Values(entries))
}

// billingChecks are the expectations about events and budgets.
func (l *loader) billingChecks(add func(e hcl.Expression, name, want string, got func(*tally) string)) fields {
	sum := func(name string, sums func(*tally) map[string]int64) func(hcl.Expression) {
		return func(e hcl.Expression) {
			l.byPolicy(e, func(policy string, e hcl.Expression) {
				add(e, name+"."+policy, digits(l.number(e, 0, math.MaxInt64)), func(t *tally) string { return digits(sums(t)[policy]) })
			})
		}
	}
	return fields{
		"usage":   sum("usage", func(t *tally) map[string]int64 { return t.usage }),
		"overage": sum("overage", func(t *tally) map[string]int64 { return t.overage }),
		"notified": func(e hcl.Expression) {
			l.byPolicy(e, func(policy string, e hcl.Expression) {
				var percents []int64
				for _, item := range items(e) {
					percents = append(percents, l.number(item, 1, math.MaxInt64))
				}
				add(e, "notified."+policy, ascending(percents), func(t *tally) string { return ascending(t.notified[policy]) })
			})
		},
		"budgets": func(e hcl.Expression) {
			var entries []string
			l.byPolicy(e, func(policy string, e hcl.Expression) {
				left := l.text(e)
				if left != "exempt" {
					left = digits(l.number(e, 0, math.MaxInt64))
				}
				entries = append(entries, policy+" = "+left)
			})
			add(e, "budgets", set(slices.Values(entries)), func(t *tally) string {
				return about(t.last, "no answer", func(c *call) string { return t.budgets(c.request) })
			})
		},
	}
}

func ascending(numbers []int64) string {
	return strings.ReplaceAll(fmt.Sprint(slices.Sorted(slices.Values(numbers))), " ", ", ")
}
