package reply

import (
	"net/http"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/timeline"
)

const limitName, remainingName, resetName = "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"

// AddQuota adds the quota headers for all of a request's charges, those of earlier mounts included.
func (r *Reply) AddQuota(dialect plan.Dialect, charges []decide.Charge, clock *timeline.Timeline) {
	switch dialect {
	case plan.XRateLimit:
		if c := tightest(charges); c != nil {
			r.PutXRateLimit(c, clock, nil)
		}
	case plan.IETF12:
		r.addIETF(charges, ";a=", ";w=")
	case plan.IETF10:
		r.addIETF(charges, ";r=", ";t=")
	}
}

// PutXRateLimit makes the X-RateLimit fields, which can describe only one policy. It puts
// them straight into to, for it to keep. If to is nil, it adds them to the Reply's own Header.
func (r *Reply) PutXRateLimit(c *decide.Charge, clock *timeline.Timeline, to http.Header) {
	limit := c.Tier.LimitText
	if c.Limit != c.Tier.Limit.Fixed {
		limit = r.block.Number(c.Limit)
	}
	remaining := r.block.Number(c.Remaining())
	reset := r.block.Recall(&r.resetAt, seconds(c.ResetAt(clock)))
	if to == nil {
		r.Header = append(r.Header, Line{limitName, limit}, Line{remainingName, remaining}, Line{resetName, reset})
		return
	}
	values := (*[3]string)(r.block.List(3))
	values[0], values[1], values[2] = limit, remaining, reset
	to[limitName], to[remainingName], to[resetName] = values[0:1:1], values[1:2:2], values[2:3:3]
}

// tightest returns the charge that refused, or else the time-based one with
// least left, among those that may be advertised. It may return nil.
func tightest(charges []decide.Charge) *decide.Charge {
	if culprit := decide.Culprit(charges); culprit != nil && culprit.Advertised() {
		return culprit
	}
	var least *decide.Charge
	for i := range charges {
		c := &charges[i]
		if c.Advertised() && c.Policy.CountsOverTime() && (least == nil || c.Remaining() < least.Remaining()) {
			least = c
		}
	}
	return least
}

// addIETF adds the two Structured Field lists of draft-ietf-httpapi-ratelimit-headers,
// with an item for each policy. Its revisions differ in the names of two parameters.
func (r *Reply) addIETF(charges []decide.Charge, remaining, reset string) {
	policies := r.list(charges, func(item []byte, c *decide.Charge) []byte {
		item = appendParam(item, ";q=", c.Limit)
		if !c.Policy.CountsOverTime() {
			return append(item, `;qu="concurrent-requests"`...)
		}
		return appendParam(item, ";w=", max(seconds(c.Span()), 1))
	})
	if policies == "" {
		return
	}
	r.add("Ratelimit-Policy", policies)
	r.add("Ratelimit", r.list(charges, func(item []byte, c *decide.Charge) []byte {
		item = appendParam(item, remaining, c.Remaining())
		if !c.Policy.CountsOverTime() {
			return item
		}
		return appendParam(item, reset, seconds(c.ResetIn()))
	}))
}

// list joins an item for each charge that may be advertised. Policies' names need no escaping.
func (r *Reply) list(charges []decide.Charge, appendParams func([]byte, *decide.Charge) []byte) string {
	text := r.draft[:0]
	for i := range charges {
		c := &charges[i]
		if !c.Advertised() {
			continue
		}
		if len(text) > 0 {
			text = append(text, ", "...)
		}
		text = append(text, '"')
		text = append(text, c.Policy.Name...)
		text = append(text, '"')
		text = appendParams(text, c)
	}
	r.draft = text
	return r.block.String(text)
}

func appendParam(item []byte, name string, value int64) []byte {
	return strconv.AppendInt(append(item, name...), value, 10)
}

// seconds rounds nanoseconds up.
func seconds(nanoseconds int64) int64 {
	return (nanoseconds + int64(time.Second) - 1) / int64(time.Second)
}
