package core_test

import (
	"net/http"
	"testing"

	"github.com/penstock-go/penstock/core"
)

func TestResponsesShareNoHeaderValues(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Name: "p", Algorithm: perMinute(1)}))
	r.expect(request{}, 200)
	refusal := r.expect(request{}, 429)
	kept := make([]http.Header, 50)
	for i := range kept {
		kept[i] = make(http.Header)
		refusal.SetHeaders(kept[i])
		for name := range kept[i] {
			equal(t, name, kept[i].Get(name), refusal.header(name))
		}
		for name, lines := range kept[i] { // as code further out may
			lines[0] = name
			kept[i].Add(name, "more")
		}
	}
	for _, header := range kept {
		equal(t, "fields", len(header), 6)
		for name := range header {
			equal(t, name, header.Get(name), name)
		}
	}
	equal(t, "Cache-Control", refusal.header("Cache-Control"), "no-store")
}
