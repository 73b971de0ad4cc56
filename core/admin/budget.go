package admin

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// budgetState is one caller's budget under one policy.
type budgetState struct {
	Policy  string    `json:"policy"`
	Row     string    `json:"row"`
	Key     []keyPart `json:"key"`
	Verdict verdict   `json:"verdict"`
	// Remedy is the action that lets a refused caller in, if there is one.
	Remedy string `json:"remedy,omitzero"`
	// Actions are those that would have an effect.
	Actions []string `json:"actions"`

	Tier      string `json:"tier"`
	Limit     int64  `json:"limit"`
	Used      int64  `json:"used"`
	Available int64  `json:"available"`
	Queued    int64  `json:"queued"`
	// Cost is that of the latest request, or else the policy's own.
	Cost int64 `json:"cost"`
	// LimitUnknown says that Tier, Limit and Available are only those of a request without values.
	LimitUnknown bool `json:"limit_unknown,omitzero"`
	// Tiers are those that the caller may be in, if that is not known.
	Tiers []tierState `json:"tiers,omitzero"`

	LastRequest time.Time `json:"last_request,omitzero"`
	ResetAt     time.Time `json:"reset_at,omitzero"`
	BannedUntil time.Time `json:"banned_until,omitzero"`
	Ban         *measure  `json:"ban,omitzero"`
	Override    *measure  `json:"override,omitzero"`
	// Refused is the latest refusal that any instance has listed.
	Refused *refusal `json:"refused,omitzero"`

	// Scope is "fleet", "instance", or "fallback" while this instance counts in place of the store.
	Scope string `json:"scope"`
	// Related says that a search found the budget through another key.
	Related bool `json:"related,omitzero"`
	// Warning says what an action has not achieved.
	Warning string `json:"warning,omitzero"`

	// seen says that the budget has a trace of its caller.
	seen bool
}

const (
	scopeFleet    = "fleet"
	scopeInstance = "instance"
	scopeFallback = "fallback"
)

// tierState is how a budget stands for a request in one tier.
type tierState struct {
	Name string `json:"name"`
	// Limit and Passes are nil if the request computes the limit.
	Limit  *int64 `json:"limit"`
	Passes *bool  `json:"passes"`
}

// measure is a ban, a block or an override that is in force.
type measure struct {
	Kind     string    `json:"kind"`
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until"`
	Operator string    `json:"operator,omitzero"`
	Note     string    `json:"note,omitzero"`
}

// reading is a budget as a request in one tier would find it.
type reading struct {
	choice
	decide.Inspection
}

func (t *target) charge(d *decide.Decider, c choice, cost int64) *decide.Charge {
	charge := &decide.Charge{Policy: t.policy, Tier: c.tier, Limit: c.limit, Cost: cost, Hash: t.Hash, Key: t.Alias[:]}
	if t.Hash == 0 { // a place of its own in memory, which no request reaches
		charge.Hash = d.HashRequestKey(charge.Key)
	}
	if t.Key != nil {
		charge.Key = t.Key
	}
	return charge
}

// firstChoice is good enough to name the budget, whatever the tier.
func (t *target) firstChoice(o *outlook) choice {
	if len(o.choices) == 0 {
		return choice{tier: &t.policy.Base, limit: t.policy.Base.Limit.AsLimit(t.given)}
	}
	return o.choices[len(o.choices)-1] // the policy's own numbers come last
}

// read inspects a budget once for each tier that matters. The first reading is the one to show.
func (h *Handler) read(ctx context.Context, t *target, o *outlook) ([]reading, error) {
	choices := []choice{t.firstChoice(o)}
	if len(o.choices) > 1 {
		choices = append(choices, o.choices[:len(o.choices)-1]...)
	}
	var readings []reading
	for _, c := range choices {
		inspection, err := h.decider.Inspect(ctx, t.charge(h.decider, c, o.cost))
		if err != nil {
			return nil, err
		}
		overridden := !inspection.OverrideUntil.IsZero()
		c.guessed = c.guessed && !overridden
		readings = append(readings, reading{c, inspection})
		if overridden { // the limit is the same in every tier
			break
		}
	}
	return readings, nil
}

func (h *Handler) describe(ctx context.Context, t *target) (budgetState, error) {
	if err := h.checkReach(t); err != nil {
		return budgetState{}, err
	}
	o := h.outlookOf(t)
	readings, err := h.read(ctx, t, &o)
	if err == nil && o.isOutdatedBy(t.policy, &readings[0]) {
		o.choices = o.possible
		readings, err = h.read(ctx, t, &o)
	}
	if err != nil {
		return budgetState{}, err
	}
	h.shown.add(t.Subject)
	first := &readings[0]
	s := budgetState{
		Policy: t.policy.Name, Row: rowOf(&t.Subject), Key: h.names.show(t.Parts), Scope: scopeOf(t.policy, first),
		Tier: first.Tier, Limit: first.Limit, Used: first.Used, Available: first.Available, Queued: first.Queued, Cost: o.cost,
		LimitUnknown: len(readings) > 1 || first.guessed,
		LastRequest:  o.lastRequest, ResetAt: first.ResetAt, BannedUntil: first.BannedUntil,
		Ban:      t.measureOf(first.BannedUntil, directory.Ban, directory.Block),
		Override: t.measureOf(first.OverrideUntil, directory.Override, directory.Override),
		Refused:  h.latestRefusal(t),
	}
	if len(o.choices) > 1 && len(readings) == 1 {
		s.Tier = ""
	}
	for i := range readings {
		s.seen = s.seen || readings[i].Used > 0
		if s.LimitUnknown {
			s.Tiers = append(s.Tiers, tierStateOf(&readings[i]))
		}
	}
	s.seen = s.seen || s.Ban != nil || s.Override != nil || s.Refused != nil || !s.LastRequest.IsZero()
	s.Verdict = judge(t, &s, o.exemption, readings)
	s.Remedy, s.Actions = remedyOf(t, &s, readings), actionsFor(t, &s, first)
	return s, nil
}

func scopeOf(policy *decide.Policy, r *reading) string {
	switch {
	case r.StoreErr != nil:
		return scopeFallback
	case policy.InStore:
		return scopeFleet
	}
	return scopeInstance
}

func tierStateOf(r *reading) tierState {
	if r.guessed {
		return tierState{Name: r.Tier}
	}
	return tierState{r.Tier, &r.Limit, &r.Fits}
}

// measureOf adds what the latest entry of either kind says to a measure that a budget has until some time.
func (t *target) measureOf(until time.Time, kind, other directory.Kind) *measure {
	if until.IsZero() {
		return nil
	}
	m := &measure{Kind: kind.String(), Until: until}
	if kind == directory.Ban && !t.policy.HasBans() {
		m.Kind = directory.Block.String()
	}
	for _, e := range t.entries {
		if (e.Kind == kind || e.Kind == other) && e.At.After(m.Since) {
			m = &measure{e.Kind.String(), e.At, until, e.Operator, e.Note}
		}
	}
	return m
}

func (h *Handler) latestRefusal(t *target) *refusal {
	var latest *refusal
	if row, found := h.refusals.get(t.policy.Name, t.Alias); found {
		latest = &row.refusal
	}
	for _, e := range t.entries {
		if e.Kind != directory.Refusal || e.Request == nil || (latest != nil && !e.At.After(latest.Last)) {
			continue
		}
		if latest == nil {
			latest = new(refusal)
		}
		latest.Last, latest.Reason, latest.Shadow = e.At, core.Reason(e.Request.Reason), false
		latest.Tier, latest.Limit, latest.Cost = e.Request.Tier, e.Request.Limit, e.Request.Cost
	}
	return latest
}

// countsInMemory reports whether a change can reach the budget that this instance enforces while the store fails.
func (t *target) countsInMemory() bool { return t.policy.OnStoreError == plan.FailLocal && t.Hash != 0 }
