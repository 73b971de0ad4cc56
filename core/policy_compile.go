package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/internal/expr"
)

// numbers is any Algorithm, flattened.
type numbers struct {
	kind          algorithm.Kind
	limit, refill int64
	window        time.Duration
	segments      int
	calendar      Calendar
	timezone      *time.Location
}

func (a FixedWindow) numbers() numbers {
	return numbers{kind: algorithm.FixedWindow, limit: a.Limit, window: a.Window, calendar: a.Calendar, timezone: a.Timezone}
}

func (a SlidingWindow) numbers() numbers {
	return numbers{kind: algorithm.SlidingWindow, limit: a.Limit, window: a.Window, segments: a.Segments}
}

func (a TokenBucket) numbers() numbers {
	return numbers{kind: algorithm.TokenBucket, limit: a.Limit, refill: a.Refill, window: a.Period}
}

func (a Concurrency) numbers() numbers { return numbers{kind: algorithm.Concurrency, limit: a.Limit} }

var algorithmNames = [...]string{
	algorithm.FixedWindow: "fixed_window", algorithm.SlidingWindow: "sliding_window",
	algorithm.TokenBucket: "token_bucket", algorithm.Concurrency: "concurrency",
}

func compilePolicy(at place, source Policy, cfg *Config) *policy {
	checkName(at.in("name"), source.Name)
	source.nameFuncs()
	p := &policy{
		name:         source.Name,
		mode:         oneOf(at.in("mode"), source.Mode, Enforce, Shadow, Off),
		instance:     oneOf(at.in("scope"), source.Scope, Shared, Instance) == Instance,
		onStoreError: oneOf(at.in("on_store_error"), source.OnStoreError, FailLocal, FailAllow, FailReject),
		maxKeys:      at.in("max_keys").number(cmp.Or(source.MaxKeys, 1_000_000), 1, 1_000_000_000),
		beforeAuth:   source.BeforeAuth,
		advertise:    source.Advertise == AdvertiseAlways || (source.Advertise == AdvertiseDefault && len(source.CountStatus) == 0),
		queue: Queue{
			Limit:   at.in("queue.limit").number(source.Queue.Limit, 0, maxLimit),
			Order:   oneOf(at.in("queue.order"), source.Queue.Order, OldestFirst, NewestFirst),
			Timeout: time.Duration(at.in("queue.timeout").duration(cmp.Or(source.Queue.Timeout, time.Minute))),
		},
	}
	p.idle, p.shadow = cfg.Disabled || p.mode == Off, p.mode == Shadow
	p.advertise = p.advertise && !p.shadow
	p.compileAlgorithm(at, source)
	p.compileKey(at.in("key"), source.Key)
	p.when = p.uses(at.in("when"), at.in("when").expression(source.When, expr.Bool))
	p.compileCost(at, source)
	p.compileCountStatus(at, source.CountStatus)
	p.compileBans(at, source.Ban)
	p.base.rule.Budget = fmt.Sprintf("%s %s %s", p.name, algorithmNames[p.base.rule.Kind], p.key)
	p.compileTiers(at, source.Tiers)
	p.limitText = strconv.FormatInt(p.base.limit.fixed, 10)
	p.varies = p.when != nil || len(p.tiers) > 0 || p.base.limit.computed != nil
	p.provisional = p.counted != nil && len(p.base.rule.Bans) > 0
	p.settles = p.estimates || p.counted != nil
	checkReject(at.in("reject"), source.Reject)
	p.response = newResponse(p.name, cfg.Reject, source.Reject)
	return p
}

// nameFuncs covers the expressions that lead to a budget and its limit.
func (p *Policy) nameFuncs() {
	names := expr.FuncNames{}
	p.Key.node, p.LimitFrom.node = names.Rename(p.Key.node), names.Rename(p.LimitFrom.node)
	p.Tiers = slices.Clone(p.Tiers)
	for i := range p.Tiers {
		t := &p.Tiers[i]
		t.When.node, t.Limit.node = names.Rename(t.When.node), names.Rename(t.Limit.node)
	}
}

// checkName keeps names fit to stand as they are in headers, JSON and metrics.
func checkName(at place, name string) {
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }) {
		at.report("Invalid name", "A name has 1 to 128 printable ASCII characters, without quotes or backslashes, as it is sent in headers.")
	}
}

// uses records what an expression of the policy needs.
func (p *policy) uses(at place, n *expr.Node) *expr.Node {
	if n == nil {
		return nil
	}
	p.expressions = append(p.expressions, expressionUse{at, n})
	p.readsBody = p.readsBody || n.Reads(expr.Body)
	if n.Reads(expr.User, expr.Claim) {
		if p.readsIdent = true; p.beforeAuth {
			at.report("Identity before authentication", "A before_auth policy cannot use user or claim, as nobody is known yet. Remove one or the other.")
		}
	}
	return n
}

func (p *policy) compileAlgorithm(at place, source Policy) {
	if source.Algorithm == nil {
		at.in("algorithm").report("Missing algorithm", "Choose from %q.", algorithmNames[1:])
		return
	}
	n := source.Algorithm.numbers()
	p.base.limit = at.in("limit").quantity(source.LimitFrom, quantity{fixed: at.in("limit").number(n.limit, 0, maxLimit)}, 0)
	p.uses(at.in("limit"), p.base.limit.computed)
	rule := &p.base.rule
	switch rule.Kind = n.kind; {
	case n.kind == algorithm.Concurrency:
	case n.kind == algorithm.TokenBucket:
		rule.Refill = at.in("refill").number(n.refill, 1, maxLimit)
		rule.Window = at.in("period").duration(n.window)
	case n.kind == algorithm.SlidingWindow:
		rule.Window = at.in("window").duration(n.window)
		rule.Segments = at.in("segments").number(int64(cmp.Or(n.segments, 6)), 1, maxSegments)
	case n.calendar == "":
		rule.Window = at.in("window").duration(n.window)
		if n.timezone != nil {
			at.in("timezone").report("Timezone without calendar", "A window opens at a key's first request, in no time zone. Write calendar in place of window, or remove timezone.")
		}
	default:
		if n.window != 0 {
			at.in("calendar").report("Both window and calendar", "A window either opens at a key's first request or follows the calendar. Remove one.")
		}
		unit := calendar.Unit(oneOf(at.in("calendar"), n.calendar, Minute, Hour, Day, Week, Month))
		rule.Window, rule.Calendar = int64(unit.Length()), calendar.New(unit, cmp.Or(n.timezone, time.UTC))
	}
}

// defaultKey needs no identity: without one, it is the address.
var defaultKey = Coalesce(User(), IP())

func (p *policy) compileKey(at place, key Expr) {
	// Concurrency has to spell the default out, which should not make a mount need an identity.
	if !p.countsOverTime() && !p.beforeAuth && key.String() == defaultKey.String() {
		p.key = defaultKey.node
		return
	}
	if !key.IsSet() {
		switch {
		case !p.countsOverTime():
			at.report("Missing key", "Say whose requests run at once: key = everyone for the service as a whole, or a key such as ip or user for each caller.")
		case p.beforeAuth:
			p.key = IP().node
		default:
			p.key = defaultKey.node
		}
		return
	}
	n := key.node
	parts := []*expr.Node{n}
	if n.Op == expr.Items {
		parts = n.Args
	}
	switch {
	case n.Err != nil:
		at.report("Invalid expression", "%v.", n.Err)
	case n.Op == expr.Everyone:
		p.key = n
	case n.IsConstant() && len(parts) == 0:
		at.report("Empty key", "List what tells callers apart, as in [ip, user], or write everyone.")
	case slices.ContainsFunc(parts, func(part *expr.Node) bool { return part.Type != expr.Text }):
		at.report("Wrong type", "A key is a text such as ip, a list of texts, or everyone, but %s is not.", n)
	default:
		for _, part := range parts {
			checkConstantKey(at, part, n.IsConstant())
		}
		if len(parts) == 1 {
			n = parts[0] // [ip] is the same budget as ip
		}
		p.key = p.uses(at, n)
	}
}

// checkConstantKey allows a constant only as a label beside parts that read the request.
func checkConstantKey(at place, part *expr.Node, alone bool) {
	if !part.IsConstant() {
		return
	}
	text := part.Text(nil)
	name, _, _ := strings.Cut(text, "(")
	for op := expr.IP; op <= expr.Trim; op++ {
		if op != expr.Constant && name == op.String() {
			at.report("Constant key", "%s is a constant, the same for every caller. Did you mean %s, without the quotes?", part, text)
			return
		}
	}
	if alone {
		at.report("Constant key", "%s is a constant, the same for every caller. Write a value such as ip, or everyone for one shared budget.", part)
	}
}

func (p *policy) compileCost(at place, source Policy) {
	cost, where := source.Cost, at.in("cost")
	if p.estimates = source.Estimate.IsSet(); p.estimates {
		cost, where = source.Estimate, at.in("estimate")
		if source.Cost.IsSet() {
			where.report("Both cost and estimate", "An estimate stands in place of the cost. Remove one.")
		}
		if !p.countsOverTime() {
			where.report("Estimate on concurrency", "Concurrency permits all come back, so there is nothing to settle. Use cost.")
		}
	}
	p.cost = where.quantity(cost, quantity{fixed: 1}, 1)
	p.uses(where, p.cost.computed)
}

func (p *policy) compileCountStatus(at place, statuses []string) {
	if len(statuses) > 0 && !p.countsOverTime() {
		at.in("count_status").report("Status on concurrency", "Concurrency permits all come back, whatever the response. Remove count_status.")
	}
	for i, text := range statuses {
		digits, isClass := strings.CutSuffix(strings.ToLower(text), "xx")
		code, err := strconv.Atoi(digits)
		r := statusRange{code, code}
		if isClass {
			r = statusRange{code * 100, code*100 + 99}
		}
		if err != nil || len(text) != 3 || r.first < 100 || r.last > 599 {
			at.item("count_status", i).report("Invalid status", `%q is not a code from 100 to 599, or a class such as "4xx".`, text)
		}
		p.counted = append(p.counted, r)
	}
}

func (p *policy) compileBans(at place, bans []time.Duration) {
	if len(bans) > 0 && p.key != nil && p.key.Op == expr.Everyone {
		at.in("ban").report("Ban on everyone", "One caller could lock all others out. Use a key such as ip, or remove ban.")
	}
	for i, ban := range bans {
		if i > 0 && ban < bans[i-1] {
			at.item("ban", i).report("Bans must rise", "Each ban is for a repeat of the one before. List them from shortest to longest.")
		}
		p.base.rule.Bans = append(p.base.rule.Bans, at.item("ban", i).duration(ban))
	}
}

func (p *policy) compileTiers(in place, tiers []Tier) {
	slowest := p.base.rule.Refill
	for i, source := range tiers {
		at := in.block("tier", i, source.Name)
		checkName(at.in("name"), source.Name)
		if p.tierNamed(source.Name) != &p.base {
			at.in("name").report("Duplicate tier", "The policy has a tier %q already. Give each its own name.", source.Name)
		}
		t := tier{name: source.Name, exempt: source.Exempt, rule: p.base.rule}
		t.when = p.uses(at.in("when"), at.in("when").expression(source.When, expr.Bool))
		if t.limit = at.in("limit").quantity(source.Limit, p.base.limit, 0); source.Limit.IsSet() {
			p.uses(at.in("limit"), t.limit.computed)
		}
		if !source.When.IsSet() {
			at.in("when").report("Missing condition", `Say which requests the tier is for, as in when = claim("plan") == %q.`, source.Name)
		}
		switch hasNumbers := source.Limit.IsSet() || source.Refill != 0; {
		case hasNumbers && source.Exempt:
			at.in("exempt").report("Exempt tier with numbers", "An exempt tier counts nothing. Remove its numbers, or exempt.")
		case source.Refill != 0 && t.rule.Kind != algorithm.TokenBucket:
			at.in("refill").report("Refill without a bucket", "Only a token_bucket has refill. Remove it.")
		case source.Refill != 0:
			t.rule.Refill = at.in("refill").number(source.Refill, 1, maxLimit)
			slowest = min(slowest, t.rule.Refill)
		}
		p.tiers = append(p.tiers, t)
	}
	for _, t := range p.allTiers() {
		t.rule.SlowestRefill = slowest
	}
}
