package httplimit

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	"github.com/penstock-go/penstock/core"
)

// trickle gives a body a byte at a time, and calls midway once it has given 1,000.
type trickle struct {
	source io.Reader
	given  int
	midway func()
}

func (t *trickle) Read(p []byte) (int, error) {
	t.given++
	if t.given == 1000 {
		t.midway()
	}
	return t.source.Read(p[:1])
}

func TestBodySentAByteAtATime(t *testing.T) {
	const maxBody = 1 << 20
	engine := adaptertest.Engine(t, 9, func(c *core.Config, p *core.Policy) {
		adaptertest.ByEmail(c, p)
		c.MaxBody = maxBody
		c.Policies = append(c.Policies, core.Policy{Name: "slot", Algorithm: core.Concurrency{Limit: 1}, Key: core.Everyone()})
		c.Global = append(c.Global, "slot")
	})
	h := Middleware(engine)(silent)
	for padding, want := range map[int]int{maxBody - 100: http.StatusOK, 8 * maxBody: http.StatusRequestEntityTooLarge} {
		body := &trickle{
			source: strings.NewReader(`{"email": "ann", "padding": "` + strings.Repeat("x", padding) + `"}`),
			midway: func() { adaptertest.Expect(t, h, "/", `{"email": "bob"}`, http.StatusOK) }, // the slow one holds no permit
		}
		r, w := httptest.NewRequest(http.MethodPost, "/", body), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/json")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		h.ServeHTTP(w, r)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; w.Code != want || body.given > maxBody+1 || allocated > 8*maxBody {
			t.Errorf("padding %d: status %d after %d reads and %d bytes allocated, want %d", padding, w.Code, body.given, allocated, want)
		}
	}
}
