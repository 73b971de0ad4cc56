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
		if c := x.tightest(); c != nil {
			if text := c.tier.limitText; text != nil {
				x.reply.add(headerLimit, text)
			} else {
				x.reply.addNumber(headerLimit, c.Limit)
			}
			x.reply.addNumber(headerRemaining, c.remaining())
			x.reply.addNumber(headerReset, seconds(c.askedAt+x.engine.clock.skew.Load()+c.resetIn()))
		}
	case store.UntilMore:
		x.listPolicies(headerPolicy, appendPolicyItem)
		if x.plan.dialect == IETF10 {
			x.listPolicies(headerRateLimit, func(b []byte, c *claim) []byte { return appendQuotaItem(b, c, ";r=", ";t=") })
		} else {
			x.listPolicies(headerRateLimit, func(b []byte, c *claim) []byte { return appendQuotaItem(b, c, ";a=", ";w=") })
		}
	}
}

func (c *claim) advertised() bool { return c.Horizon != store.NoHorizon && c.venue != nowhere }

// tightest is the policy that refused, or else the time-based one with least left.
func (x *Exchange) tightest() *claim {
	if x.verdict == refused && x.claims[x.culprit].advertised() {
		return &x.claims[x.culprit]
	}
	return leastLeft(leastLeft(nil, x.earlier), x.claims)
}

func leastLeft(least *claim, claims []claim) *claim {
	for i := range claims {
		if c := &claims[i]; c.advertised() && c.policy.countsOverTime() && (least == nil || c.remaining() < least.remaining()) {
			least = c
		}
	}
	return least
}

// listPolicies adds a Structured Field list with an item for each policy.
func (x *Exchange) listPolicies(name string, appendParams func([]byte, *claim) []byte) {
	text, start := x.reply.text, len(x.reply.text)
	for _, claims := range [...][]claim{x.earlier, x.claims} {
		for i := range claims {
			if c := &claims[i]; c.advertised() {
				if len(text) > start {
					text = append(text, ", "...)
				}
				text = append(append(append(text, '"'), c.policy.name...), '"')
				text = appendParams(text, c)
			}
		}
	}
	if len(text) > start {
		x.reply.commit(name, text)
	}
}

func appendPolicyItem(b []byte, c *claim) []byte {
	b = strconv.AppendInt(append(b, ";q="...), c.Limit, 10)
	if !c.policy.countsOverTime() {
		return append(b, `;qu="concurrent-requests"`...)
	}
	return strconv.AppendInt(append(b, ";w="...), max(seconds(c.Rule.Span(c.Limit, c.askedAt)), 1), 10)
}

func appendQuotaItem(b []byte, c *claim, left, within string) []byte {
	b = strconv.AppendInt(append(b, left...), c.remaining(), 10)
	if !c.policy.countsOverTime() {
		return b
	}
	return strconv.AppendInt(append(b, within...), seconds(c.resetIn()), 10)
}

// seconds rounds nanoseconds up.
func seconds(nanoseconds int64) int64 {
	return (nanoseconds + int64(time.Second) - 1) / int64(time.Second)
}
