package nethttp

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
)

var quota = []core.HeaderLine{
	{Name: "X-Ratelimit-Limit", Value: []byte("1000")},
	{Name: "X-Ratelimit-Remaining", Value: []byte("999")},
	{Name: "X-Ratelimit-Reset", Value: []byte("1798761660")},
}

func TestAddingToOneHeaderLeavesTheNext(t *testing.T) {
	w := httptest.NewRecorder()
	new(Replier).SetHeaders(w, quota)
	w.Header().Add("X-Ratelimit-Limit", "5")
	if got := w.Header().Get("X-Ratelimit-Remaining"); got != "999" {
		t.Errorf("got %q, want 999", got)
	}
}

func TestLaterResponsesLeaveEarlierOnesAlone(t *testing.T) {
	var replier Replier
	responses := make([]*httptest.ResponseRecorder, 600)
	value := func(i int) string { return strings.Repeat(string(rune('a'+i%26)), i) }
	for i := range responses {
		responses[i] = httptest.NewRecorder()
		replier.SetHeaders(responses[i], []core.HeaderLine{{Name: "A", Value: []byte(value(i))}, {Name: "A", Value: []byte("more"), More: true}})
	}
	for i, w := range responses {
		if got := w.Header()["A"]; !slices.Equal(got, []string{value(i), "more"}) {
			t.Fatalf("response %d has %q", i, got)
		}
	}
}

func BenchmarkSetHeaders(b *testing.B) {
	for name, set := range map[string]func(http.ResponseWriter, []core.HeaderLine){
		"block": new(Replier).SetHeaders,
		"plain": func(w http.ResponseWriter, lines []core.HeaderLine) {
			header := w.Header()
			for _, line := range lines {
				header[line.Name] = []string{string(line.Value)}
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			w := httptest.NewRecorder()
			for b.Loop() {
				clear(w.Header())
				set(w, quota)
			}
		})
	}
}
