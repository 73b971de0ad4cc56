package nethttp

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Passage is a context that tells later gates and the handler of the gates
// that a request has passed. Plain net/http has no other place for that.
type Passage struct {
	context.Context
	Trail driver.Trail
	Lent  *gate.Identifier[*http.Request]
	// Request is the one to hand on. It has the Passage for its context.
	Request http.Request
	uri     string
}

type passageKey struct{}

// anyPassage spares the programs that never make a Passage the search for one.
var anyPassage atomic.Bool

// NewPassage returns a Passage on top of r's context, for a request that x has admitted.
func NewPassage(r *http.Request, x *driver.Exchange, lent *gate.Identifier[*http.Request]) *Passage {
	if !anyPassage.Load() {
		anyPassage.Store(true)
	}
	p := &Passage{Context: r.Context(), Lent: lent, uri: r.RequestURI}
	x.SaveTrail(&p.Trail)
	p.Request = *r.WithContext(p)
	return p
}

// Value is that of context.Context.
func (p *Passage) Value(key any) any {
	if key == (passageKey{}) {
		return p
	}
	return p.Context.Value(key)
}

// PassageOf returns the latest Passage of a request, or nil.
func PassageOf(r *http.Request) *Passage {
	if !anyPassage.Load() {
		return nil
	}
	p, _ := r.Context().Value(passageKey{}).(*Passage)
	if p != nil && r.RequestURI == "" && p.uri != "" {
		return nil // a handler has made a new request with its own one's context, as for a batch
	}
	return p
}

// AdmissionOf returns the admission in a request's context, or nil.
func AdmissionOf(r *http.Request) *core.Admission {
	if p := PassageOf(r); p != nil {
		return p.Trail.Admission()
	}
	return nil
}
