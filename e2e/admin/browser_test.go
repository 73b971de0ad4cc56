package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/e2e/internal/browser"
)

// tab drives a page, and fails the test when a step does.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) eval(script string) string {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](script)))
}

func (b *tab) await(condition string) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(20*time.Millisecond))); err != nil {
		b.t.Fatalf("%s: %v. The page says:\n%s", condition, err, b.eval("document.body.innerText"))
	}
}

func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) act(action, outcome string) {
	b.t.Helper()
	b.click("#results [name=" + action + "]")
	b.click("#confirm-yes")
	b.see("#results .notice", outcome)
}

func TestInABrowser(t *testing.T) {
	const markup = `<img src=x onerror="document.title='run'">`
	api, search := policy("api", 2, core.Header("X-Api-Key")), policy("search", 1, core.User())
	api.Ban = []time.Duration{2 * time.Hour}
	r := newRig(t, routed(api, search))
	partner := []string{"X-Api-Key", "sk_live_sesame"}
	r.send(9, "/api", partner...)
	r.send(3, "/search", "User", markup+"\u202e")
	r.send(2, "/search", "User", "ann")

	mux := http.NewServeMux()
	mux.Handle("/ops/limits", r.page)
	mux.Handle("/ops/limits/", r.page)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	address := must(url.Parse(server.URL + "/ops/limits"))
	address.User = url.UserPassword("olga", token) // sent only once the page has asked for it

	b := &tab{t, browser.Start(t)}
	var complaints syncBuffer
	console := chromedp.Console(b.ctx)
	go func() {
		for message, err := range console {
			if err != nil {
				return
			}
			fmt.Fprintln(&complaints, message.Text)
		}
	}()
	b.do(chromedp.Navigate(address.String()))
	b.see("#refused", markup+`\u{202e}`)
	b.await(`document.querySelectorAll("#policies polyline").length === 4`)

	// A masked row.
	b.click("#refused tr:first-child button")
	b.see("#results", "Banned until")
	b.act("unban", "Unbanned.")
	b.see("#results", "nothing left")
	b.act("reset", "Reset.")
	r.expect(200, "/api", partner...)
	if html := b.eval("document.documentElement.outerHTML"); strings.Contains(html, "sesame") || b.eval("document.title + document.images.length") != "Penstock0" {
		t.Errorf("a secret or a caller's markup is in:\n%s", html)
	}

	// Typed values, under all policies.
	b.do(chromedp.SendKeys(chromedp.CSS("#inputs [name=user]"), " bob "), chromedp.SendKeys(chromedp.CSS("#inputs [name=ip]"), "192.0.2.9"))
	b.click("#lookup button")
	b.see("#results", "bob")
	b.click("#results article:nth-child(2) [name=block]")
	b.click("#confirm-no")
	b.click("#results article:nth-child(2) [name=block]")
	// The browser tells of a dialog's closing later, here when the next one is open.
	b.eval(`document.querySelector("#confirm-no").click(); document.querySelector("#results article:nth-child(2) [name=block]").click();
		document.querySelector("#confirm").addEventListener("close", () => { window.toldOfClosing = true; }); ""`)
	b.await("window.toldOfClosing")
	b.see("#confirm", "bob")
	b.do(chromedp.SetValue(chromedp.CSS("#block-seconds"), "900"))
	b.click("#confirm-yes")
	b.see("#results .notice", "Blocked.")
	r.expect(429, "/search", "User", "bob")
	if log := r.log.String(); strings.Count(log, "action=block") != 1 || !strings.Contains(log, "operator=olga from=127.0.0.1 for=15m0s") {
		t.Errorf("log:\n%s", log)
	}

	// Reloads reach the page, and what was typed stays.
	r.reload(routed(api, search, policy("fresh", 1, core.Cookie("session"))))
	b.see("#policies", "fresh")
	b.see("#inputs", `cookie("session")`)
	if typed := b.eval(`document.querySelector("#inputs [name=user]").value`); typed != " bob " {
		t.Errorf("the field has %q", typed)
	}
	if r.engine.Reload(routed(policy("api", -1, core.IP()))) == nil {
		t.Fatal("a negative limit was taken")
	}
	b.see("#alerts", "The last reload failed")
	if text := complaints.String(); text != "" {
		t.Errorf("the console has:\n%s", text)
	}

	server.Close()
	b.see("#status", "Not live")
}
