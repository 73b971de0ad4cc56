package replay_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/penstock-go/penstock/e2e/internal/browser"
)

const rollout = `
policy "api" {
  algorithm = "sliding_window"
  limit     = 200
  window    = "1m"
}
policy "api_next" {
  algorithm = "sliding_window"
  limit     = 100
  window    = "1m"
  mode      = "shadow"
}
route "/api/*" { policies = [policy.api, policy.api_next] }`

const awkward = `
policy "a_policy_whose_name_is_sixty_characters_long_and_has_no_gaps" {
  algorithm = "fixed_window"
  limit     = 2
  window    = "1m"
  mode      = "shadow"
  queue { limit = 2 }
}
global = [policy.a_policy_whose_name_is_sixty_characters_long_and_has_no_gaps]
route "/elsewhere" { exempt = true }`

// aDay is a gin log of a day's visits, most of them short, with more of them at noon.
func aDay() string {
	var log strings.Builder
	random, midnight := rand.New(rand.NewPCG(1, 1)), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for visit := range 3000 {
		start := midnight.Add(time.Duration((random.Float64() + random.Float64()) * float64(12*time.Hour)))
		for range min(int(math.Exp(1.8+1.3*random.NormFloat64()))+1, 600) {
			at := start.Add(time.Duration(random.IntN(50)) * time.Second)
			fmt.Fprintf(&log, "[GIN] %s | 200 | 2ms | 198.18.%d.%d | GET \"/api/items\"\n", at.Format("2006/01/02 - 15:04:05"), visit/256, visit%256)
		}
	}
	return log.String()
}

// longNames has three users behind a proxy, whose names differ only at the end.
func longNames() string {
	var log strings.Builder
	for i, requests := range []int{3, 6, 7} {
		line := fmt.Sprintf("10.0.0.1 - %s%d [01/Jan/2027:10:00:00 +0000] \"GET / HTTP/1.1\" 200 5\n", strings.Repeat("é", 300), i)
		log.WriteString(strings.Repeat(line, requests))
	}
	return log.String()
}

// replay runs the command, and returns the address of its page.
func replay(t *testing.T, policies, log string, flags ...string) string {
	t.Helper()
	folder := t.TempDir()
	policyFile, page := filepath.Join(folder, "api.hcl"), filepath.Join(folder, "report.html")
	if err := os.WriteFile(policyFile, []byte(policies), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"run", "./cmd/penstock", "replay", policyFile, "--html", page, "--reorder", "24h"}, flags...)...)
	cmd.Dir, cmd.Stdin = "../..", strings.NewReader(log)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return "file://" + page
}

// illegible lists the charts' labels that are too small or cover another.
const illegible = `[...document.querySelectorAll("svg")].flatMap(svg => {
	const labels = [...svg.querySelectorAll("text")].map(e => [e.textContent, e.getBoundingClientRect()]).filter(([, box]) => box.width > 0);
	const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
	return labels.filter(([, box]) => box.height < 11 || labels.some(([, other]) => overlap(box, other))).map(([text]) => text);
}).join(", ")`

func isLegible(t *testing.T, tab *browser.Tab, name string) {
	t.Helper()
	tab.IsWhole(name)
	if labels := tab.Eval(illegible); labels != "" {
		t.Errorf("%s: these labels cannot be read: %s", name, labels)
	}
}

func emulate(t *testing.T, tab *browser.Tab, media emulation.SetEmulatedMediaParams) {
	t.Helper()
	if _, err := chromedp.Call(tab.Context(), emulation.SetEmulatedMedia, media); err != nil {
		t.Fatal(err)
	}
}

func TestRollout(t *testing.T) {
	page := replay(t, rollout, aDay())
	browser.AtEachWidth(browser.Start(t), t, func(t *testing.T, tab *browser.Tab) {
		tab.Do(chromedp.Navigate(page))
		tab.See(".change", "If api_next is enforced in place of api")
		tab.See(".change", "callers newly refused")
		tab.See(".change table", "198.18.")
		for _, text := range []string{"the limit is 200 a minute", "Refusals in each 10 minutes", "Time of arrival (UTC)", "Limit needed, a minute", "Rows overlap"} {
			tab.See("main", text)
		}
		isLegible(t, tab, "screen")

		dark := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
		emulate(t, tab, emulation.SetEmulatedMediaParams{Features: dark})
		tab.Await(`getComputedStyle(document.body).backgroundColor === "rgb(20, 23, 28)"`)

		const a4WithinMargins = 718
		emulate(t, tab, emulation.SetEmulatedMediaParams{Media: "print", Features: dark})
		tab.Do(chromedp.EmulateViewport(a4WithinMargins, 1000))
		tab.Await(`getComputedStyle(document.body).color === "rgb(27, 32, 41)"`)
		isLegible(t, tab, "print")
	})
}

func TestAwkwardLogAndPolicy(t *testing.T) {
	page := replay(t, awkward, longNames(), "--enforce")
	browser.AtEachWidth(browser.Start(t), t, func(t *testing.T, tab *browser.Tab) {
		tab.Do(chromedp.Navigate(page))
		tab.See("header", "Made with --enforce")
		tab.See("#warnings", "No request matched a route")
		tab.See("#warnings", "Most callers are private addresses")
		tab.See("main", "Delayed, but never refused")
		tab.Await(`new Set([...document.querySelectorAll(".change .name")].map(e => e.innerText)).size === 2`)
		tab.Await(`!document.body.innerText.includes("\\x") && !document.head.innerHTML.includes("light-dark(")`)
		isLegible(t, tab, "screen")
	})
}
