package plan

import (
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/penstock-go/penstock/core/internal/adaptive"
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/store"
)

// MaxLimit is the largest limit, refill or cost.
const MaxLimit = 1_000_000_000_000

// Policy is one named limit, compiled.
type Policy struct {
	Name string
	// Previously is its name before a renaming, or "".
	Previously string
	// Base has the policy's own numbers, for the requests that are in none of the Tiers.
	Base  Tier
	Tiers []Tier
	Key   *expr.Node
	// IPv6Prefix is the length of the prefix by which the key counts an IPv6 address.
	IPv6Prefix int
	// When is nil if the policy applies to every request that it is bound to.
	When *expr.Node
	// Cost is the estimate, if the policy Estimates.
	Cost      Quantity
	Estimates bool
	// CountStatus is nil if every response counts.
	CountStatus []StatusRange
	// Unreserved says that a response counts only once it is there.
	Unreserved bool
	// Notify has the percentages of the limit that are thresholds, in rising order.
	Notify []int
	// Adaptive is nil unless the limits are only ceilings.
	Adaptive *adaptive.Rule
	Queue    Queue
	MaxKeys  int64

	// CountsPreflights says that a CORS preflight is charged like any request.
	CountsPreflights bool

	Shadow, Off bool
	// Idle says that the policy counts nothing: it is Off, or the whole plan is disabled.
	Idle       bool
	BeforeAuth bool
	// Instance says that it is counted in this process even if there is a store.
	Instance     bool
	OnStoreError StoreErrorMode

	// Horizon is the wait that quota headers tell of. It is NoHorizon if they leave the policy out.
	Horizon store.Horizon
	Refusal Refusal
	// Expressions lists all that the policy reads a request with, apart from a default key.
	Expressions []Expression

	// Complete works out the rest.

	// Index is the policy's position in its plan.
	Index int
	// Bound says that the policy is global, or that some route lists it.
	Bound bool
	// KeyReader is the quickest way to read Key, and KeyText is Key as a file would spell it.
	KeyReader KeyReader
	KeyText   string
	// Required is how the policy is bound by a mount that names it.
	Required *Bound

	reads expr.SourceSet
}

// Tier is one set of a policy's numbers.
type Tier struct {
	// Name is "" for the policy's own numbers.
	Name   string
	When   *expr.Node
	Exempt bool
	Limit  Quantity
	Rule   algorithm.Rule
	// Computed has the other numbers that a request may choose.
	Computed Computed
	// BadAnchor says that the request's anchor could not be read.
	BadAnchor bool
	// Override is set in the copy that a caller with an override is charged under.
	Override *Override

	// Index is the tier's position in AllTiers, and LimitText is Limit.Fixed in digits. Complete sets them.
	Index     int
	LimitText string
	variants  *variants
}

// StoreErrorMode says what a policy does while the store fails.
type StoreErrorMode uint8

// A policy can count in this process, let requests through, or turn them away.
const (
	FailLocal StoreErrorMode = iota
	FailAllow
	FailReject
)

// Refusal is the response to the requests that a policy refuses.
type Refusal struct {
	// Overload says that the refusal is about the service, and not about the caller.
	Overload    bool
	Status      int
	ContentType string
	Body        []byte
	// Custom says that the config gave the body: as Body, or as BodyFrom if it is computed for each refusal.
	Custom   bool
	BodyFrom *expr.Node
	// Headers are the config's own, in the order of their names.
	Headers []Header
}

// Header is one that the config adds to a refusal. Its Name is in canonical form.
type Header struct {
	Name  string
	Value *expr.Node
}

// StatusRange is the statuses from First to Last.
type StatusRange struct{ First, Last int }

// Expression is an expression, and the field of the config that it came from.
type Expression struct {
	At   problem.Place
	Node *expr.Node
}

// KeyReader says how a key is read from a request.
type KeyReader uint8

const (
	// ByExpression evaluates the key.
	ByExpression KeyReader = iota
	// ByAddress is for the key ip.
	ByAddress
	// ByUserOrAddress is for DefaultKey.
	ByUserOrAddress
)

// DefaultKey is coalesce(user, ip). It needs no identity function: without one, it is the address.
var DefaultKey = expr.Apply(expr.Coalesce, expr.Source(expr.User, ""), expr.Source(expr.IP, ""))

func (p *Policy) complete(index int) {
	p.Index = index
	for _, e := range p.Expressions {
		p.reads |= e.Node.SourceSet()
	}
	p.KeyText = p.Key.String()
	switch {
	case p.Key.Op == expr.IP:
		p.KeyReader = ByAddress
	case p.Key == DefaultKey:
		p.KeyReader = ByUserOrAddress
	}
	for i, tier := range p.AllTiers() {
		tier.Index = i
		if tier.Computed != (Computed{}) {
			tier.variants = &variants{seed: maphash.MakeSeed()}
		}
		tier.LimitText = strconv.FormatInt(tier.Limit.Fixed, 10)
	}
}

// CountsByAddress reports whether the key is known to be the client's address, without evaluating it.
func (p *Policy) CountsByAddress(mayHaveUser bool) bool {
	return p.KeyReader == ByAddress || (p.KeyReader == ByUserOrAddress && !mayHaveUser)
}

// Enforced reports whether the policy's mode lets it refuse requests.
func (p *Policy) Enforced() bool { return !p.Shadow && !p.Off }

// CountsOverTime is false for concurrency, whose permits come back on release and not with time.
func (p *Policy) CountsOverTime() bool { return p.Base.Rule.Kind != algorithm.Concurrency }

// Settles reports whether a request's cost is only a reservation, to be corrected afterwards.
func (p *Policy) Settles() bool { return p.Estimates || p.CountStatus != nil }

// NeedsHold reports whether there is something to release or settle when a response ends.
func (p *Policy) NeedsHold() bool { return p.Settles() || !p.CountsOverTime() }

// LimitVaries reports whether two requests can have different limits.
func (p *Policy) LimitVaries() bool { return len(p.Tiers) > 0 || p.Base.Limit.Computed != nil }

// HasBans reports whether a key that uses up its limit is locked out.
func (p *Policy) HasBans() bool { return len(p.Base.Rule.Bans) > 0 }

// Counts reports whether a response with this status counts.
func (p *Policy) Counts(status int) bool {
	return p.CountStatus == nil || slices.ContainsFunc(p.CountStatus, func(r StatusRange) bool {
		return r.First <= status && status <= r.Last
	})
}

// Reads reports whether any of the policy's Expressions reads any of the sources.
func (p *Policy) Reads(sources ...expr.Op) bool { return p.reads.Has(sources...) }

// TierFor returns the first tier whose condition holds for a request, or else Base.
func (p *Policy) TierFor(request expr.Env) *Tier {
	for i := range p.Tiers {
		if p.Tiers[i].When.Bool(request) {
			return &p.Tiers[i]
		}
	}
	return &p.Base
}

// TierNamed returns the tier of that name, or else Base.
func (p *Policy) TierNamed(name string) *Tier {
	for i := range p.Tiers {
		if p.Tiers[i].Name == name {
			return &p.Tiers[i]
		}
	}
	return &p.Base
}

// AllTiers lists Base, and then the Tiers.
func (p *Policy) AllTiers() []*Tier {
	all := []*Tier{&p.Base}
	for i := range p.Tiers {
		all = append(all, &p.Tiers[i])
	}
	return all
}

// TierExpressions are those that choose the tier and its numbers. Some may be nil.
func (p *Policy) TierExpressions() []*expr.Node {
	var nodes []*expr.Node
	for _, tier := range p.AllTiers() {
		nodes = append(nodes, tier.When, tier.Limit.Computed, tier.Computed.Anchor, tier.Computed.Refill, tier.Computed.Overage)
	}
	return nodes
}

// Inputs spells the values that lead to a budget: those that tell keys apart,
// and the others that choose the tier and the limit. The address is among the
// first unless the key is everyone, since it stands in for an empty part.
func (p *Policy) Inputs() (ofKey, others []string) {
	inputs := AppendInputs(nil, p.Key)
	if p.Key.Op != expr.Everyone {
		inputs = AppendInputs(inputs, expr.Source(expr.IP, ""))
	}
	inKey := len(inputs)
	for _, node := range p.TierExpressions() {
		inputs = AppendInputs(inputs, node)
	}
	return inputs[:inKey:inKey], inputs[inKey:]
}

// AppendInputs adds the spelling of each value that n reads, unless it is there already.
func AppendInputs(inputs []string, n *expr.Node) []string {
	for source := range n.Sources() {
		if name := source.String(); !slices.Contains(inputs, name) {
			inputs = append(inputs, name)
		}
	}
	return inputs
}
