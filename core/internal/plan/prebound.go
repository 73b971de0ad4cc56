package plan

import "github.com/penstock-go/penstock/core/internal/routes"

// Most requests are bound like many others, so that is done once, at load. It cannot be
// where a policy's condition has a say in it. Then the prebound entry is nil.

// longestPrebound keeps long lists of bindings from multiplying the size of a plan.
const longestPrebound = 16

// Prebound returns what applies to a request whose path has a shortcut in the route table,
// or nil. Its arguments are those of routes.Matcher.Match.
func (p *Plan) Prebound(method, raw, routed string) *Bound {
	return p.byShortcut[p.Table.Shortcut(method, raw, routed)]
}

// PreboundFor returns what applies to a request with an answer from the route table, or nil.
// It knows those that match no route, or just one.
func (p *Plan) PreboundFor(answer *routes.Answer) *Bound {
	switch matches := answer.Matches; {
	case answer.OtherMethods:
	case len(matches) == 0:
		return p.Unrouted
	case len(matches) == 1 && matches[0].Strict:
		return p.Routes[matches[0].Route].alone
	}
	return nil
}

func (p *Plan) prebindAll() {
	p.Unrouted = p.prebind(&routes.Answer{})
	p.Exempted = &Bound{Exempt: true}
	p.Exempted.complete(p)
	for _, policy := range p.Policies {
		policy.Required = &Bound{Bindings: newBindings([]*Policy{policy}, nil)}
		policy.Required.complete(p)
	}
	for i := range p.Routes {
		match := routes.Match{Pattern: p.Routes[i].Pattern, Route: i, Strict: true}
		p.Routes[i].alone = p.prebind(&routes.Answer{Matches: []routes.Match{match}})
	}
	p.byShortcut = make([]*Bound, len(p.Table.Answers))
	for i := 1; i < len(p.Table.Answers); i++ { // 0 stands for a path that has no shortcut
		answer := &p.Table.Answers[i]
		p.byShortcut[i] = p.PreboundFor(answer)
		if p.byShortcut[i] == nil && len(answer.Matches) <= longestPrebound {
			p.byShortcut[i] = p.prebind(answer)
		}
	}
}

func (p *Plan) prebind(answer *routes.Answer) *Bound {
	var request anyRequest
	bound := *new(Binder).Bind(p, answer, &request)
	if request.asked || (len(answer.Matches) > 0 && len(bound.Bindings) > longestPrebound) {
		return nil
	}
	return &bound
}

// anyRequest stands in for a request at load, and notes whether a real one was needed.
type anyRequest struct{ asked bool }

func (r *anyRequest) When(*Binding) bool {
	r.asked = true
	return false
}
