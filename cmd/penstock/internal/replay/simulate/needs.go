package simulate

import (
	"cmp"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
)

// What a policy may need beyond the values that its expressions read.
const (
	needsDurations = "durations"
	needsStatuses  = "statuses"
	needsRealCosts = "real costs"
	needsService   = "a live service"
)

// needs lists, by policy, what a log must have to drive it. Values are spelled as in a policy file.
func needs(cfg core.Config) map[string][]string {
	all := make(map[string][]string, len(cfg.Policies))
	add := func(policy string, needs ...string) {
		for _, need := range needs {
			if !slices.Contains(all[policy], need) {
				all[policy] = append(all[policy], need)
			}
		}
	}
	for _, p := range cfg.Policies {
		reads := []core.Expr{p.Key, p.When, p.LimitFrom, p.RefillFrom, p.Anchor, p.Overage, p.Cost, p.Estimate}
		reads = append(reads, p.Queue.ShareBy, p.Queue.Weight, p.Queue.Priority)
		for _, tier := range p.Tiers {
			reads = append(reads, tier.When, tier.Limit, tier.RefillFrom, tier.Overage)
		}
		for _, expr := range reads {
			add(p.Name, expr.Inputs()...)
		}
		if a, ok := p.Algorithm.(core.Concurrency); ok {
			add(p.Name, needsDurations)
			if a.Adaptive != nil {
				add(p.Name, needsService)
			}
		}
		if len(p.CountStatus) > 0 {
			add(p.Name, needsStatuses)
		}
		if p.Estimate.IsSet() {
			add(p.Name, needsRealCosts)
		}
	}
	for _, route := range cfg.Routes {
		for _, policy := range route.Policies {
			add(policy, route.Cost.Inputs()...)
		}
	}
	return all
}

// addExtras adds the headers and claims that cfg reads to those in all.
func addExtras(all []accesslog.Extra, cfg core.Config) []accesslog.Extra {
	inputs := cfg.ExemptWhen.Inputs()
	if len(cfg.TrustedProxies) > 0 || cfg.TrustedHops > 0 {
		inputs = append(inputs, core.Header(cmp.Or(cfg.ClientIPHeader, "X-Forwarded-For")).String())
	}
	byPolicy := needs(cfg)
	for _, p := range cfg.Policies {
		inputs = append(inputs, byPolicy[p.Name]...)
	}
	for _, input := range inputs {
		if extra, ok := extraFor(input); ok && !slices.Contains(all, extra) {
			all = append(all, extra)
		}
	}
	return all
}

func extraFor(input string) (accesslog.Extra, bool) {
	function, argument, _ := strings.Cut(strings.TrimSuffix(input, ")"), "(")
	name, _ := strconv.Unquote(argument)
	switch function {
	case "header":
		return accesslog.Extra{Name: textproto.CanonicalMIMEHeaderKey(name)}, true
	case "bearer":
		return accesslog.Extra{Name: "Authorization"}, true
	case "cookie":
		return accesslog.Extra{Name: "Cookie"}, true
	case "claim":
		return accesslog.Extra{Claim: true, Name: name}, true
	}
	return accesslog.Extra{}, false
}

// missing returns those of needs that no line met.
func missing(needs []string, seen accesslog.Seen) []string {
	return slices.DeleteFunc(slices.Clone(needs), func(need string) bool {
		switch need {
		case core.User().String():
			return seen.User
		case core.Host().String():
			return seen.Host
		case needsDurations:
			return seen.Duration
		case needsStatuses:
			return seen.Status
		case needsRealCosts, needsService:
			return false
		}
		if extra, ok := extraFor(need); ok {
			return seen.Extras[extra]
		}
		isOfBody := strings.HasPrefix(need, "body") || strings.HasPrefix(need, "length(body(")
		return !isOfBody
	})
}

// Gaps says, in sentences, what the log lacks for the policy, and what stood in for it.
func (p Policy) Gaps() (gaps []string) {
	var values []string
	for _, need := range p.Missing {
		switch need {
		case needsDurations:
			gaps = append(gaps, "The log has no durations, so requests never overlap and concurrency goes untested.")
		case needsStatuses:
			gaps = append(gaps, "The log has no statuses, so every request counts.")
		case needsRealCosts:
			gaps = append(gaps, "A log has no real costs, so every estimate stands.")
		case needsService:
			gaps = append(gaps, "A log cannot show how the service would answer at another limit, so the adaptive limit stays at its ceiling.")
		default:
			values = append(values, need)
		}
	}
	if len(values) > 0 {
		gaps = append(gaps, "The log has no "+strings.Join(values, " or ")+
			". That is replayed as empty, and an empty part of a key is the client's address.")
	}
	return gaps
}
