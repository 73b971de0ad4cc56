package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/core"
)

func (r *run) result(read accesslog.Summary) *Result {
	result := &Result{Skipped: read.Skipped.Count, SkippedLines: read.Skipped.First, Late: read.Late.Count, LateLines: read.Late.First}
	if r.engine == nil {
		return result
	}
	result.From, result.To, result.Timeline = time.Unix(0, r.first).UTC(), time.Unix(0, r.last).UTC(), r.outcomes.timeline
	result.Routes = r.routes()
	for _, route := range result.Routes {
		result.add(route.Counts)
	}
	needs, metrics := needs(r.cfg), r.engine.Metrics().Policies
	for i, source := range r.cfg.Policies {
		p := r.policy(source, missing(needs[source.Name], read.Seen))
		p.Bans = metrics[i].Bans
		result.Policies = append(result.Policies, p)
	}
	if r.Enforce {
		result.Enforced = shadowNames(r.written)
	}
	for _, c := range r.comparisons {
		result.Changes = append(result.Changes, c.result(r.Top))
	}
	result.Warnings = r.warnings(result)
	result.Notes = append(r.logNotes(read), r.policyNotes(result.Policies, metrics, read.Seen)...)
	return result
}

func (r *run) routes() (routes []Route) {
	for _, source := range append(slices.Clone(r.cfg.Routes), core.Route{}) {
		route := r.outcomes.routes[source.Pattern]
		if route == nil {
			continue
		}
		for _, name := range shadowNames(r.cfg) {
			if n := r.shadows.route(source.Pattern).RefusedBy[name]; n > 0 {
				route.RefusedBy[name] = n
			}
		}
		routes = append(routes, *route)
	}
	return routes
}

// outcomesOf takes a shadow policy's figures from the engine in which it counts every request.
// Beside a stricter policy it would count only what that one lets through, and seem to refuse nobody.
func (r *run) outcomesOf(p core.Policy) *policyOutcomes {
	if isShadow(p) {
		return r.shadows.policies[p.Name]
	}
	return r.outcomes.policies[p.Name]
}

func (r *run) policy(source core.Policy, lacks []string) Policy {
	outcomes, demand := r.outcomesOf(source), r.demand.policies[source.Name]
	info, _ := r.engine.PolicyInfo(source.Name) // the name is the config's own
	p := Policy{
		Name: source.Name, Mode: string(cmp.Or(source.Mode, core.Enforce)), Key: info.Key.String(), Counts: outcomes.Counts,
		Callers: demand.callers().callers(), LongestDelay: outcomes.longestDelay.Seconds(),
		CallersRefused: outcomes.hitCallers.count(wasRefused), CallersDelayed: outcomes.hitCallers.count(wasDelayed),
	}
	p.Estimated = demand.callers().isPartial()
	if r.cfg.Disabled || source.Mode == core.Off {
		p.Mode = string(core.Off)
		return p
	}
	p.Missing = lacks
	p.Requests = max(demand.requests, p.Allowed+p.Refused+p.ShadowRefused)
	if p.Delayed > 0 {
		p.AverageDelay = outcomes.delays / float64(p.Delayed)
	}
	canAdvise := !slices.Contains(lacks, needsDurations) && !slices.Contains(lacks, needsService)
	for _, tier := range slices.Concat([]core.Tier{{}}, source.Tiers) {
		if peaks := demand.tiers[tier.Name]; peaks != nil && peaks.callers() > 0 && canAdvise {
			p.Demand = append(p.Demand, peaks.summary(tier.Name, unitOf(source.Algorithm), outcomes.limits[tier.Name]))
		}
	}
	for id, caller := range outcomes.hit.callers {
		caller.Peak = demand.peakOf(id)
	}
	p.HitHardest = outcomes.hit.top(r.Top, func(_ callerID, c *Caller) bool { return c.Refused > 0 })
	p.DelayedMost = outcomes.hit.top(r.Top, func(_ callerID, c *Caller) bool { return c.Refused == 0 })
	return p
}

func (r *run) warnings(result *Result) (warnings []string) {
	if r.cfg.Disabled {
		return []string{"The file says enabled = false, so nothing is limited."}
	}
	noRouteMatched := len(r.cfg.Routes) > 0 && result.Routes[0].Pattern == ""
	switch {
	case noRouteMatched:
		warnings = append(warnings, "No request matched a route, so the routes' policies were never tried. "+
			"Check that this log is the service's, and that no proxy adds or strips a prefix of its paths.")
	case !slices.ContainsFunc(result.Policies, func(p Policy) bool { return p.Requests > 0 }):
		warnings = append(warnings, "No policy applied to any request, so that all were allowed says nothing about the limits.")
	}
	if r.addresses.mostlyPrivate() {
		warnings = append(warnings, "Most callers are private addresses. If those are proxies, each stands for many callers: "+
			"log X-Forwarded-For and list the proxies in trusted_proxies, or replay the outermost proxy's log.")
	}
	return warnings
}

func (r *run) logNotes(read accesslog.Summary) (notes []string) {
	if lacks := missing(r.cfg.ExemptWhen.Inputs(), read.Seen); len(lacks) > 0 {
		notes = append(notes, "exempt_when reads "+strings.Join(lacks, " and ")+", which the log does not have. That is replayed as empty.")
	}
	if read.Late.Count > 0 {
		notes = append(notes, fmt.Sprintf("%s too far out of order to be put in place, and replayed up to %v late. Raise --reorder to place them.",
			terminal.Count(read.Late.Count, "line was", "lines were"), read.LateBy.Round(time.Second)))
	}
	return notes
}

func (r *run) policyNotes(policies []Policy, metrics []core.PolicyMetrics, seen accesslog.Seen) (notes []string) {
	// note names the policies that had requests and of which a thing is true.
	note := func(format string, holds func(i int) bool) {
		var names []string
		for i, p := range policies {
			if p.Requests > 0 && holds(i) {
				names = append(names, p.Name)
			}
		}
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	sources := r.cfg.Policies
	note("The log names no user, so callers are told apart by address alone in: %s.", func(i int) bool {
		return !seen.User && !sources[i].Key.IsSet() && !sources[i].BeforeAuth
	})
	note("The log's times are whole seconds, so each second's requests arrive at once. That overstates bursts in: %s.", func(i int) bool {
		return !seen.Fraction && feelsSeconds(sources[i].Algorithm, seen)
	})
	note("A shadow policy has no queue, so its refusals include what it would only delay. Try --enforce for: %s.", func(i int) bool {
		return policies[i].ShadowRefused > 0 && sources[i].Queue.Limit > 0
	})
	note("max_keys was reached, and some callers' use was forgotten or shared, in: %s.", func(i int) bool {
		return metrics[i].Evictions+metrics[i].Overflows > 0
	})
	note("There were too many callers to keep each, so their numbers, and the limits for 99%% and 99.9%%, come from a sample in: %s.",
		func(i int) bool { return policies[i].Estimated })
	note("Too many callers were hit to rank each, so those listed may have been hit more often in: %s.", func(i int) bool {
		return r.outcomesOf(sources[i]).hit.forgot
	})
	for _, p := range policies {
		if n := r.outcomes.policies[p.Name].refusedBefore; n > 0 {
			notes = append(notes, fmt.Sprintf("%s counted %s with status 429 in the log, whatever count_status says: the handler's own answer is unknown.",
				p.Name, terminal.Count(n, "request", "requests")))
		}
	}
	return notes
}

// feelsSeconds reports whether an algorithm works on spans so short that a second is a large part of them.
func feelsSeconds(algorithm core.Algorithm, seen accesslog.Seen) bool {
	const short = 5 * time.Second
	switch a := algorithm.(type) {
	case core.FixedWindow:
		return a.Calendar == "" && a.Window < short
	case core.SlidingWindow:
		return a.Window < short
	case core.TokenBucket:
		return float64(a.Period)*float64(a.Limit)/float64(a.Refill) < float64(short)
	}
	return seen.Duration
}
