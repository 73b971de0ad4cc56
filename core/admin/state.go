package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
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
	Name    string    `json:"name"`
	Mode    core.Mode `json:"mode"`
	Rule    string    `json:"rule"`
	Key     string    `json:"key"`
	InStore bool      `json:"in_store"`
	Inputs  []input   `json:"inputs"`

	Requests   counts `json:"requests"`
	Rates      rates  `json:"rates"`
	PermitsOut int64  `json:"permits_in_use"`
	Waiters    int64  `json:"waiters"`
	Keys       int64  `json:"keys"`
	Evictions  int64  `json:"evictions"`
	Overflows  int64  `json:"overflows"`
	Bans       int64  `json:"bans"`
}

// input is a value to ask the operator for. One that is not InKey chooses the tier or the limit.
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
	cfg, m := h.engine.Config(), h.engine.Metrics()
	s := state{
		Now: time.Now(), SampleSeconds: sampleEvery.Seconds(), Policies: []policyState{}, RefusedMost: h.refusals.most(m),
		Store:   storeState{m.Store.Configured, m.Store.Failing, m.Store.Errors, message(m.Store.LastErr)},
		Reloads: reloadState{m.Reloads.Succeeded, m.Reloads.Failed, m.Reloads.Last, message(m.Reloads.LastErr)},
	}
	for _, p := range m.Policies {
		policy, found := policyNamed(cfg, p.Name)
		info, err := h.engine.PolicyInfo(p.Name)
		if !found || err != nil {
			continue // a reload came between the reads
		}
		inputs := []input{}
		for i, name := range slices.Concat(info.KeyInputs, info.OtherInputs) {
			inputs = append(inputs, input{name, i < len(info.KeyInputs), isMasked(name)})
		}
		s.Policies = append(s.Policies, policyState{
			Name: p.Name, Mode: modeOf(cfg, policy), Rule: ruleOf(policy), Key: info.Key.String(), InStore: info.InStore, Inputs: inputs,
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

// ruleOf puts a policy's own numbers in words.
func ruleOf(p core.Policy) string {
	limit := func(fixed int64) string { return cmp.Or(p.LimitFrom.String(), fmt.Sprint(fixed)) }
	switch a := p.Algorithm.(type) {
	case core.FixedWindow:
		if a.Calendar != "" {
			return fmt.Sprintf("%s per calendar %s", limit(a.Limit), a.Calendar)
		}
		return fmt.Sprintf("%s per %s, fixed window", limit(a.Limit), brief(a.Window))
	case core.SlidingWindow:
		return fmt.Sprintf("%s per %s, sliding window", limit(a.Limit), brief(a.Window))
	case core.TokenBucket:
		return fmt.Sprintf("bucket of %s, refills %d per %s", limit(a.Limit), a.Refill, brief(a.Period))
	case core.Concurrency:
		return limit(a.Limit) + " at once"
	}
	return ""
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func brief(d time.Duration) string { return zeroUnits.Replace(d.String()) }
