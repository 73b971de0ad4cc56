// Package cors_test calls a limited API from a page on another origin, in Chromium.
package cors_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/e2e/internal/browser"
)

const plans = `
global = [policy.api]

policy "api" {
  algorithm = "fixed_window"
  limit     = 2
  window    = "1m"

  tier "premium" {
    when  = user != ""
    limit = 20
  }
}`

// page has a function that makes a call, and says what the page can see of the answer.
const page = `<!doctype html><script>
async function call(url, options) {
	try {
		const response = await fetch(url, options);
		const header = name => response.headers.get(name) ?? "-";
		const problem = response.ok ? "" : " " + (await response.json()).error;
		return response.status + " left=" + header("X-RateLimit-Remaining") + " retry=" + header("Retry-After") + problem;
	} catch {
		return "blocked";
	}
}
</script>`

const (
	admitted   = "200 left=- retry=-"
	readable   = "429 left=0 retry=60 rate_limit_exceeded"
	unreadable = "blocked"

	asAnn      = `{headers: {Authorization: "ann"}}`
	anonymous  = `{}`
	withCookie = `{credentials: "include"}`
)

// api is a service whose CORS middleware stands behind the limiter, so that it never sees a refusal.
type api struct {
	url        string
	preflights atomic.Int64
}

func startAPI(t *testing.T, settings string) *api {
	t.Helper()
	config, err := dsl.Parse([]byte(settings+plans), "limits.hcl")
	if err != nil {
		t.Fatal(err)
	}
	engine, err := core.New(config, core.WithClock(core.NewManualClock(time.Now())))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })

	a := new(api)
	identify := func(r *http.Request) core.Identity { return core.Identity{User: r.Header.Get("Authorization")} }
	server := httptest.NewServer(httplimit.Middleware(engine, httplimit.WithIdentity(identify))(a))
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	w.Header().Set("Access-Control-Allow-Credentials", "true")
	if r.Method == http.MethodOptions {
		a.preflights.Add(1)
		w.Header().Set("Access-Control-Allow-Headers", "Authorization")
		w.WriteHeader(http.StatusNoContent)
		return
	}
	_, _ = io.WriteString(w, "{}")
}

// visitor is a tab that shows the page.
type visitor struct {
	*browser.Tab
	t *testing.T
	// calls gives each call a URL of its own, so that no preflight comes from the cache.
	calls int
}

// expect makes some calls at once, which must all end alike.
func (v *visitor) expect(a *api, count int, options, want string) {
	v.t.Helper()
	v.Eval(fmt.Sprintf(`window.seen = null;
		Promise.all(Array.from({length: %d}, (_, i) => call(%q + (%d + i), %s))).then(all => window.seen = [...new Set(all)].join(", "));
		""`, count, a.url+"/items/", v.calls, options))
	v.calls += count
	v.Await("window.seen !== null")
	if got := v.Eval("window.seen"); got != want {
		v.t.Errorf("%d calls with %s: the page saw %q, want %q", count, options, got, want)
	}
}

func TestAPageOnAnotherOrigin(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }))
	defer site.Close()
	tab := browser.Open(browser.Start(t), t)
	tab.Do(chromedp.Navigate(site.URL))
	v := &visitor{Tab: tab, t: t}

	// A premium user gets all her calls, however small or spent the anonymous budget is.
	a := startAPI(t, "")
	v.expect(a, 2, anonymous, admitted)
	v.expect(a, 1, anonymous, readable)
	v.expect(a, 20, asAnn, admitted)
	v.expect(a, 1, asAnn, readable)
	if got := a.preflights.Load(); got != 21 {
		t.Errorf("the service answered %d preflights, want one for each of her 21 calls", got)
	}
	v.expect(a, 1, withCookie, unreadable)

	for _, c := range []struct{ origins, withCookie, without string }{
		{`["` + site.URL + `"]`, readable, readable},
		{`["https://elsewhere.test"]`, unreadable, unreadable},
		{`[]`, unreadable, unreadable},
	} {
		a := startAPI(t, "cors_origins = "+c.origins)
		v.expect(a, 2, withCookie, admitted)
		v.expect(a, 1, withCookie, c.withCookie)
		v.expect(a, 1, anonymous, c.without)
	}
}
