package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "write the pages that the tests reach to this folder, as PNG files")

// Tab drives a page, and fails the test when a step does.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open returns the browser's first tab.
func Open(browser context.Context, t *testing.T) *Tab { return &Tab{t, browser} }

// AtEachWidth runs a test in a new tab of the browser, as on a desktop and as on the narrowest phone.
func AtEachWidth(browser context.Context, t *testing.T, test func(*testing.T, *Tab)) {
	t.Helper()
	if err := chromedp.Do(browser); err != nil { // starts it, so that the tabs share it
		t.Fatal(err)
	}
	for name, width := range map[string]int64{"desktop": 1280, "phone": 320} {
		t.Run(name, func(t *testing.T) {
			ctx, closeTab := chromedp.NewContext(browser)
			t.Cleanup(closeTab)
			tab := &Tab{t, ctx}
			tab.Do(chromedp.EmulateViewport(width, 800))
			test(t, tab)
		})
	}
}

// Context is the tab's chromedp context.
func (b *Tab) Context() context.Context { return b.ctx }

// Do runs some steps.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// Eval returns the value of a script, which must be a string.
func (b *Tab) Eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return text
}

// Await waits until a script's value is true.
func (b *Tab) Await(condition string) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(20*time.Millisecond))); err != nil {
		b.t.Fatalf("%s: %v. The page says:\n%s", condition, err, b.Eval("document.body.innerText"))
	}
}

// See waits until the first element that a selector finds shows a text.
func (b *Tab) See(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// Click waits for an element, and clicks it.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	b.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Type replaces what a field holds, key by key.
func (b *Tab) Type(selector, text string) {
	b.t.Helper()
	b.Eval(fmt.Sprintf(`document.querySelector(%q).value = ""`, selector))
	b.Do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// cutOff lists the elements that reach past the window's sides, or whose content has to be scrolled or is clipped.
const cutOff = `[...document.querySelectorAll("body *")].filter(e => {
	const box = e.getBoundingClientRect();
	const clipped = e instanceof HTMLElement && !e.matches("input, select") && getComputedStyle(e).overflowX !== "visible" && e.scrollWidth > e.clientWidth;
	return box.width > 0 && (box.left < 0 || box.right > document.documentElement.clientWidth + 0.5 || clipped);
}).map(e => e.outerHTML.slice(0, 100)).concat(document.documentElement.scrollWidth > innerWidth ? "the page scrolls sideways" : []).join("\n")`

// IsWhole checks that nothing on the page is cut off. With -screenshots it also saves a picture under the name.
func (b *Tab) IsWhole(name string) {
	b.t.Helper()
	if found := b.Eval(cutOff); found != "" {
		b.t.Errorf("%s is cut off:\n%s", name, found)
	}
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, strings.ReplaceAll(b.t.Name(), "/", "-")+"-"+name+".png"), picture, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
