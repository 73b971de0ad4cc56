package core

import (
	"strconv"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// The names are in the form that net/http keeps them in.
var (
	xRateLimitFields = [3]string{"X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"}
	ietfFields       = [3]string{"Ratelimit-Policy", "Ratelimit"}
)

// describeQuota adds the quota headers, which cover earlier mounts too.
func (x *Exchange) describeQuota() {
	if x.plan.horizon != store.NoHorizon {
		x.addQuotaFields()
	}
}

func (x *Exchange) addQuotaFields() {
	if x.plan.horizon == store.UntilMore {
		x.listPolicies()
		return
	}
	var q quota
	if len(x.claims) == 1 && len(x.earlier) == 0 && x.claims[0].policy.countsOverTime() {
		x.claims[0].describe(&q)
	} else {
		x.tightest(&q)
	}
	if !q.advertised {
		return
	}
	r, limit := &x.reply, q.policy.limitText
	if q.limit != q.policy.base.limit.fixed {
		limit = r.block.Number(q.limit)
	}
	r.add(&xRateLimitFields, limit, r.block.Number(q.remaining), r.block.Recall(&r.resetAt, seconds(q.resetAt(&x.engine.clock))))
}

// tightest sets a zero quota to the policy that refused, or else the time-based one with least left.
func (x *Exchange) tightest(least *quota) {
	if x.verdict == refused && x.claims[x.culprit].advertised() {
		x.claims[x.culprit].describe(least)
		return
	}
	for i := range x.earlier {
		if q := &x.earlier[i].quota; q.advertised && least.yieldsTo(q.policy, q.remaining) {
			*least = *q
		}
	}
	for i := range x.claims {
		if c := &x.claims[i]; c.advertised() && least.yieldsTo(c.policy, c.remaining()) {
			c.describe(least)
		}
	}
}

func (q *quota) yieldsTo(p *policy, remaining int64) bool {
	return p.countsOverTime() && (!q.advertised || remaining < q.remaining)
}

// listPolicies adds the IETF's two Structured Field lists, with an item for each policy.
func (x *Exchange) listPolicies() {
	left, within := ";a=", ";w="
	if x.plan.dialect == IETF10 {
		left, within = ";r=", ";t="
	}
	policies := x.list(func(b []byte, q quota, t *tier) []byte {
		b = strconv.AppendInt(append(b, ";q="...), q.limit, 10)
		if !q.policy.countsOverTime() {
			return append(b, `;qu="concurrent-requests"`...)
		}
		return strconv.AppendInt(append(b, ";w="...), max(seconds(t.rule.Span(q.limit, q.askedAt)), 1), 10)
	})
	limits := x.list(func(b []byte, q quota, _ *tier) []byte {
		b = strconv.AppendInt(append(b, left...), q.remaining, 10)
		if !q.policy.countsOverTime() {
			return b
		}
		return strconv.AppendInt(append(b, within...), seconds(q.resetIn), 10)
	})
	if policies != "" {
		x.reply.add(&ietfFields, policies, limits, "")
	}
}

func (x *Exchange) list(appendParams func([]byte, quota, *tier) []byte) string {
	text := x.reply.draft[:0]
	add := func(q quota, t *tier) {
		if !q.advertised {
			return
		}
		if len(text) > 0 {
			text = append(text, ", "...)
		}
		text = appendParams(append(append(append(text, '"'), q.policy.name...), '"'), q, t)
	}
	for i := range x.earlier {
		add(x.earlier[i].quota, x.earlier[i].tier)
	}
	for i := range x.claims {
		add(x.claims[i].quota(), x.claims[i].tier)
	}
	x.reply.draft = text
	return x.reply.block.String(text)
}

// seconds rounds nanoseconds up.
func seconds(nanoseconds int64) int64 {
	return (nanoseconds + int64(time.Second) - 1) / int64(time.Second)
}
