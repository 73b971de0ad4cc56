package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/store"
)

const (
	// mostFound is how many of the directory's budgets a search reads, bans first.
	mostFound = 100
	// mostRelated is how many further parts of keys a search follows.
	mostRelated = 8
	// readsAtOnce lets a store that is far away answer several reads in one round trip.
	readsAtOnce = 16
)

// findings is the answer of api/search and api/lookup.
type findings struct {
	// Verdict is the gravest of the budgets'. Only a search has it.
	Verdict *verdict      `json:"verdict,omitzero"`
	Budgets []budgetState `json:"budgets"`
	// More is how many budgets a search found and did not read.
	More int `json:"more,omitzero"`
	// Unmatched names the enforced policies under which a search found no key. One of them may be refusing the caller.
	Unmatched []string `json:"unmatched,omitzero"`
	// Skipped says, by policy, why it has no budget to show.
	Skipped map[string]string `json:"skipped,omitzero"`
	// Incomplete says why the bans and refusals of other instances may be missing.
	Incomplete string `json:"incomplete,omitzero"`
}

// hit is a budget that a search has to read.
type hit struct {
	*target
	// likely has it shown even if nothing is counted there.
	likely bool
	// related says that its key has nothing that was typed, but is a part of a key that has.
	related bool
}

func (h *Handler) search(r *http.Request) (any, error) {
	q, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	terms := splitTerms(q.Search)
	if len(terms) == 0 {
		return nil, errors.New(`"search" must have what is known of the caller, such as a user, an address or an API key`)
	}
	found := findings{Budgets: []budgetState{}, Skipped: map[string]string{}}
	hits := h.findHits(r.Context(), terms, &found)

	states, errs := make([]budgetState, len(hits)), make([]error, len(hits))
	inParallel(len(hits), func(i int) { states[i], errs[i] = h.describe(r.Context(), hits[i].target) })
	for i, s := range states {
		s.Related = hits[i].related
		switch {
		case errs[i] != nil:
			found.Skipped[hits[i].policy.Name] = message(errs[i])
		case hits[i].isWorthShowing(&s, terms):
			found.Budgets = append(found.Budgets, s)
		}
	}
	found.dropOtherReadings()
	slices.SortStableFunc(found.Budgets, func(a, b budgetState) int { return compareGravity(a.Verdict, b.Verdict) })
	found.Verdict = found.conclude(h.decider.StoreStatus().Failing)
	found.Unmatched = found.unmatched(h.decider.Version().Plan)
	return found, nil
}

func (f *findings) unmatched(p *plan.Plan) (names []string) {
	matched := make(map[string]bool)
	for _, b := range f.Budgets {
		matched[b.Policy] = true
	}
	for _, policy := range p.Policies {
		if !matched[policy.Name] && !policy.Idle && !policy.Shadow && policy.Key.Op != expr.Everyone {
			names = append(names, policy.Name)
		}
	}
	return names
}

// dropOtherReadings leaves out the empty budgets that take the text for something
// else than it has turned out to be, such as a user's name where it is an API key.
func (f *findings) dropOtherReadings() {
	seenAs := make(map[string]bool)
	for _, b := range f.Budgets {
		for _, part := range b.Key {
			seenAs[part.Source] = seenAs[part.Source] || b.Verdict.Status != notSeen
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(seenAs)), true) {
		return
	}
	f.Budgets = slices.DeleteFunc(f.Budgets, func(b budgetState) bool {
		return slices.ContainsFunc(b.Key, func(part keyPart) bool { return !seenAs[part.Source] })
	})
}

func (h hit) isWorthShowing(s *budgetState, terms terms) bool {
	if len(h.Parts) == 0 { // the budget of everyone matters to one caller only while it holds them up
		return s.Verdict.Status == refused || s.Verdict.Status == waiting || strings.EqualFold(terms[0], "everyone")
	}
	return h.likely || s.seen
}

// findHits lists the budgets that the terms spell out, and those that the directory has for them.
func (h *Handler) findHits(ctx context.Context, terms terms, found *findings) (hits []hit) {
	version := h.decider.Version()
	byAlias := make(map[store.Alias]int)
	for _, compiled := range version.Plan.Policies {
		for _, g := range h.guesses(version.Policy(compiled), terms) {
			byAlias[g.Alias] = len(hits)
			hits = append(hits, hit{target: g.target, likely: g.likely})
		}
	}
	guessed, typed := len(hits), h.spellings(terms)
	entries, err := h.findEntries(ctx, typed.fingerprints())
	found.Incomplete = message(err)
	unread := make(map[store.Alias]bool)
	for _, e := range entries {
		if i, known := byAlias[e.Alias]; known {
			hits[i].entries, hits[i].likely = append(hits[i].entries, e), true
			continue
		}
		policy := h.policyOf(&e.Subject)
		switch {
		case policy == nil:
		case len(hits)-guessed == mostFound:
			unread[e.Alias] = true
		default:
			t := h.targetOfSubject(policy, revealed(e.Subject, typed))
			t.entries = []directory.Entry{e}
			byAlias[e.Alias] = len(hits)
			hits = append(hits, hit{target: t, likely: true, related: !e.HasAny(typed.fingerprints())})
		}
	}
	found.More = len(unread)
	return hits
}

// findEntries also follows the other parts of the keys that it finds. A caller who is
// banned for one account at one address may be banned for that address alone too.
func (h *Handler) findEntries(ctx context.Context, typed []directory.Fingerprint) ([]directory.Entry, error) {
	entries, err := h.find(ctx, typed)
	var others []directory.Fingerprint
	for _, e := range entries {
		for _, part := range e.Parts {
			if len(others) < mostRelated && !slices.Contains(typed, part.Fingerprint) && !slices.Contains(others, part.Fingerprint) {
				others = append(others, part.Fingerprint)
			}
		}
	}
	if len(others) == 0 {
		return entries, err
	}
	related, relatedErr := h.find(ctx, others)
	related = slices.DeleteFunc(related, func(e directory.Entry) bool { return len(e.Parts) > 1 })
	return append(entries, related...), cmp.Or(err, relatedErr)
}

// errFleetUnread stands for the error that a failing store would give, after making the page wait for it.
var errFleetUnread = errors.New("the store is failing, so this has only what this instance knows")

func (h *Handler) reach() (directory.Reach, error) {
	if h.decider.StoreStatus().Failing {
		return directory.ThisInstance, errFleetUnread
	}
	return directory.Fleet, nil
}

func (h *Handler) find(ctx context.Context, fingerprints []directory.Fingerprint) ([]directory.Entry, error) {
	reach, unread := h.reach()
	entries, err := h.decider.Directory.Find(ctx, reach, fingerprints)
	return entries, cmp.Or(unread, err)
}

// conclude gives the verdict of a search, whose budgets are sorted by gravity.
// While the store fails, it is what this instance enforces, whatever the others have listed.
func (f *findings) conclude(storeFails bool) *verdict {
	v := verdict{Status: notSeen, Because: "no policy has counted, refused or banned a key that has this in it"}
	if len(f.Budgets) > 0 && f.Budgets[0].Verdict.Status != notSeen {
		v = f.Budgets[0].Verdict
		v.Policy = f.Budgets[0].Policy
	}
	lacksSome := len(f.Skipped) > 0 || f.More > 0 || (f.Incomplete != "" && !storeFails)
	if lacksSome && v.Status != refused {
		v = verdict{Status: unknown, Because: "not every budget that may matter was read"}
	}
	return &v
}

func inParallel(n int, work func(i int)) {
	var wg sync.WaitGroup
	places := make(chan struct{}, readsAtOnce)
	for i := range n {
		places <- struct{}{}
		wg.Go(func() {
			defer func() { <-places }()
			work(i)
		})
	}
	wg.Wait()
}
