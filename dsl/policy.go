package dsl

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // small containers have no zone database

	"github.com/penstock-go/penstock/core"
)

const (
	fixedWindow   = "fixed_window"
	slidingWindow = "sliding_window"
	tokenBucket   = "token_bucket"
	concurrency   = "concurrency"
)

// algorithms says which of the attributes that not all algorithms take belong to each.
var algorithms = map[string]struct {
	takes    []string
	sentence string
}{
	fixedWindow:   {[]string{"window", "calendar", "timezone", "anchor", "overage"}, "It has a limit, and a window or a calendar."},
	slidingWindow: {[]string{"window", "segments"}, "It has a limit, a window and segments."},
	tokenBucket:   {[]string{"refill", "period"}, "It holds limit tokens, and gains refill more each period."},
	concurrency:   {nil, "It has only a limit, on the requests that run at once."},
}

func (b *block) decodePolicy() core.Policy {
	policy := core.Policy{
		Name:         b.label,
		Previously:   b.get("previously").nonEmptyText(),
		Queue:        b.decodeQueue(),
		Key:          b.get("key").expression(text),
		IPv6Prefix:   b.get("ipv6_prefix").smallCount(),
		When:         b.get("when").expression(boolean),
		Cost:         b.get("cost").quantity(),
		Estimate:     b.get("estimate").quantity(),
		CountStatus:  b.decodeCountStatus(),
		Ban:          each(b.get("ban"), field.duration),
		Mode:         choose(b.get("mode"), core.Enforce, core.Shadow, core.Off),
		Preflights:   choose(b.get("preflights"), core.FreePreflights, core.CountPreflights),
		BeforeAuth:   b.get("before_auth").boolean(),
		Scope:        choose(b.get("scope"), core.Shared, core.Instance),
		OnStoreError: choose(b.get("on_store_error"), core.FailLocal, core.FailAllow, core.FailReject),
		MaxKeys:      b.get("max_keys").count(),
		Reject:       b.decodeReject(),
	}
	if advertise := b.get("advertise"); advertise.isSet() {
		policy.Advertise = core.AdvertiseNever
		if advertise.boolean() {
			policy.Advertise = core.AdvertiseAlways
		}
	}
	if reserve := b.get("reserve"); reserve.isSet() {
		policy.NoReserve = !reserve.boolean()
	}
	b.require("limit", "100")
	var limit int64
	limit, policy.LimitFrom = b.get("limit").numberOrExpr()
	policy.Algorithm, policy.RefillFrom = b.decodeAlgorithm(limit)
	policy.Anchor, policy.Overage = b.get("anchor").expression(text), b.get("overage").quantity()
	policy.Notify = each(b.get("notify"), field.smallCount)
	for _, tier := range b.each("tier", "name") {
		policy.Tiers = append(policy.Tiers, tier.decodeTier())
		if policy.Algorithm == nil {
			b.failed[tier.fieldOf("refill")] = true // it may well be a bucket
			b.failed[tier.fieldOf("overage")] = true
		}
	}
	return policy
}

func (b *block) decodeAlgorithm(limit int64) (algorithm core.Algorithm, refillFrom core.Expr) {
	name := choose(b.get("algorithm"), fixedWindow, slidingWindow, tokenBucket, concurrency)
	misfit := b.dropMisfits(name)
	window, period := b.get("window").duration(), b.get("period").duration()
	segments := b.get("segments").smallCount()
	refill, refillFrom := b.get("refill").refill()
	calendar := choose(b.get("calendar"), core.Minute, core.Hour, core.Day, core.Week, core.Month)
	timezone := b.get("timezone").timezone()
	adaptive := b.decodeAdaptive(name)
	require := func(attribute, example string) {
		if misfit && !b.has(attribute) {
			b.failed[b.fieldOf(attribute)] = true // the misfit's message has named it
		}
		b.require(attribute, example)
	}
	switch name {
	case fixedWindow:
		if !b.has("calendar") {
			require("window", `"1m"`)
		} else if calendar == "" {
			b.failed[b.fieldOf("window")], timezone = true, nil
		}
		algorithm = core.FixedWindow{Limit: limit, Window: window, Calendar: calendar, Timezone: timezone}
	case slidingWindow:
		require("window", `"1m"`)
		algorithm = core.SlidingWindow{Limit: limit, Window: window, Segments: segments}
	case tokenBucket:
		require("refill", "10")
		require("period", `"10s"`)
		algorithm = core.TokenBucket{Limit: limit, Refill: refill, Period: period}
	case concurrency:
		algorithm = core.Concurrency{Limit: limit, Adaptive: adaptive}
	}
	return algorithm, refillFrom
}

// dropMisfits reports and removes the attributes that only other algorithms take.
func (b *block) dropMisfits(name string) (found bool) {
	own, known := algorithms[name]
	for _, other := range algorithms {
		for _, taken := range other.takes {
			if attribute := b.attributes[taken]; known && attribute != nil && !slices.Contains(own.takes, taken) {
				b.fail(taken, attribute.NameRange, "Attribute of another algorithm", "%s takes no %s. %s", name, taken, own.sentence)
				delete(b.attributes, taken)
				found = true
			}
		}
	}
	return found
}

func (f field) timezone() *time.Location {
	name := f.nonEmptyText()
	if name == "" {
		return nil
	}
	if strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	zone, err := time.LoadLocation(name)
	// Instances that share a quota must agree on when it ends, whatever their own zones are.
	if err != nil || zone == time.Local {
		f.fail("Unknown time zone", `Write "UTC", or an IANA name with its capitals, such as "Europe/Berlin" or "America/New_York".`)
		return nil
	}
	return zone
}

func (b *block) decodeQueue() core.Queue {
	b = b.one("queue")
	if b == nil {
		return core.Queue{}
	}
	b.require("limit", "10")
	return core.Queue{
		Limit:    b.get("limit").integer(),
		Order:    choose(b.get("order"), core.OldestFirst, core.NewestFirst),
		Timeout:  b.get("timeout").duration(),
		ShareBy:  b.get("share_by").expression(text),
		Weight:   b.get("weight").expression(number),
		Priority: b.get("priority").expression(number),
	}
}

func (b *block) decodeAdaptive(algorithm string) *core.Adaptive {
	inner := b.one("adaptive")
	if inner == nil {
		return nil
	}
	if algorithm != "" && algorithm != concurrency {
		b.fail("adaptive", inner.at, "Block of another algorithm", `Only a limit on the requests that run at once can adapt. Write algorithm = "concurrency", or remove adaptive.`)
	}
	return &core.Adaptive{Min: inner.get("min").count()}
}

func (b *block) decodeTier() core.Tier {
	tier := core.Tier{
		Name:    b.label,
		When:    b.get("when").expression(boolean),
		Limit:   b.get("limit").quantity(),
		Overage: b.get("overage").quantity(),
		Exempt:  b.get("exempt").boolean(),
	}
	tier.Refill, tier.RefillFrom = b.get("refill").refill()
	return tier
}

func (b *block) decodeCountStatus() []string {
	f := b.get("count_status")
	statuses := each(f, func(item field) string {
		if item.kind == number || item.is(text, `a code such as 401, or a class such as "4xx"`) {
			return strings.TrimSpace(item.text)
		}
		return ""
	})
	if f.isSet() && len(statuses) == 0 {
		f.fail("Empty value", "No response would count. List some, as in [401, 403], or remove count_status to count them all.")
	}
	return statuses
}
