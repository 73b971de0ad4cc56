package admin

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/directory"
)

// state is the answer of api/state.
type state struct {
	Now           time.Time       `json:"now"`
	SampleSeconds float64         `json:"sample_seconds"`
	Policies      []policyState   `json:"policies"`
	RefusedMost   []refusedCaller `json:"refused_most"`
	Store         storeState      `json:"store"`
	Reloads       reloadState     `json:"reloads"`
}

type policyState struct {
	Name    string     `json:"name"`
	Mode    core.Mode  `json:"mode"`
	Rule    string     `json:"rule"`
	Key     string     `json:"key"`
	InStore bool       `json:"in_store"`
	Inputs  []input    `json:"inputs"`
	Tiers   []tierRule `json:"tiers"`
	// Costs says, in words, where a request costs anything but 1.
	Costs []string `json:"costs"`
	// AdaptiveLimit is the present limit of an adaptive policy.
	AdaptiveLimit int64 `json:"adaptive_limit,omitzero"`

	Requests   requestCounts `json:"requests"`
	Rates      rates         `json:"rates"`
	PermitsOut int64         `json:"permits_in_use"`
	Waiters    int64         `json:"waiters"`
	Keys       int64         `json:"keys"`
	Evictions  int64         `json:"evictions"`
	Overflows  int64         `json:"overflows"`
	Bans       int64         `json:"bans"`
}

// input is a value that a look-up can be given. One that is not InKey chooses the tier or the limit.
type input struct {
	Name   string `json:"name"`
	InKey  bool   `json:"in_key"`
	Masked bool   `json:"masked"`
}

type storeState struct {
	Configured bool   `json:"configured"`
	Failing    bool   `json:"failing"`
	Errors     int64  `json:"errors"`
	LastError  string `json:"last_error,omitzero"`
}

type reloadState struct {
	Succeeded int64     `json:"succeeded"`
	Failed    int64     `json:"failed"`
	Last      time.Time `json:"last,omitzero"`
	LastError string    `json:"last_error,omitzero"`
}

func (h *Handler) state(*http.Request) (any, error) {
	cfg, m, version := h.engine.Config(), h.engine.Metrics(), h.decider.Version()
	s := state{
		Now: h.decider.Now(), SampleSeconds: sampleEvery.Seconds(), Policies: []policyState{}, RefusedMost: h.refusals.most(m),
		Store:   storeState{m.Store.Configured, m.Store.Failing, m.Store.Errors, message(m.Store.LastErr)},
		Reloads: reloadState{m.Reloads.Succeeded, m.Reloads.Failed, m.Reloads.Last, message(m.Reloads.LastErr)},
	}
	for _, p := range m.Policies {
		policy, found := policyNamed(cfg, p.Name)
		compiled, err := version.PolicyNamed(p.Name)
		if !found || err != nil {
			continue // a reload came between the reads
		}
		inputs := []input{}
		ofKey, others := compiled.Inputs()
		for i, name := range slices.Concat(ofKey, others) {
			inputs = append(inputs, input{name, i < len(ofKey), directory.IsSecret(name)})
		}
		s.Policies = append(s.Policies, policyState{
			Name: p.Name, Mode: modeOf(cfg, policy), Key: compiled.KeyText, InStore: compiled.InStore, Inputs: inputs,
			Rule: ruleOf(policy.Algorithm, &compiled.Base), Tiers: tiersOf(policy.Algorithm, compiled.Policy),
			Costs: costsOf(version.Plan, compiled.Policy), AdaptiveLimit: p.AdaptiveLimit,
			Requests: countsOf(p), Rates: h.history.of(p.Name), PermitsOut: p.PermitsOut, Waiters: p.Waiters, Keys: p.Keys,
			Evictions: p.Evictions, Overflows: p.Overflows, Bans: p.Bans,
		})
	}
	return s, nil
}

func policyNamed(cfg core.Config, name string) (core.Policy, bool) {
	if i := slices.IndexFunc(cfg.Policies, func(p core.Policy) bool { return p.Name == name }); i >= 0 {
		return cfg.Policies[i], true
	}
	return core.Policy{}, false
}

func modeOf(cfg core.Config, p core.Policy) core.Mode {
	if cfg.Disabled {
		return core.Off
	}
	return cmp.Or(p.Mode, core.Enforce)
}
