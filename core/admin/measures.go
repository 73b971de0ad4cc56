package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/penstock-go/penstock/core/internal/directory"
)

// measuresPerPage bounds the reads of the store for one answer.
const measuresPerPage = 50

// inForce is the answer of api/in_force.
type inForce struct {
	Measures []listedMeasure `json:"measures"`
	// Next is the offset of the next page, or 0 after the last.
	Next int `json:"next,omitzero"`
	// Incomplete says why some may be missing.
	Incomplete string `json:"incomplete,omitzero"`
}

type listedMeasure struct {
	measure
	Budget budgetState `json:"budget"`
}

func (h *Handler) inForce(r *http.Request) (any, error) {
	offset, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("offset"), "0"))
	if err != nil || offset < 0 {
		return nil, fmt.Errorf(`offset must be the "next" of an earlier answer, not %q`, directory.Shorten(r.URL.Query().Get("offset")))
	}
	reach, unread := h.reach()
	entries, err := h.decider.Directory.Measures(r.Context(), reach)
	answer := inForce{Measures: []listedMeasure{}, Incomplete: message(cmp.Or(unread, err))}

	// Some entries turn out to have been lifted. A few further pages are read in their place.
	const mostPages = 4
	for pages := 0; pages < mostPages && offset < len(entries) && len(answer.Measures) < measuresPerPage/2; pages++ {
		end := min(offset+measuresPerPage, len(entries))
		listed, err := h.verify(r.Context(), entries[offset:end])
		answer.Measures = append(answer.Measures, listed...)
		answer.Incomplete = cmp.Or(answer.Incomplete, message(err))
		offset = end
	}
	if offset < len(entries) {
		answer.Next = offset
	}
	return answer, nil
}

// verify reads the budget of each entry, and returns the measures that are still in force.
func (h *Handler) verify(ctx context.Context, entries []directory.Entry) ([]listedMeasure, error) {
	listed, errs := make([]listedMeasure, len(entries)), make([]error, len(entries))
	inParallel(len(entries), func(i int) {
		e := entries[i]
		policy := h.policyOf(&e.Subject)
		if policy == nil {
			return
		}
		t := h.targetOfSubject(policy, e.Subject)
		t.entries = entries[i : i+1]
		s, err := h.describe(ctx, t)
		m := s.Ban
		if e.Kind == directory.Override {
			m = s.Override
		}
		if m != nil {
			listed[i] = listedMeasure{*m, s}
		}
		errs[i] = err
	})
	return slices.DeleteFunc(listed, func(m listedMeasure) bool { return m.Kind == "" }), cmp.Or(errs...)
}
