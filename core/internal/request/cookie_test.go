package request

import (
	"net/http"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// FuzzCookie holds cookieValue to net/http.
func FuzzCookie(f *testing.F) {
	for _, seed := range []string{"a=1; s=2; s=3", `s="a b"`, `s=a"b; s=c`, " s = %61 ;", "s", "ss=1;S=2", `s="`, "s=é"} {
		f.Add(seed, "s=last")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		lines, want := []string{first, second}, ""
		if cookie, err := (&http.Request{Header: http.Header{"Cookie": lines}}).Cookie("s"); err == nil {
			want = strings.TrimSpace(routes.Unescape(cookie.Value))
		}
		if got := cookieValue(lines, "s"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
