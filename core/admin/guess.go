package admin

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/request"
)

// An operator types what they know, without saying what it is. This file works
// out which keys, and which parts of keys, that text could be.

const (
	mostWords = 4
	// mostGuesses is for each policy.
	mostGuesses = 256
)

// terms are the whole text of a search, and then its words if it has a few.
type terms []string

func splitTerms(text string) terms {
	whole, words := strings.TrimSpace(text), strings.Fields(text)
	switch {
	case len(words) == 0:
		return nil
	case len(words) == 1 || len(words) > mostWords:
		return terms{whole}
	}
	return append(terms{whole}, words...)
}

func isAddress(term string) bool {
	_, notPrefix := netip.ParsePrefix(term)
	return notPrefix == nil || clientaddr.Parse(term).IsValid()
}

// spellings are the texts that the terms become in a key, by their fingerprints.
type spellings map[directory.Fingerprint]string

func (s spellings) fingerprints() []directory.Fingerprint { return slices.Sorted(maps.Keys(s)) }

// spellings puts each term through every policy's key, which may fold its case or shorten an address to its prefix.
func (h *Handler) spellings(terms terms) spellings {
	found, p := make(spellings), h.decider.Version().Plan
	for _, term := range terms {
		found[directory.FingerprintOf(term)] = term
		for _, policy := range p.Policies {
			inputs, _ := policy.Inputs()
			values := make(map[string]string)
			for _, input := range inputs {
				if input != expr.IP.String() || isAddress(term) {
					values[input] = term
				}
			}
			given, err := request.NewGiven(request.Caller{Values: values}, p, policy)
			if err != nil {
				continue
			}
			for _, part := range expr.ParseKey(policy.Key.AppendKey(nil, given, policy.IPv6Prefix), policy.IPv6Prefix) {
				// Text that the policy wrote itself would match every caller.
				if part.Text != "" && !isConstantIn(policy.Key, part.Text) {
					found[directory.FingerprintOf(part.Text)] = part.Text
				}
			}
		}
	}
	return found
}

func isConstantIn(key *expr.Node, text string) bool {
	if key.Op == expr.Constant {
		return key.Name == text
	}
	return slices.ContainsFunc(key.Args, func(arg *expr.Node) bool { return isConstantIn(arg, text) })
}

// revealed fills in the parts of another instance's key that the operator has typed.
func revealed(s directory.Subject, typed spellings) directory.Subject {
	s.Parts = slices.Clone(s.Parts)
	for i, part := range s.Parts {
		if part.Text == "" && !directory.IsSecret(part.Source) {
			s.Parts[i].Text = directory.Shorten(typed[part.Fingerprint])
		}
	}
	return s
}

// guess is a budget whose whole key can be made from the terms.
type guess struct {
	*target
	// likely says that it is worth showing even if nothing is counted there.
	likely bool
}

// guesses tries the terms as a policy's inputs in every order, and as the key of a Limiter.
func (h *Handler) guesses(policy *decide.Policy, terms terms) (guesses []guess) {
	if len(terms) == 0 {
		return nil
	}
	add := func(caller core.Caller, likely bool) {
		t, err := h.targetOfCaller(policy, caller)
		if err != nil {
			return // the key needs a value that the terms lack
		}
		likely = likely && !t.fallsBackOnAddress()
		i := slices.IndexFunc(guesses, func(g guess) bool { return g.Alias == t.Alias })
		if i < 0 {
			guesses = append(guesses, guess{t, likely})
		} else if likely && !guesses[i].likely {
			guesses[i] = guess{t, likely}
		}
	}
	inputs, _ := policy.Inputs()
	for _, values := range assignments(inputs, terms) {
		add(core.Caller{Values: values}, terms.allFit(values) && len(inputs) > 0)
		if withScheme, ok := asBearerToken(values); ok {
			add(core.Caller{Values: withScheme}, false)
		}
	}
	add(core.Caller{LimiterKey: terms[0]}, false)
	return guesses
}

// fallsBackOnAddress reports whether the address stands in for a part of the key that was not given.
func (t *target) fallsBackOnAddress() bool {
	spare := 0
	for source := range t.policy.Key.Sources() {
		if source.Op == expr.IP {
			spare++
		}
	}
	for _, part := range t.Parts {
		if part.Source == expr.IP.String() {
			spare--
		}
	}
	return spare < 0
}

// assignments lists the ways to give each input one of the terms or none, with no term used twice.
func assignments(inputs []string, terms terms) []map[string]string {
	all := []map[string]string{{}}
	for _, input := range inputs {
		for _, values := range all {
			for _, term := range terms {
				used := slices.Contains(slices.Collect(maps.Values(values)), term)
				if used || len(all) >= mostGuesses || (input == expr.IP.String() && !isAddress(term)) {
					continue
				}
				extended := maps.Clone(values)
				extended[input] = term
				all = append(all, extended)
			}
		}
	}
	return all
}

// allFit reports whether the values use all that was typed, and have its addresses as addresses.
func (t terms) allFit(values map[string]string) bool {
	words := 0
	for input, term := range values {
		words += len(strings.Fields(term))
		if input != expr.IP.String() && slices.ContainsFunc(strings.Fields(term), isAddress) {
			return false
		}
	}
	return words == len(strings.Fields(t[0]))
}

// asBearerToken is for a policy that counts by the whole Authorization header, of which people know only the token.
func asBearerToken(values map[string]string) (map[string]string, bool) {
	for input, token := range pick(values, []string{`header("Authorization")`}) {
		withScheme := maps.Clone(values)
		withScheme[input] = "Bearer " + token
		return withScheme, true
	}
	return nil, false
}
