package proxy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// isAlias reports whether a header such as X_Real_IP would pass for another
// under CGI, WSGI or Rack, which do not tell "_" from "-".
func (p *Proxy) isAlias(name, addressHeader string, sent http.Header) bool {
	if !strings.Contains(name, "_") {
		return false
	}
	twin := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	return neverForwarded(twin) || proxiesOnly(twin) || twin == addressHeader || sent[twin] != nil ||
		slices.Contains(methodOverrides[:], twin) || (p.readsHeader(twin) && !p.readsHeader(name))
}

// inputs is what the expressions of one config read, spelt as in a policy file.
type inputs struct {
	// of tells configs apart: each has a list of policies of its own, and none is empty.
	of   *core.Policy
	read map[string]bool
}

func (p *Proxy) readsHeader(name string) bool {
	cfg, known := p.engine.Config(), p.inputs.Load()
	if known == nil || known.of != &cfg.Policies[0] {
		known = inputsOf(cfg)
		p.inputs.Store(known)
	}
	return known.read[core.Header(name).String()]
}

func inputsOf(cfg core.Config) *inputs {
	all := []core.Expr{cfg.ExemptWhen}
	for _, policy := range cfg.Policies {
		all = append(all, policy.Key, policy.When, policy.LimitFrom, policy.Cost, policy.Estimate)
		for _, tier := range policy.Tiers {
			all = append(all, tier.When, tier.Limit)
		}
	}
	for _, route := range cfg.Routes {
		all = append(all, route.Cost)
	}
	found := &inputs{of: &cfg.Policies[0], read: make(map[string]bool)}
	for _, e := range all {
		for _, input := range e.Inputs() {
			found.read[input] = true
		}
	}
	return found
}
