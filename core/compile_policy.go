package core

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/internal/reply"
	"github.com/penstock-go/penstock/core/internal/scalar"
	"github.com/penstock-go/penstock/core/store"
)

const (
	// MaxLimit is the largest limit, refill or cost.
	MaxLimit = plan.MaxLimit
	// DefaultMaxKeys is the MaxKeys of a policy that sets none.
	DefaultMaxKeys = 1_000_000
)

var storeErrorModes = map[StoreErrorMode]plan.StoreErrorMode{
	FailLocal: plan.FailLocal, FailAllow: plan.FailAllow, FailReject: plan.FailReject,
}

func compilePolicy(at problem.Place, source Policy, cfg *Config) *plan.Policy {
	checkName(at.In("name"), source.Name)
	nameFuncs(&source)
	mode := checkChoice(at.In("mode"), source.Mode, Enforce, Shadow, Off)
	p := &plan.Policy{
		Name:         source.Name,
		Previously:   source.Previously,
		Shadow:       mode == Shadow,
		Off:          mode == Off,
		Idle:         mode == Off || cfg.Disabled,
		BeforeAuth:   source.BeforeAuth,
		Instance:     checkChoice(at.In("scope"), source.Scope, Shared, Instance) == Instance,
		OnStoreError: storeErrorModes[checkChoice(at.In("on_store_error"), source.OnStoreError, FailLocal, FailAllow, FailReject)],
		MaxKeys:      checkNumber(at.In("max_keys"), cmp.Or(source.MaxKeys, DefaultMaxKeys), 1, 1_000_000_000),
		IPv6Prefix:   checkIPv6Prefix(at, source.IPv6Prefix, cmp.Or(cfg.IPv6Prefix, defaultIPv6Prefix)),
		Horizon:      horizon(&source, cfg.Headers),
	}
	p.CountsPreflights = checkChoice(at.In("preflights"), source.Preflights, FreePreflights, CountPreflights) == CountPreflights
	compileAlgorithm(at, p, &source)
	compileTerms(at, p, &source)
	compileKey(at.In("key"), p, source.Key)
	p.When = compileCondition(at.In("when"), p, source.When)
	compileCost(at, p, &source)
	compileCountStatus(at, p, source.CountStatus)
	compileReserve(at, p, source.NoReserve)
	compileQueue(at.In("queue"), p, source.Queue)
	compileBans(at, p, source.Ban)
	compileTiers(at, p, source.Tiers)
	compileAdaptive(at, p, &source)
	checkReject(at.In("reject"), source.Reject)
	p.Refusal = reply.NewRefusal(p, cfg.Reject.layer(), source.Reject.layer())
	return p
}

// nameFuncs numbers the Funcs in the expressions that lead to a budget and its limit, so that a Caller can name each.
func nameFuncs(p *Policy) {
	names := expr.FuncNames{}
	p.Key.node = names.Rename(p.Key.node)
	p.LimitFrom.node = names.Rename(p.LimitFrom.node)
	p.Tiers = slices.Clone(p.Tiers)
	for i := range p.Tiers {
		tier := &p.Tiers[i]
		tier.When.node = names.Rename(tier.When.node)
		tier.Limit.node = names.Rename(tier.Limit.node)
	}
	terms := []*Expr{&p.Anchor, &p.RefillFrom, &p.Overage}
	for i := range p.Tiers {
		terms = append(terms, &p.Tiers[i].RefillFrom, &p.Tiers[i].Overage)
	}
	for _, e := range append(terms, &p.When) {
		e.node = names.Rename(e.node)
	}
}

// horizon is the wait that quota headers tell of, if they describe the policy at all.
func horizon(source *Policy, dialect HeaderDialect) store.Horizon {
	advertised := source.Advertise == AdvertiseAlways || (source.Advertise == AdvertiseDefault && len(source.CountStatus) == 0)
	switch {
	case !advertised || source.Mode == Shadow || dialect == NoHeaders:
		return store.NoHorizon
	case dialect == IETF12 || dialect == IETF10:
		return store.UntilMore
	}
	return store.UntilFull
}

func compileQueue(at problem.Place, p *plan.Policy, source Queue) {
	p.Queue = plan.Queue{
		Limit:          checkNumber(at.In("limit"), source.Limit, 0, plan.MaxLimit),
		NewestFirst:    checkChoice(at.In("order"), source.Order, OldestFirst, NewestFirst) == NewestFirst,
		Timeout:        time.Duration(checkDuration(at.In("timeout"), cmp.Or(source.Timeout, time.Minute))),
		DefaultTimeout: source.Timeout == 0,
		Weight:         compileRank(at.In("weight"), p, source.Weight, plan.MinWeight, plan.MaxWeight),
		Priority:       compileRank(at.In("priority"), p, source.Priority, -plan.MaxPriority, plan.MaxPriority),
	}
	if source.ShareBy.IsSet() {
		p.Queue.ShareBy = checkKey(at.In("share_by"), source.ShareBy.node)
		noteExpression(at.In("share_by"), p, p.Queue.ShareBy)
	} else if source.Weight.IsSet() {
		at.In("weight").Report("Weight without tenants", `Say whose weight it is, as in share_by = claim("org"), or remove weight.`)
	}
}

// compileRank checks a weight or a priority. One that is computed is brought within bounds for each request.
func compileRank(at problem.Place, p *plan.Policy, source Expr, least, most float64) *expr.Node {
	n := checkExpr(at, source, expr.Number)
	if n != nil && n.IsConstant() {
		if number := n.Number(nil); number < least || number > most {
			at.Report("Out of range", "Write a number from %s to %s.", scalar.Float(least), scalar.Float(most))
		}
	}
	noteExpression(at, p, n)
	return n
}

func compileReserve(at problem.Place, p *plan.Policy, noReserve bool) {
	p.Unreserved = noReserve
	switch {
	case noReserve && p.CountStatus == nil:
		at.In("reserve").Report("Reserve without count_status", "reserve = false counts a response once its status is known. List those that count, as in count_status = [404], or remove reserve.")
	case noReserve && p.Estimates:
		at.In("reserve").Report("Estimate with nothing to reserve", "An estimate is a reservation. Write cost in its place, or remove reserve.")
	}
}

// noteExpression records that the policy reads requests with n, which may be nil.
func noteExpression(at problem.Place, p *plan.Policy, n *expr.Node) {
	if n == nil {
		return
	}
	p.Expressions = append(p.Expressions, plan.Expression{At: at, Node: n})
	if p.BeforeAuth && n.Reads(expr.User, expr.Claim) {
		at.Report("Identity before authentication", "A before_auth policy cannot use user or claim, as nobody is known yet. Remove one or the other.")
	}
}

func compileCondition(at problem.Place, p *plan.Policy, condition Expr) *expr.Node {
	n := checkExpr(at, condition, expr.Bool)
	noteExpression(at, p, n)
	return n
}

func compileAlgorithm(at problem.Place, p *plan.Policy, source *Policy) {
	if source.Algorithm == nil {
		at.In("algorithm").Report("Missing algorithm", "Choose from %q.", algorithm.Names)
		return
	}
	fixed := checkNumber(at.In("limit"), source.Algorithm.limit(), 0, plan.MaxLimit)
	p.Base.Limit = checkLimit(at.In("limit"), source.LimitFrom, plan.Quantity{Fixed: fixed})
	noteExpression(at.In("limit"), p, p.Base.Limit.Computed)
	if bucket, ok := source.Algorithm.(TokenBucket); ok && source.RefillFrom.IsSet() {
		bucket.Refill = 1 // compileTerms replaces it
		source.Algorithm = bucket
	}
	p.Base.Rule = source.Algorithm.rule(at)
	p.Base.Rule.MaxKeys = p.MaxKeys
}

func compileKey(at problem.Place, p *plan.Policy, key Expr) {
	switch {
	case !key.IsSet() && !p.CountsOverTime():
		at.Report("Missing key", "Say whose requests run at once: key = everyone for the service as a whole, or a key such as ip or user for each caller.")
	case !key.IsSet() && p.BeforeAuth:
		p.Key = IP().node
	case !key.IsSet():
		p.Key = plan.DefaultKey
	case !p.CountsOverTime() && !p.BeforeAuth && key.String() == plan.DefaultKey.String():
		// Concurrency has to spell the default out, which should not make a mount need an identity.
		p.Key = plan.DefaultKey
	default:
		p.Key = checkKey(at, key.node)
		noteExpression(at, p, p.Key)
	}
}

// checkKey returns nil for a key that cannot be used.
func checkKey(at problem.Place, key *expr.Node) *expr.Node {
	parts := key.Parts()
	switch {
	case key.Err != nil:
		at.Report("Invalid expression", "%v.", key.Err)
		return nil
	case key.Reads(expr.Refusal):
		reportRefusalOutside(at)
		return nil
	case key.Op == expr.Everyone:
		return key
	case len(parts) == 0:
		at.Report("Empty key", "List what tells callers apart, as in [ip, user], or write everyone.")
		return nil
	case slices.ContainsFunc(parts, func(part *expr.Node) bool { return part.Type != expr.Text }):
		at.Report("Wrong type", "A key is a text such as ip, a list of texts, or everyone, but %s is not.", key)
		return nil
	}
	for _, part := range parts {
		if part.IsConstant() {
			checkConstantKey(at, part, key.IsConstant())
		}
	}
	if len(parts) == 1 {
		return parts[0] // [ip] is the same budget as ip
	}
	return key
}

// checkConstantKey allows a constant only as a label beside parts that read the request.
func checkConstantKey(at problem.Place, part *expr.Node, alone bool) {
	text := part.Text(nil)
	name, _, _ := strings.Cut(text, "(")
	for op := expr.IP; op <= expr.Replace; op++ {
		if op != expr.Constant && name == op.String() {
			at.Report("Constant key", "%s is a constant, the same for every caller. Did you mean %s, without the quotes?", part, text)
			return
		}
	}
	if alone {
		at.Report("Constant key", "%s is a constant, the same for every caller. Write a value such as ip, or everyone for one shared budget.", part)
	}
}

func compileCost(in problem.Place, p *plan.Policy, source *Policy) {
	cost, at := source.Cost, in.In("cost")
	p.Estimates = source.Estimate.IsSet()
	if p.Estimates {
		cost, at = source.Estimate, in.In("estimate")
		if source.Cost.IsSet() {
			at.Report("Both cost and estimate", "An estimate stands in place of the cost. Remove one.")
		}
		if !p.CountsOverTime() {
			at.Report("Estimate on concurrency", "Concurrency permits all come back, so there is nothing to settle. Use cost.")
		}
	}
	p.Cost = checkCost(at, cost)
	noteExpression(at, p, p.Cost.Computed)
}

func compileCountStatus(at problem.Place, p *plan.Policy, statuses []string) {
	if len(statuses) > 0 && !p.CountsOverTime() {
		at.In("count_status").Report("Status on concurrency", "Concurrency permits all come back, whatever the response. Remove count_status.")
	}
	for i, text := range statuses {
		digits, isClass := strings.CutSuffix(strings.ToLower(text), "xx")
		code, err := strconv.Atoi(digits)
		counted := plan.StatusRange{First: code, Last: code}
		if isClass {
			counted = plan.StatusRange{First: code * 100, Last: code*100 + 99}
		}
		if err != nil || len(text) != 3 || counted.First < 100 || counted.Last > 599 {
			at.Item("count_status", i).Report("Invalid status", `%q is not a code from 100 to 599, or a class such as "4xx".`, text)
		}
		p.CountStatus = append(p.CountStatus, counted)
	}
}

func compileBans(at problem.Place, p *plan.Policy, bans []time.Duration) {
	if len(bans) > 0 && p.Key != nil && p.Key.Op == expr.Everyone {
		at.In("ban").Report("Ban on everyone", "One caller could lock all others out. Use a key such as ip, or remove ban.")
	}
	for i, ban := range bans {
		if i > 0 && ban < bans[i-1] {
			at.Item("ban", i).Report("Bans must rise", "Each ban is for a repeat of the one before. List them from shortest to longest.")
		}
		p.Base.Rule.Bans = append(p.Base.Rule.Bans, checkDuration(at.Item("ban", i), ban))
	}
}

func compileTiers(in problem.Place, p *plan.Policy, tiers []Tier) {
	slowest := p.Base.Rule.Refill
	seen := make(map[string]bool, len(tiers))
	for i, source := range tiers {
		at := in.Block("tier", i, source.Name)
		checkName(at.In("name"), source.Name)
		if seen[source.Name] {
			at.In("name").Report("Duplicate tier", "The policy has a tier %q already. Give each its own name.", source.Name)
		}
		seen[source.Name] = true
		tier := compileTier(at, p, source)
		slowest = min(slowest, tier.Rule.Refill)
		p.Tiers = append(p.Tiers, tier)
	}
	for _, tier := range p.AllTiers() {
		tier.Rule.SlowestRefill = slowest
	}
}

func compileTier(at problem.Place, p *plan.Policy, source Tier) plan.Tier {
	tier := plan.Tier{Name: source.Name, Exempt: source.Exempt, Rule: p.Base.Rule, Computed: p.Base.Computed}
	tier.When = compileCondition(at.In("when"), p, source.When)
	tier.Limit = checkLimit(at.In("limit"), source.Limit, p.Base.Limit)
	if source.Limit.IsSet() {
		noteExpression(at.In("limit"), p, tier.Limit.Computed)
	}
	if !source.When.IsSet() {
		at.In("when").Report("Missing condition", `Say which requests the tier is for, as in when = claim("plan") == %q.`, source.Name)
	}
	switch {
	case source.Exempt && (source.Limit.IsSet() || source.Refill != 0 || source.RefillFrom.IsSet() || source.Overage.IsSet()):
		at.In("exempt").Report("Exempt tier with numbers", "An exempt tier counts nothing. Remove its numbers, or exempt.")
	case source.Refill != 0 && !source.RefillFrom.IsSet():
		compileNumbers(at, p, &tier, Int(source.Refill), source.Overage)
	default:
		compileNumbers(at, p, &tier, source.RefillFrom, source.Overage)
	}
	return tier
}
