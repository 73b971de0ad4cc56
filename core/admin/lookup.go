package admin

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/directory"
)

// lookUp is for programs, which know what each value is.
func (h *Handler) lookUp(r *http.Request) (any, error) {
	q, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	if q.Policy == "" && q.Row == "" {
		return h.lookUpEverywhere(r.Context(), q)
	}
	t, err := h.targetOf(q)
	if err != nil {
		return nil, err
	}
	s, err := h.findAndDescribe(r.Context(), t)
	return findings{Budgets: []budgetState{s}}, err
}

func (h *Handler) findAndDescribe(ctx context.Context, t *target) (budgetState, error) {
	t.entries = nil
	if len(t.Parts) > 0 {
		entries, _ := h.find(ctx, []directory.Fingerprint{t.Parts[0].Fingerprint}) // without them, the tier may be unknown
		t.entries = slices.DeleteFunc(entries, func(e directory.Entry) bool { return e.Alias != t.Alias })
	}
	return h.describe(ctx, t)
}

// lookUpEverywhere gives each policy those of the values that it reads.
func (h *Handler) lookUpEverywhere(ctx context.Context, q query) (findings, error) {
	found := findings{Budgets: []budgetState{}, Skipped: map[string]string{}}
	version, unread := h.decider.Version(), maps.Clone(q.Values)
	for _, compiled := range version.Plan.Policies {
		values := pick(q.Values, slices.Concat(compiled.Inputs()))
		for name := range values {
			delete(unread, name)
		}
		var s budgetState
		t, err := h.targetOfCaller(version.Policy(compiled), core.Caller{Values: values, LimiterKey: q.LimiterKey})
		if err == nil {
			s, err = h.findAndDescribe(ctx, t)
		}
		if err != nil {
			found.Skipped[compiled.Name] = message(err)
		} else {
			found.Budgets = append(found.Budgets, s)
		}
	}
	if len(unread) > 0 {
		return findings{}, fmt.Errorf("no policy reads %s", strings.Join(slices.Sorted(maps.Keys(unread)), " or "))
	}
	return found, nil
}
