package core

import (
	"strconv"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// Header names, in the form that net/http keeps them in.
const (
	headerLimit     = "X-Ratelimit-Limit"
	headerRemaining = "X-Ratelimit-Remaining"
	headerReset     = "X-Ratelimit-Reset"
	headerPolicy    = "Ratelimit-Policy"
	headerRateLimit = "Ratelimit"
)

// describeQuota adds the quota headers, which cover earlier mounts too.
func (x *Exchange) describeQuota() {
	switch x.plan.horizon {
	case store.UntilFull:
		if q := x.tightest(); q.advertised {
			if q.limit == q.policy.base.limit.fixed {
				x.reply.add(headerLimit, q.policy.limitText)
			} else {
				x.reply.addNumber(headerLimit, q.limit)
			}
			x.reply.addNumber(headerRemaining, q.remaining)
			x.reply.addNumber(headerReset, seconds(q.resetAt(&x.engine.clock)))
		}
	case store.UntilMore:
		x.listPolicies()
	}
}

// tightest is the policy that refused, or else the time-based one with least left.
func (x *Exchange) tightest() (least quota) {
	if len(x.claims) == 1 && len(x.earlier) == 0 && x.claims[0].policy.countsOverTime() {
		return x.claims[0].quota()
	}
	if x.verdict == refused {
		if q := x.claims[x.culprit].quota(); q.advertised {
			return q
		}
	}
	for i := range x.earlier {
		if q := &x.earlier[i].quota; q.tighter(&least) {
			least = *q
		}
	}
	for i := range x.claims {
		if q := x.claims[i].quota(); q.tighter(&least) {
			least = q
		}
	}
	return least
}

func (q *quota) tighter(than *quota) bool {
	return q.advertised && q.policy.countsOverTime() && (!than.advertised || q.remaining < than.remaining)
}

// listPolicies adds the IETF's two Structured Field lists, with an item for each policy.
func (x *Exchange) listPolicies() {
	left, within := ";a=", ";w="
	if x.plan.dialect == IETF10 {
		left, within = ";r=", ";t="
	}
	x.list(headerPolicy, func(b []byte, q quota, t *tier) []byte {
		b = strconv.AppendInt(append(b, ";q="...), q.limit, 10)
		if !q.policy.countsOverTime() {
			return append(b, `;qu="concurrent-requests"`...)
		}
		return strconv.AppendInt(append(b, ";w="...), max(seconds(t.rule.Span(q.limit, q.askedAt)), 1), 10)
	})
	x.list(headerRateLimit, func(b []byte, q quota, _ *tier) []byte {
		b = strconv.AppendInt(append(b, left...), q.remaining, 10)
		if !q.policy.countsOverTime() {
			return b
		}
		return strconv.AppendInt(append(b, within...), seconds(q.resetIn), 10)
	})
}

func (x *Exchange) list(name string, appendParams func([]byte, quota, *tier) []byte) {
	text, start := x.reply.text, len(x.reply.text)
	add := func(q quota, t *tier) {
		if !q.advertised {
			return
		}
		if len(text) > start {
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
	if len(text) > start {
		x.reply.commit(name, text)
	}
}

// seconds rounds nanoseconds up.
func seconds(nanoseconds int64) int64 {
	return (nanoseconds + int64(time.Second) - 1) / int64(time.Second)
}
