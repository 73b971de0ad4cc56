package scenario

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/penstock-go/penstock/core"
)

// check is one expectation. Both sides are spelled as a failure shows them.
type check struct {
	at         hcl.Range
	name, want string
	got        func(*tally) string
}

// tally is what happened during one step.
type tally struct {
	allowed, refused, failed int64
	// queued and running are the requests in the step's scope that are open at its end.
	queued, running int64
	// These count by policy.
	refusedBy, shadowRefused map[string]int64
	// These have the events of any request, by policy.
	usage, overage map[string]int64
	notified       map[string][]int64
	// budgets spells what a request's sender has left.
	budgets func(*Request) string
	// last is the latest request to be decided or finished; the others are the latest of their kinds.
	last, lastAllowed, lastRefused, lastFailed *call
}

func newTally() *tally {
	return &tally{
		refusedBy: make(map[string]int64), shadowRefused: make(map[string]int64),
		usage: make(map[string]int64), overage: make(map[string]int64), notified: make(map[string][]int64),
	}
}

func (t *tally) String() string {
	parts := []string{fmt.Sprintf("%d allowed", t.allowed)}
	if c := t.lastRefused; c != nil {
		parts = append(parts, fmt.Sprintf("%d refused by %s (%s)", t.refused, strings.Join(slices.Sorted(maps.Keys(t.refusedBy)), " and "), c.reason))
	}
	if c := t.lastFailed; c != nil {
		parts = append(parts, fmt.Sprintf("%d failed with status %d", t.failed, c.status))
	}
	if t.queued+t.running > 0 {
		parts = append(parts, fmt.Sprintf("%d queued, %d running", t.queued, t.running))
	}
	if c := t.lastAllowed; c != nil && len(c.counted) == 0 {
		return strings.Join(parts, ", ") + "; no policy counted the last that was allowed"
	}
	return strings.Join(parts, ", ")
}

func ofLast(got func(*call) string) func(*tally) string {
	return func(t *tally) string { return about(t.last, "no answer", got) }
}

func ofLastAllowed(got func(*call) string) func(*tally) string {
	return func(t *tally) string { return about(t.lastAllowed, "no allowed request", got) }
}

func ofLastRefused(got func(*call) string) func(*tally) string {
	return func(t *tally) string { return about(t.lastRefused, "no refusal", got) }
}

func about(c *call, otherwise string, got func(*call) string) string {
	if c == nil {
		return otherwise
	}
	return got(c)
}

const notCounted = "a request that the policy did not count"

var reasons = []string{string(core.LimitReached), string(core.NeverFits), string(core.Banned), string(core.QueueFull), string(core.QueueTimeout), string(core.Overloaded)}

func (l *loader) expect(e hcl.Expression, s *step) {
	add := func(e hcl.Expression, name, want string, got func(*tally) string) {
		s.checks = append(s.checks, check{e.Range(), name, want, got})
		s.expectsFailures = s.expectsFailures || name == "failed" || name == "status"
	}
	count := func(e hcl.Expression, name string, got func(*tally) int64) {
		add(e, name, digits(l.number(e, 0, math.MaxInt64)), func(t *tally) string { return digits(got(t)) })
	}
	known := fields{
		"allowed": func(e hcl.Expression) { count(e, "allowed", func(t *tally) int64 { return t.allowed }) },
		"refused": func(e hcl.Expression) { count(e, "refused", func(t *tally) int64 { return t.refused }) },
		"failed":  func(e hcl.Expression) { count(e, "failed", func(t *tally) int64 { return t.failed }) },
		"queued":  func(e hcl.Expression) { count(e, "queued", func(t *tally) int64 { return t.queued }) },
		"running": func(e hcl.Expression) { count(e, "running", func(t *tally) int64 { return t.running }) },
		"by": func(e hcl.Expression) {
			add(e, "by", set(slices.Values(l.policyList(e))), func(t *tally) string { return set(maps.Keys(t.refusedBy)) })
		},
		"shadow_refused": func(e hcl.Expression) {
			l.byPolicy(e, func(policy string, e hcl.Expression) {
				count(e, "shadow_refused."+policy, func(t *tally) int64 { return t.shadowRefused[policy] })
			})
		},
		"status": func(e hcl.Expression) {
			add(e, "status", strconv.Itoa(l.status(e)), ofLast(func(c *call) string { return strconv.Itoa(c.status) }))
		},
		"headers": func(e hcl.Expression) {
			l.headers(e, func(name string, e hcl.Expression) {
				add(e, name, strconv.Quote(l.text(e)), ofLast(func(c *call) string { return strconv.Quote(strings.Join(c.header.Values(name), ", ")) }))
			})
		},
		"waited": func(e hcl.Expression) {
			add(e, "waited", l.duration(e).String(), ofLast(func(c *call) string { return c.waited.String() }))
		},
		"counted_by": func(e hcl.Expression) {
			add(e, "counted_by", set(slices.Values(l.policyList(e))), ofLastAllowed(func(c *call) string { return set(slices.Values(c.counted)) }))
		},
		"tier": func(e hcl.Expression) {
			l.byPolicy(e, func(policy string, e hcl.Expression) {
				add(e, "tier."+policy, strconv.Quote(l.text(e)), ofLast(func(c *call) string { return c.tier(policy) }))
			})
		},
		"remaining": func(e hcl.Expression) {
			l.byPolicy(e, func(policy string, e hcl.Expression) {
				add(e, "remaining."+policy, digits(l.number(e, 0, math.MaxInt64)), ofLastAllowed(func(c *call) string { return c.remaining(policy) }))
			})
		},
		"retry_after": func(e hcl.Expression) {
			add(e, "retry_after", l.retryAfter(e), ofLastRefused(func(c *call) string { return retryAfter(c.header) }))
		},
		"reason": func(e hcl.Expression) {
			add(e, "reason", l.reference(e, "reason", reasons), ofLastRefused(func(c *call) string { return string(c.reason) }))
		},
	}
	maps.Copy(known, l.billingChecks(add))
	faults := len(l.faulty)
	l.pairs(e, func(name string, at hcl.Range, value hcl.Expression) { l.field(known, "expect", name, at, value) })
	if len(s.checks) == 0 && len(l.faulty) == faults {
		l.fail(e.Range(), "Nothing expected", "This could never fail. Say what should happen, as in { allowed = 1 }.")
	}
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

func set(names iter.Seq[string]) string {
	return "[" + strings.Join(slices.Compact(slices.Sorted(names)), ", ") + "]"
}

func (l *loader) retryAfter(e hcl.Expression) string {
	if l.text(e) == "none" {
		return "none"
	}
	wait := l.duration(e)
	if wait < time.Second || wait%time.Second != 0 {
		l.fail(e.Range(), "Invalid duration", `Retry-After is rounded up to whole seconds, at least 1. For a request that can never fit, write "none".`)
	}
	return wait.String()
}

func retryAfter(header http.Header) string {
	wait, err := time.ParseDuration(header.Get("Retry-After") + "s")
	if err != nil {
		return "none"
	}
	return wait.String()
}

func (c *call) tier(policy string) string {
	if tier, counted := c.tiers[policy]; counted {
		return strconv.Quote(tier)
	}
	return notCounted
}

func (c *call) remaining(policy string) string {
	stats, err := c.exchange.Admission().Usage(policy)
	if errors.Is(err, core.ErrNotCounted) {
		return notCounted
	} else if err != nil {
		return err.Error()
	}
	return digits(stats.Available)
}
