package nethttp

import (
	"net/http"
	"net/http/httptest"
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
	SetHeaders(w, quota)
	w.Header().Add("X-Ratelimit-Limit", "5")
	if got := w.Header().Get("X-Ratelimit-Remaining"); got != "999" {
		t.Errorf("got %q, want 999", got)
	}
}

func BenchmarkSetHeaders(b *testing.B) {
	for name, set := range map[string]func(http.ResponseWriter, []core.HeaderLine){
		"block": SetHeaders,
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
