// Package lineage follows a policy's counts through edits of its file.
//
// A store finds a budget by the policy's Rule.Budget and the caller's key. That
// name spells out the policy's name, algorithm and key expression, as they were
// when the policy was first used. To let the counts survive an edit of the key,
// or a renaming, the [Registry] remembers that first spelling, in the store
// itself, and gives it to every later version of the policy.
//
// [Compare] tells, without a store, which counts a change of the file would keep.
package lineage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// policy is what the registry needs to know of a policy.
type policy struct {
	// id is its name and algorithm. formerID is the same under the name that it had
	// previously, or "" if it was not renamed.
	id, formerID string
	key          string
	shared       bool
}

func describe(p *plan.Policy) policy {
	kind := p.Base.Rule.Kind.String()
	described := policy{id: p.Name + " " + kind, key: withoutFold(p.Key).String(), shared: !p.Instance}
	if p.Previously != "" {
		described.formerID = p.Previously + " " + kind
	}
	return described
}

// withoutFold spells each fold(x) in a key as lower(trim(x)), which it replaces. A store from
// before fold has no records, so only an equal spelling can find the counts and bans there.
func withoutFold(key *expr.Node) *expr.Node {
	if key == nil {
		return nil
	}
	respelt := *key
	respelt.Args = make([]*expr.Node, len(key.Args))
	for i, arg := range key.Args {
		respelt.Args[i] = withoutFold(arg)
	}
	if key.Op == expr.Fold {
		respelt.Op, respelt.Args = expr.Lower, []*expr.Node{{Op: expr.Trim, Args: respelt.Args}}
	}
	return &respelt
}

// record says which budget name a policy counts under. The store keeps it as JSON.
type record struct {
	Budget string `json:"budget"`
	// Since is when Budget was chosen, in Unix nanoseconds.
	Since int64 `json:"since"`
	// From is the policy's former id, once the renaming has been dealt with.
	From string `json:"from,omitempty"`
	// Revision rises whenever a record is changed on purpose.
	Revision int `json:"revision,omitempty"`
}

// records go by a policy's id.
type records map[string]record

func (rs records) budgets() map[string]string {
	budgets := make(map[string]string, len(rs))
	for id, r := range rs {
		budgets[id] = r.Budget
	}
	return budgets
}

// beats settles which of two records for one policy is right. They differ if the
// store has lost one, and an instance with another file has made the next.
func (r record) beats(other record) bool {
	if r.Revision != other.Revision {
		return r.Revision > other.Revision
	}
	return r.Since < other.Since
}

// resolve returns a record for each policy, from those that this process has used
// so far and those that the store has.
func resolve(policies []policy, used, stored records, now int64) records {
	find := func(id string) (record, bool) {
		mine, isUsed := used[id]
		theirs, isStored := stored[id]
		if isStored && (!isUsed || !mine.beats(theirs)) {
			return theirs, true
		}
		return mine, isUsed
	}
	resolved := make(records, len(policies))
	for _, p := range policies {
		own, hasOwn := find(p.id)
		former, hasFormer := find(p.formerID)
		switch {
		case hasFormer && (!hasOwn || own.shouldInherit(former, p.formerID)):
			revision := max(own.Revision, former.Revision) + 1
			own = record{Budget: former.Budget, Since: former.Since, From: p.formerID, Revision: revision}
		case !hasOwn && p.formerID != "":
			own = record{Budget: p.formerID + " " + p.key, Since: now, From: p.formerID, Revision: 1}
		case !hasOwn:
			own = record{Budget: p.id + " " + p.key, Since: now}
		case p.formerID != "":
			own.From = p.formerID
		}
		resolved[p.id] = own
	}
	separate(policies, resolved, now)
	return resolved
}

// shouldInherit is true until a renamed policy has taken over its former budgets.
// It is true again if the name has been changed back and forth since.
func (r record) shouldInherit(former record, formerID string) bool {
	return r.From != formerID || (r.Budget == former.Budget && former.Revision >= r.Revision)
}

// separate keeps two policies from sharing a budget name. They would if a new
// policy took the name that another had before it was renamed. The counts stay
// with the one that inherited them last.
func separate(policies []policy, resolved records, now int64) {
	latestFirst := slices.Clone(policies)
	slices.SortStableFunc(latestFirst, func(a, b policy) int {
		return cmp.Compare(resolved[b.id].Revision, resolved[a.id].Revision)
	})
	owners := make(map[string]record, len(policies))
	for _, p := range latestFirst {
		r := resolved[p.id]
		if owner, taken := owners[r.Budget]; taken {
			revision := owner.Revision + 1
			r = record{Budget: fmt.Sprintf("%s #%d", p.id, revision), Since: now, From: r.From, Revision: revision}
			resolved[p.id] = r
		}
		owners[r.Budget] = r
	}
}
