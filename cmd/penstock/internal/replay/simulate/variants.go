package simulate

import (
	"cmp"
	"slices"

	"github.com/penstock-go/penstock/core"
)

// unlimited returns cfg with limits that nobody reaches, in the policies that lift holds for.
// Until a caller reaches a limit, its use does not depend on the limit; so the most that it uses
// here is the least limit that leaves it untouched. Modes stay, as they decide which route replaces which.
func unlimited(cfg core.Config, lift func(core.Policy) bool) core.Config {
	cfg.Policies = slices.Clone(cfg.Policies)
	for i := range cfg.Policies {
		p := &cfg.Policies[i]
		if !lift(*p) {
			continue
		}
		p.LimitFrom, p.Queue, p.Ban = core.Int(core.MaxLimit), core.Queue{}, nil
		p.Overage = core.Expr{}
		p.MaxKeys = max(p.MaxKeys, core.DefaultMaxKeys)
		p.Tiers = slices.Clone(p.Tiers)
		for t := range p.Tiers {
			p.Tiers[t].Limit, p.Tiers[t].Overage = core.Expr{}, core.Expr{}
		}
	}
	return cfg
}

// atCeilings returns cfg with every adaptive limit at its ceiling. A logged duration
// stays the same whatever the limit, so it would only mislead one that adapts.
func atCeilings(cfg core.Config) core.Config {
	cfg.Policies = slices.Clone(cfg.Policies)
	for i, p := range cfg.Policies {
		if a, ok := p.Algorithm.(core.Concurrency); ok {
			a.Adaptive = nil
			cfg.Policies[i].Algorithm = a
		}
	}
	return cfg
}

func anyPolicy(core.Policy) bool    { return true }
func isShadow(p core.Policy) bool   { return p.Mode == core.Shadow }
func isEnforced(p core.Policy) bool { return cmp.Or(p.Mode, core.Enforce) == core.Enforce }

func shadowNames(cfg core.Config) (names []string) {
	for _, p := range cfg.Policies {
		if isShadow(p) {
			names = append(names, p.Name)
		}
	}
	return names
}

// enforcing returns cfg with the named policies enforced.
func enforcing(cfg core.Config, names ...string) core.Config {
	cfg.Policies = slices.Clone(cfg.Policies)
	for i, p := range cfg.Policies {
		if slices.Contains(names, p.Name) {
			cfg.Policies[i].Mode = core.Enforce
		}
	}
	return cfg
}

// replacing returns cfg without the old policy wherever its successor is listed with it.
func replacing(cfg core.Config, old, successor string) core.Config {
	edit := func(names []string) []string {
		if !slices.Contains(names, successor) {
			return names
		}
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == old })
	}
	cfg.Global, cfg.Routes = edit(cfg.Global), slices.Clone(cfg.Routes)
	for i := range cfg.Routes {
		cfg.Routes[i].Policies = edit(cfg.Routes[i].Policies)
	}
	return cfg
}

// rollouts lists the ways in which a shadow policy may be meant to go live, as a file does not say.
// Beside a policy that counts the same key over the same time, it can only be that one's successor.
// Otherwise it may be an addition, or replace a policy with its key, or the only one that it is listed with.
func rollouts(cfg core.Config, shadow core.Policy) []Change {
	neighbours := neighboursOf(cfg, shadow)
	sameKey := slices.DeleteFunc(slices.Clone(neighbours), func(p core.Policy) bool { return p.Key.String() != shadow.Key.String() })
	for _, p := range sameKey {
		if unitOf(p.Algorithm) == unitOf(shadow.Algorithm) {
			return []Change{{Shadow: shadow.Name, Replaces: p.Name}}
		}
	}
	candidates := sameKey
	if len(neighbours) == 1 {
		candidates = neighbours
	}
	changes := []Change{{Shadow: shadow.Name}}
	for _, p := range candidates {
		changes = append(changes, Change{Shadow: shadow.Name, Replaces: p.Name})
	}
	return changes
}

// neighboursOf returns the enforced policies that a route, or global, lists together with a policy.
func neighboursOf(cfg core.Config, policy core.Policy) (neighbours []core.Policy) {
	lists := [][]string{cfg.Global}
	for _, route := range cfg.Routes {
		lists = append(lists, route.Policies)
	}
	for _, other := range cfg.Policies {
		hasBoth := func(names []string) bool {
			return slices.Contains(names, policy.Name) && slices.Contains(names, other.Name)
		}
		if isEnforced(other) && slices.ContainsFunc(lists, hasBoth) {
			neighbours = append(neighbours, other)
		}
	}
	return neighbours
}
