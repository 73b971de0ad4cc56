package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/internal/routes"
)

func warnOfRoutes(p *plan.Plan, top problem.Place) {
	broader := broaderRoutes(p)
	warnOfRouteInKey(p, top, broader)
	global := enforced(p.Global)
	globalHolds := !everyHolds(global, keyIsPicked)
	if len(global) > 0 && !globalHolds && len(p.Routes) == 0 {
		warnOfPickedKeys(top.In("global"), global[0])
	}
	for i := range p.Routes {
		r := &p.Routes[i]
		at := top.Block("route", i, r.Text).In("pattern")
		if r.Exempt {
			warnOfDefeatedExemption(p, at, r, broader)
			continue
		}
		own, inForce := enforced(r.Policies), survivors(broader[r])
		if len(own) > 0 && !r.Inherit {
			warnOfDropped(at, r, inForce, global)
		}
		applied := slices.Concat(own, global)
		for _, broad := range inForce {
			if !surelyReplaces(r, broad) {
				applied = append(applied, enforced(broad.Policies)...)
			}
		}
		if len(own) > 0 && everyHolds(applied, keyIsPicked) {
			warnOfPickedKeys(at, own[0])
		}
	}
}

// broaderRoutes finds the routes that each is narrower than. They are among
// those that match any one of its requests. That costs the same in a
// table of any size, which listing all that overlap it does not.
func broaderRoutes(p *plan.Plan) map[*plan.Route][]*plan.Route {
	broader := make(map[*plan.Route][]*plan.Route)
	var matcher routes.Matcher
	for i := range p.Routes {
		r := &p.Routes[i]
		method, path := r.Pattern.Example()
		matcher.Match(p.Table, method, path, "")
		for _, match := range matcher.Matches {
			if r.Pattern.Narrower(match.Pattern) {
				broader[r] = append(broader[r], &p.Routes[match.Route])
			}
		}
	}
	return broader
}

// surelyReplaces is the part of plan.Plan.Replacer that needs no request. The routes must overlap.
func surelyReplaces(r, broad *plan.Route) bool {
	return (r.AlwaysReplaces && r.Pattern.Narrower(broad.Pattern)) || (r.Exempt && r.Pattern.NarrowerPath(broad.Pattern))
}

// survivors are those of some overlapping routes that none of the others replaces.
func survivors(overlapping []*plan.Route) []*plan.Route {
	return slices.DeleteFunc(slices.Clone(overlapping), func(broad *plan.Route) bool {
		return slices.ContainsFunc(overlapping, func(r *plan.Route) bool { return surelyReplaces(r, broad) })
	})
}

func enforced(policies []*plan.Policy) []*plan.Policy {
	return slices.DeleteFunc(slices.Clone(policies), func(p *plan.Policy) bool { return !p.Enforced() })
}

func keyIsPicked(p *plan.Policy) bool { return callerPicks(p.Key) }

func warnOfPickedKeys(at problem.Place, example *plan.Policy) {
	at.Report("Caller picks the key", "Every policy here has a key that the caller writes, such as %s in %q, so a new value gets a new budget. "+
		"Add a policy that counts by ip or user, here or in global.", example.Key, example.Name)
}

// everything is "/*": the default policy, which is there to be replaced.
var everything, _ = routes.Parse("/*")

func warnOfDropped(at problem.Place, r *plan.Route, broader []*plan.Route, global []*plan.Policy) {
	for _, broad := range broader {
		dropped := slices.DeleteFunc(enforced(broad.Policies), func(p *plan.Policy) bool {
			return slices.Contains(r.Policies, p) || slices.Contains(global, p)
		})
		// A free route is there to spread its bans, so losing them is a surprise even under "/*".
		if broad.Cost.IsFree() {
			warnOfDroppedBans(at, broad, dropped)
		} else if len(dropped) > 0 && broad.Pattern.NarrowerPath(everything) {
			at.Report("Dropped policy", "This route replaces %q, so its requests are not counted by %s. To keep the broader limits too, set inherit = true.",
				broad.Text, quoteSome(dropped, func(p *plan.Policy) string { return p.Name }))
		}
	}
}

func warnOfDroppedBans(at problem.Place, broad *plan.Route, dropped []*plan.Policy) {
	banning := slices.DeleteFunc(dropped, func(p *plan.Policy) bool { return !p.HasBans() })
	if len(banning) > 0 {
		at.Report("Dropped policy", "This route replaces %q, so a caller who is banned by %s can still use it. To keep the ban in force, set inherit = true.",
			broad.Text, quoteSome(banning, func(p *plan.Policy) string { return p.Name }))
	}
}

// warnOfDefeatedExemption reports the limited routes that overlap an exempt one, where neither replaces the other.
func warnOfDefeatedExemption(p *plan.Plan, at problem.Place, exempt *plan.Route, broader map[*plan.Route][]*plan.Route) {
	overlapping := p.Table.Overlapping(exempt.Pattern)
	slices.Sort(overlapping)
	// A route inside both settles what their overlap gets, unless it takes only a part of the rival's path.
	settled := make(map[*plan.Route]bool)
	for _, i := range overlapping {
		if inner := &p.Routes[i]; inner.Pattern.Narrower(exempt.Pattern) {
			for _, rival := range broader[inner] {
				if !rival.Pattern.NarrowerPath(exempt.Pattern) || !inner.Pattern.NarrowerPath(rival.Pattern) {
					settled[rival] = true
				}
			}
		}
	}
	var rivals []*plan.Route
	for _, i := range overlapping {
		r := &p.Routes[i]
		if !settled[r] && !surelyReplaces(exempt, r) && !r.Pattern.Narrower(exempt.Pattern) && len(enforced(r.Policies)) > 0 {
			rivals = append(rivals, r)
		}
	}
	if len(rivals) > 0 {
		at.Report("Defeated exemption", "A request that also matches %s is still limited, as neither route is narrower than the other. "+
			"Add a route for the requests that match both, or use exempt_when.", quoteSome(rivals, func(r *plan.Route) string { return r.Text }))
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
