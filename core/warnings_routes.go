package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/routes"
)

func (p *plan) warnOfRoutes(top place) {
	broader := p.broaderRoutes()
	global := enforced(p.global)
	globalHolds := !everyHolds(global, keyIsPicked)
	if len(global) > 0 && !globalHolds && len(p.routes) == 0 {
		warnOfPickedKeys(top.in("global"), global[0])
	}
	for i := range p.routes {
		r := &p.routes[i]
		at := top.block("route", i, r.text).in("pattern")
		if r.exempt {
			p.warnOfDefeat(at, r, broader)
			continue
		}
		own, inForce := enforced(r.policies), survivors(broader[r])
		if len(own) > 0 && !r.inherit {
			warnOfDropped(at, r, inForce, global)
		}
		applied := slices.Concat(own, global)
		for _, broad := range inForce {
			if !r.surelyReplaces(broad) {
				applied = append(applied, enforced(broad.policies)...)
			}
		}
		if len(own) > 0 && everyHolds(applied, keyIsPicked) {
			warnOfPickedKeys(at, own[0])
		}
	}
}

// broaderRoutes finds the routes that each is narrower than. They are among
// those that match its own pattern, sent as a request. That costs the same in a
// table of any size, which listing all that overlap it does not.
func (p *plan) broaderRoutes() map[*route][]*route {
	broader := make(map[*route][]*route)
	var matcher routes.Matcher
	for i := range p.routes {
		r := &p.routes[i]
		methods, path, _ := strings.Cut(r.text, "/")
		method := ""
		if names := strings.Fields(strings.ReplaceAll(methods, ",", " ")); len(names) > 0 {
			method = names[0]
		}
		matcher.Match(p.table, method, "/"+strings.TrimSpace(path), "")
		for _, match := range matcher.Matches {
			if r.pattern.Narrower(match.Pattern) {
				broader[r] = append(broader[r], &p.routes[match.Route])
			}
		}
	}
	return broader
}

// surelyReplaces is the part of Exchange.replacer that needs no request. The routes must overlap.
func (r *route) surelyReplaces(broad *route) bool {
	return (r.alwaysReplaces && r.pattern.Narrower(broad.pattern)) || (r.exempt && r.pattern.NarrowerPath(broad.pattern))
}

// survivors are those of some overlapping routes that none of the others replaces.
func survivors(overlapping []*route) []*route {
	return slices.DeleteFunc(slices.Clone(overlapping), func(broad *route) bool {
		return slices.ContainsFunc(overlapping, func(r *route) bool { return r.surelyReplaces(broad) })
	})
}

func enforced(policies []*policy) []*policy {
	return slices.DeleteFunc(slices.Clone(policies), func(p *policy) bool { return p.mode != Enforce })
}

func keyIsPicked(p *policy) bool { return callerPicks(p.key) }

func warnOfPickedKeys(at place, example *policy) {
	at.report("Caller picks the key", "Every policy here has a key that the caller writes, such as %s in %q, so a new value gets a new budget. "+
		"Add a policy that counts by ip or user, here or in global.", example.key, example.name)
}

// everything is "/*": the default policy, which is there to be replaced.
var everything, _ = routes.Parse("/*")

func warnOfDropped(at place, r *route, broader []*route, global []*policy) {
	for _, broad := range broader {
		dropped := slices.DeleteFunc(enforced(broad.policies), func(p *policy) bool {
			return slices.Contains(r.policies, p) || slices.Contains(global, p)
		})
		if len(dropped) > 0 && broad.pattern.NarrowerPath(everything) {
			at.report("Dropped policy", "This route replaces %q, so its requests are not counted by %s. To keep the broader limits too, set inherit = true.",
				broad.text, quoteSome(dropped, func(p *policy) string { return p.name }))
		}
	}
}

// warnOfDefeat reports the limited routes that overlap an exempt one, where neither replaces the other.
func (p *plan) warnOfDefeat(at place, exempt *route, broader map[*route][]*route) {
	overlapping := p.table.Overlapping(exempt.pattern)
	slices.Sort(overlapping)
	// A route inside both settles what their overlap gets, unless it takes only a part of the rival's path.
	settled := make(map[*route]bool)
	for _, i := range overlapping {
		if inner := &p.routes[i]; inner.pattern.Narrower(exempt.pattern) {
			for _, rival := range broader[inner] {
				if !rival.pattern.NarrowerPath(exempt.pattern) || !inner.pattern.NarrowerPath(rival.pattern) {
					settled[rival] = true
				}
			}
		}
	}
	var rivals []*route
	for _, i := range overlapping {
		r := &p.routes[i]
		if !settled[r] && !exempt.surelyReplaces(r) && !r.pattern.Narrower(exempt.pattern) && len(enforced(r.policies)) > 0 {
			rivals = append(rivals, r)
		}
	}
	if len(rivals) > 0 {
		at.report("Defeated exemption", "A request that also matches %s is still limited, as neither route is narrower than the other. "+
			"Add a route for the requests that match both, or use exempt_when.", quoteSome(rivals, func(r *route) string { return r.text }))
	}
}

// quoteSome names the first few items.
func quoteSome[T any](items []T, name func(T) string) string {
	const shown = 3
	var names []string
	for _, item := range items[:min(shown, len(items))] {
		names = append(names, fmt.Sprintf("%q", name(item)))
	}
	if len(items) > shown {
		names = append(names, fmt.Sprintf("%d more", len(items)-shown))
	}
	return strings.Join(names, " or ")
}
