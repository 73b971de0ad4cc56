package reply

import (
	"net/netip"
	"strconv"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/timeline"
)

// This file has the parts of a refusal that a reject block computes from refusal.retry_after and the like.

// refusalValues is an expr.Env that has a refusal's values, and no request.
type refusalValues struct {
	policy, reason           string
	retryAfter, limit, reset int64
}

// example is some refusal, with which a reject block can be tried at load.
var example expr.Env = &refusalValues{policy: "p", reason: "limit_reached", retryAfter: 1, limit: 1, reset: 1}

func (v *refusalValues) Read(source *expr.Node) string {
	switch source.Name {
	case "policy":
		return v.policy
	case "reason":
		return v.reason
	case "retry_after":
		return strconv.FormatInt(v.retryAfter, 10)
	case "limit":
		return strconv.FormatInt(v.limit, 10)
	}
	return strconv.FormatInt(v.reset, 10)
}

func (*refusalValues) Addr() netip.Addr { return netip.Addr{} }
func (*refusalValues) Claim(string) any { return nil }

// customize applies a reject block's headers and computed body. It comes after
// the standard headers, so that it can replace or remove them.
func (r *Reply) customize(refusal *plan.Refusal, charges []decide.Charge, clock *timeline.Timeline) {
	culprit := decide.Culprit(charges)
	values := &refusalValues{policy: culprit.Policy.Name, reason: culprit.Reason.String(), limit: culprit.Limit}
	wait, possible := decide.RetryAfter(charges)
	if possible {
		values.retryAfter = max(seconds(int64(wait)), 1)
	}
	if culprit.Advertised() {
		values.reset = seconds(culprit.ResetAt(clock))
	} else { // the counters were not asked when the limit returns
		values.reset = seconds(clock.Unix(clock.Now()) + int64(wait))
	}

	if refusal.BodyFrom != nil {
		r.Body = []byte(refusal.BodyFrom.Text(values))
	}
	for _, header := range refusal.Headers {
		r.remove(header.Name)
		if value := header.Value.Text(values); value != "" {
			r.add(header.Name, oneLine.Replace(value))
		}
	}
}
