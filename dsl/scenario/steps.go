package scenario

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const maxRepeat = 1_000_000

// step is one block of a scenario.
type step struct {
	at     hcl.Range
	act    func(*world)
	checks []check
	// expectsFailures says that a check would notice a request that was neither allowed nor refused.
	expectsFailures bool
}

// handler is what the program behind the middleware does with a request.
type handler struct {
	status  int // 0 if not given
	reports []handlerReport
	// ignoresMethod says that a CORS preflight is served like any request, and not answered as one.
	ignoresMethod bool
}

// handlerReport is a call on the Admission: Reset, or else Settle.
type handlerReport struct {
	at     hcl.Range
	policy string
	reset  bool
	cost   int64
}

func (l *loader) step(block *hclsyntax.Block) step {
	s := step{at: block.DefRange()}
	known := fields{"expect": func(e hcl.Expression) { l.expect(e, &s) }}
	switch block.Type {
	case "request":
		s.act = l.request(block, known)
	case "advance":
		s.act = l.advance(block, known)
	case "finish", "cancel":
		s.act = l.end(block, known)
	case "override", "clear_override":
		s.act = l.override(block, known)
	default:
		config := l.readPolicies(block.Labels[0], block.LabelRanges[0])
		l.body(block.Body, "reload", known)
		s.act = func(w *world) { w.reload(config) }
	}
	return s
}

func (l *loader) handlerFields(h *handler) fields {
	return fields{
		"handler": func(e hcl.Expression) { h.status = l.status(e) },
		"settle": func(e hcl.Expression) {
			l.byPolicy(e, func(policy string, cost hcl.Expression) {
				h.reports = append(h.reports, handlerReport{at: cost.Range(), policy: policy, cost: l.number(cost, 0, math.MaxInt64)})
			})
		},
		"reset": func(e hcl.Expression) {
			for _, policy := range l.policyList(e) {
				h.reports = append(h.reports, handlerReport{at: e.Range(), policy: policy, reset: true})
			}
		},
	}
}

func (l *loader) request(block *hclsyntax.Block, known fields) func(*world) {
	b := &batch{repeat: 1, message: message{block: block}}
	maps.Copy(known, l.handlerFields(&b.handler))
	maps.Copy(known, fields{
		"repeat":         func(e hcl.Expression) { b.repeat = l.number(e, 1, maxRepeat) },
		"ignores_method": func(e hcl.Expression) { b.handler.ignoresMethod = l.truth(e) },
		"every":          func(e hcl.Expression) { b.every = l.duration(e) },
		"require":        func(e hcl.Expression) { b.require = l.policyList(e) },
		"from":           func(e hcl.Expression) { b.caller = l.caller(e) },
		"hold": func(e hcl.Expression) {
			b.hold = l.text(e)
			if b.hold == "" || b.hold == "true" {
				l.fail(e.Range(), "Invalid hold", `Give it a name for finish or cancel to use, as in hold = "exports".`)
			}
			l.holds = append(l.holds, b.hold)
		},
	})
	for name := range l.messageFields(nil) {
		known[name] = func(hcl.Expression) {} // read for each repeat, by build
	}
	l.body(block.Body, "A request", known)
	l.atMostOne(block, "json", "form", "body")
	if every := block.Body.Attributes["every"]; every != nil && block.Body.Attributes["repeat"] == nil {
		l.fail(every.NameRange, "Every without repeat", "every is the time between repeats. Add repeat, or move the clock with advance.")
	}
	b.build(l.decoder, 1)
	return func(w *world) { w.send(b) }
}

func (l *loader) caller(e hcl.Expression) *hclsyntax.Body {
	return l.callers[l.reference(e, "caller", slices.Sorted(maps.Keys(l.callers)))]
}

func (l *loader) atMostOne(block *hclsyntax.Block, names ...string) {
	first := ""
	for _, name := range names {
		if attribute := block.Body.Attributes[name]; attribute != nil && first != "" {
			l.fail(attribute.NameRange, "Conflicting attributes", "Write either %s or %s.", first, name)
		} else if attribute != nil {
			first = name
		}
	}
}

func (l *loader) advance(block *hclsyntax.Block, known fields) func(*world) {
	var act func(*world)
	known["by"] = func(e hcl.Expression) {
		by := l.duration(e)
		act = func(w *world) { w.advance(by) }
	}
	known["to"] = func(e hcl.Expression) {
		to := l.instant(e)
		act = func(w *world) {
			if now := w.clock.Now(); to.Before(now) {
				w.fail(e.Range(), "Time runs backwards", "The clock stands at %s already. Give a later time, or an earlier start.", now.Format(time.RFC3339))
			} else {
				w.advance(to.Sub(now))
			}
		}
	}
	l.body(block.Body, "advance", known)
	l.atMostOne(block, "by", "to")
	if act == nil {
		l.fail(block.DefRange(), "Missing attribute", `Say how far, as in by = "15m" or to = "2027-02-01T00:00:00Z".`)
	}
	return act
}

// end reads a finish or a cancel block.
func (l *loader) end(block *hclsyntax.Block, known fields) func(*world) {
	hold := block.Labels[0]
	if len(l.holds) == 0 {
		l.fail(block.LabelRanges[0], "Unknown hold", "No request before this stays open. Give one hold = %q.", hold)
	}
	l.oneOf(hold, block.LabelRanges[0], "hold", l.holds)
	var count int // 0 for all
	known["count"] = func(e hcl.Expression) { count = int(l.number(e, 1, maxRepeat)) }
	if block.Type == "cancel" {
		l.body(block.Body, "cancel", known)
		return func(w *world) { w.cancel(hold, count) }
	}
	var h handler
	maps.Copy(known, l.handlerFields(&h))
	l.body(block.Body, "finish", known)
	return func(w *world) { w.finish(hold, count, h) }
}
