package request

import (
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/methodoverride"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// A request can ask to be taken for another method, as with _method=DELETE. Whether the
// application will do so is not known. So the request is bound once for each method that
// it names and once for its own, and gets the limits of all. That never frees it from any.

// bindOverrides adds the bindings for the methods that the headers and the query name,
// and notes whether the body has to be searched too.
func (r *Reader) bindOverrides() {
	r.formMayOverride = r.sendsForm()
	r.bindAs(methodsInHead(r.Source))
}

// MayNameMethod is false for a request that certainly asks for no other method.
func MayNameMethod(r Source) bool { return r.Method() == http.MethodPost || len(methodsInHead(r)) > 0 }

func methodsInHead(r Source) (methods methodoverride.Methods) {
	for _, name := range methodoverride.Headers {
		for _, line := range r.Header(name) {
			methods.Add(line)
		}
	}
	methods.AddFromPairs(r.Query())
	return methods
}

// sendsForm reports whether the body is a form that is worth the search.
func (r *Reader) sendsForm() bool {
	if r.method != http.MethodPost {
		return false
	}
	contentTypes := r.Header("Content-Type")
	if len(contentTypes) == 0 {
		return r.declaresBody() // Rack takes that for a form
	}
	return slices.ContainsFunc(contentTypes, func(contentType string) bool {
		form := methodoverride.FormOf(contentType)
		if form == methodoverride.Multipart {
			// An upload is held in memory for the search, so that takes a limit which names a method.
			return r.plan.ReadsMethod || r.Matches().OtherMethods
		}
		return form == methodoverride.URLEncoded
	})
}

// methodsInForm never turns a request away, since no policy has asked for its body.
func (r *Reader) methodsInForm() (methods methodoverride.Methods) {
	encoding := r.header("Content-Encoding")
	if len(r.Header("Content-Type")) > 1 || (encoding != "" && !strings.EqualFold(encoding, "identity")) {
		methods.AddUnknown()
		return methods
	}
	r.readBody()
	if r.body.readErr != nil {
		methods.AddUnknown()
		return methods
	}
	methods.AddFromBody(r.header("Content-Type"), r.body.content)
	return methods
}

// bindAs adds the bindings that the request would have under each of the methods.
func (r *Reader) bindAs(methods methodoverride.Methods) {
	if len(methods) == 0 {
		return
	}
	all := &plan.Bound{Bindings: slices.Clone(r.bound.Bindings), Exempt: r.bound.Exempt, MayHold: true}
	for _, method := range methods {
		r.actAs(method)
		r.Match(nil)
		for _, b := range r.bound.Bindings {
			if r.plan.ReadsMethod || !slices.Contains(all.Bindings, b) {
				all.Bindings = append(all.Bindings, b.Under(method))
			}
		}
	}
	r.actAs("")
	r.bound = all
}

// actAs has routes and expressions see another method, or the request's own for "".
func (r *Reader) actAs(method string) {
	if method != r.override {
		r.override, r.hasMatches = method, false
	}
}

func (r *Reader) actingMethod() string {
	if r.override != "" {
		return r.override
	}
	return r.method
}

// tighten gives a charge the tier of a method that the request names, if that has a lower limit.
func (r *Reader) tighten(c *decide.Charge, tier *plan.Tier) {
	if limit := tier.Limit.AsLimit(r); limit < c.Limit && !c.Preflight {
		c.Tier, c.Limit = tier.For(r), limit
	}
}
