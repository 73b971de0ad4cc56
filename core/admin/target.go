package admin

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/request"
)

// target is the budget that an operator asks about, and what is known of its caller.
type target struct {
	policy *decide.Policy
	directory.Subject
	// values are those that the operator typed, by their spelling in a policy file. given reads them.
	values map[string]string
	given  *request.Given
	// entries are what the directory has about the budget.
	entries []directory.Entry
}

// knows is the expr.Known of the typed values.
func (t *target) knows(source *expr.Node) bool {
	return len(pick(t.values, []string{source.String()})) > 0
}

// isLimiters reports whether the key is one that the program gave to a Limiter.
func (t *target) isLimiters() bool { return len(t.Parts) == 1 && t.Parts[0].Source == "" }

// pick returns the values of some inputs.
func pick(values map[string]string, inputs []string) map[string]string {
	picked := maps.Clone(values)
	maps.DeleteFunc(picked, func(name, _ string) bool {
		return !slices.ContainsFunc(inputs, func(input string) bool { return strings.EqualFold(input, name) })
	})
	return picked
}

// targetOf finds what a query names under its policy.
func (h *Handler) targetOf(q query) (*target, error) {
	if q.Policy == "" {
		return nil, errors.New(`"policy" is missing`)
	}
	policy, err := h.decider.Version().PolicyNamed(q.Policy)
	if err != nil {
		return nil, failure{http.StatusNotFound, err}
	}
	if q.Row != "" {
		return h.targetOfRow(policy, q.Row, q.Search)
	}
	return h.targetOfCaller(policy, core.Caller{Values: q.Values, LimiterKey: q.LimiterKey})
}

func (h *Handler) targetOfCaller(policy *decide.Policy, caller core.Caller) (*target, error) {
	budget, err := h.engine.Budget(policy.Name, caller)
	if err != nil {
		return nil, err
	}
	given, err := request.NewGiven(request.Caller(caller), h.decider.Version().Plan, policy.Policy)
	if err != nil {
		return nil, err
	}
	key := h.internals.KeyOf(budget)
	subject := h.decider.Subject(policy, key)
	if !h.decider.TakesAliases(policy) {
		subject.Key = append([]byte{}, key...) // however long it is
	}
	return &target{policy: policy, Subject: subject, values: caller.Values, given: given}, nil
}

func (h *Handler) targetOfRow(policy *decide.Policy, row, search string) (*target, error) {
	subject, ok := parseRow(row)
	if !ok {
		return nil, failf(http.StatusGone, "the page no longer lists that caller: search for them again")
	}
	if !counts(policy, &subject) {
		return nil, failf(http.StatusGone, "the policy's algorithm or key has changed since that caller was listed: search for them again")
	}
	terms := splitTerms(search)
	for _, guess := range h.guesses(policy, terms) {
		if guess.Alias == subject.Alias {
			return guess.target, nil
		}
	}
	if listed, found := h.refusals.get(policy.Name, subject.Alias); found {
		subject = listed.subject
	} else if known, found := h.shown.get(subject.Alias); found {
		subject = known
	}
	t := h.targetOfSubject(policy, revealed(subject, h.spellings(terms)))
	return t, h.checkReach(t)
}

// checkReach fails if this instance knows too little of a key to find its budget.
func (h *Handler) checkReach(t *target) error {
	switch {
	case t.Hash == 0 && !t.policy.InStore:
		return failf(http.StatusGone, "this instance no longer lists that caller: search for them again")
	case t.Key == nil && !h.decider.TakesAliases(t.policy):
		return failf(http.StatusGone, "that caller's key is too long to keep, or from another instance: search for all of it")
	}
	return nil
}

func (h *Handler) targetOfSubject(policy *decide.Policy, subject directory.Subject) *target {
	return &target{policy: policy, Subject: h.decider.Directory.Complete(subject), given: new(request.Given)}
}

// counts reports whether a request can still reach a budget under a policy. After a
// reload it may not, and a block of the budget would then stop nobody.
func counts(policy *decide.Policy, s *directory.Subject) bool {
	if s.Policy != directory.FingerprintOfPolicy(policy.Base.Rule.Budget) {
		return false
	}
	inputs, _ := policy.Inputs()
	isRead := func(part directory.Part) bool {
		return part.Source == "" || part.Source == expr.ComputedSource || slices.Contains(inputs, part.Source)
	}
	for _, part := range s.Parts {
		if !isRead(part) {
			return false
		}
	}
	return true
}

// policyOf returns the policy in force that counts a budget, or nil.
func (h *Handler) policyOf(s *directory.Subject) *decide.Policy {
	version := h.decider.Version()
	for _, compiled := range version.Plan.Policies {
		if policy := version.Policy(compiled); counts(policy, s) {
			return policy
		}
	}
	return nil
}
