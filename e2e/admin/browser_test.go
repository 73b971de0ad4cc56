package admin_test

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/e2e/internal/browser"
	"github.com/penstock-go/penstock/internal/redistest"
)

const shop = `
policy "api" {
  algorithm = "fixed_window"
  limit     = 60
  window    = "1h"
  key       = user

  tier "premium" {
    when  = claim("plan") == "premium"
    limit = 600
  }
  tier "staff" {
    when   = claim("plan") == "staff"
    exempt = true
  }
}
policy "partners" {
  algorithm = "token_bucket"
  limit     = 2
  refill    = 1
  period    = "1h"
  key       = header("X-Api-Key")
  ban       = ["2h"]
}
policy "exports" {
  algorithm = "concurrency"
  limit     = 1
  key       = user
}
route "/api" { policies = [policy.api] }
route "/report" {
  policies = [policy.api]
  cost     = 25
}
route "/partners" { policies = [policy.partners] }`

func TestThePage(t *testing.T) {
	chromium := browser.Start(t)
	for name, test := range map[string]func(*testing.T, *browser.Tab){
		"a banned login": bannedLogin, "measures": measures, "verdicts": verdicts, "outage": outage,
		"phone and keyboard": phoneAndKeyboard, "text stays text": textStaysText,
	} {
		t.Run(name, func(t *testing.T) { browser.AtEachWidth(chromium, t, test) })
	}
}

// bannedLogin has the operator ask another instance than the one that made the ban, on Redis Cluster.
func bannedLogin(t *testing.T, tab *browser.Tab) {
	cluster, cfg := redistest.StartCluster(t), must(dsl.Load("../../policies/login.hcl"))
	onCluster := func() core.Option {
		return core.WithStore(redisstore.New(cluster.Client(), "test", redisstore.WithTimeout(20*time.Second)))
	}
	serving, other := newInstance(t, cfg, onCluster()), newInstance(t, cfg, onCluster())
	serving.logIn(6, "ann@example.com", "wrong")
	serving.logIn(6, "bob@example.com", "wrong")

	p := other.open(tab)
	p.count("#measures li", 2)
	p.See("#measures", "seen elsewhere")
	p.search("Ann@Example.com")
	p.See("#verdict", "Refused until")
	p.See("#verdict", "under login_pair, because they used up the limit and were banned")
	p.See("#results article", "ann@example.com")
	p.IsWhole("found")
	p.Click("#verdict [name=let_in]")
	p.confirm()
	p.See("#outcome", "Reset.")
	p.See("#verdict", "Passing")
	p.See("#verdict", "login_address. If the caller is refused all the same")
	redistest.Eventually(t, "Ann's login", func() bool { return serving.logIn(1, "ann@example.com", "right") == 200 })

	// Bob's ban is lifted from the list, by an instance that has never seen his key.
	p.count("#measures li", 1)
	p.Click("#measures [name=lift]")
	p.confirm()
	p.See("#measures-empty", "Nothing is listed")
	redistest.Eventually(t, "Bob's login", func() bool { return serving.logIn(1, "bob@example.com", "right") == 200 })

	p.search("ann@example.com")
	p.See("#results", "login_account")
	p.Click("#results article:last-child [name=override]")
	p.confirm("#limit", "40", "#duration", "1d")
	p.See("#measures", "Override to 40")
	serving.open(tab).See("#measures", "by olga")
}

func measures(t *testing.T, tab *browser.Tab) {
	in := newInstance(t, parse(shop))
	partner := []string{"X-Api-Key", "sk_live_sesame"}
	in.send(1, "/partners", partner...)
	p := in.open(tab)

	p.search("sk_live_sesame")
	p.See("#verdict", "Passing under partners")
	p.Click("#results article:first-child [name=block]")
	p.confirm("#duration", "a while")
	p.See("#duration-hint", "Write a duration")
	p.Type("#duration", "1 day 90m")
	p.See("#duration-hint", "Until")
	p.Type("#note", "Key leaked, ticket 4711")
	p.IsWhole("dialog")
	p.confirm()
	p.See("#outcome", "Blocked.")
	in.expect(429, "/partners", partner...)
	if log := in.log.String(); !strings.Contains(log, "operator=olga from=127.0.0.1 for=25h30m0s") {
		t.Errorf("log:\n%s", log)
	}

	p.search("ann")
	p.See("#verdict", "Not seen")
	p.Click("#results article:first-child [name=override]")
	p.Await(`document.querySelector("#confirm").open && document.querySelector("#duration").value + document.querySelector("#note").value === ""`)
	p.confirm("#limit", "100", "#duration", "45 min")
	p.See("#verdict", "they have 100 of 100 left")
	if status := in.send(100, "/api", "User", "ann"); status != 200 {
		t.Errorf("the 100th request under the override: status %d", status)
	}

	p = in.open(tab)
	for _, text := range []string{"masked #", "Key leaked, ticket 4711", "by olga", "in 1 d 2 h", "Override to 100"} {
		p.See("#measures", text)
	}
	p.IsWhole("list")
	p.Click("#measures li:first-child [name=lift]")
	p.confirm()
	p.See("#measures-outcome", "Lifted. Passing")
	in.expect(200, "/partners", partner...)
	p.count("#measures li", 1)
	p.Click("#measures [name=lift]")
	p.confirm()
	p.See("#measures-outcome", "But the caller is still refused")
	if html := p.Eval("document.documentElement.outerHTML"); strings.Contains(html, "sesame") {
		t.Errorf("the API key is in:\n%s", html)
	}
}

func verdicts(t *testing.T, tab *browser.Tab) {
	clock := core.NewManualClock(time.Date(2027, 1, 1, 13, 4, 10, 0, time.UTC))
	in := newInstance(t, parse(shop), core.WithClock(clock))
	in.send(70, "/api", "User", "pam", "Plan", "premium")
	in.send(1, "/api", "User", "sam", "Plan", "staff")
	in.send(2, "/report", "User", "ann")
	lease := must(in.engine.Acquire(t.Context(), core.Caller{User: "eve"}, 1, "exports"))
	defer lease.Release()
	must(chromedp.Call(tab.Context(), emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "UTC"}))
	p := in.open(tab)
	p.See("#policies", "tier premium: 600 per 1h")
	p.See("#policies", "cost 25 on /report")

	p.search("pam")
	p.See("#verdict", "Passing")
	p.See("#results", "70 of 600 used")
	in.send(5, "/api", "User", "pam", "Plan", "premium")
	p.See("#results", "75 of 600 used")

	p.search("ann")
	p.See("#verdict", "Refused until 14:05 under api, because a request costs 25, and they have 10 of 60 left")
	p.IsWhole("refused")

	p.search("sam")
	p.See("#verdict", "Exempt under api")
	p.count("#results article:first-child button", 0)

	p.search("eve")
	p.See("#verdict", "1 of 1 permits are out")
	p.count("[name=let_in], [name=reset]", 0)
}

func outage(t *testing.T, tab *browser.Tab) {
	server := redistest.Start(t)
	onRedis := func() core.Option {
		return core.WithStore(redisstore.New(server.Client(), "test", redisstore.WithTimeout(20*time.Second)))
	}
	in, other := newInstance(t, parse(shop), onRedis()), newInstance(t, parse(shop), onRedis())
	other.send(70, "/api", "User", "pam", "Plan", "premium")
	in.send(3, "/partners", "X-Api-Key", "k1")
	p := in.open(tab)
	p.search("pam")
	p.See("#verdict", "Not known")
	p.See("#results", "premium: limit 600, would pass")
	p.IsWhole("unknown-tier")

	server.Kill()
	p.See("#alerts", "The store is failing")
	p.search("k1")
	p.See("#verdict", "Refused until")
	p.See("#search-faults", "may be missing")
	p.See("#measures", "Ban")
	p.Click("#verdict [name=let_in]")
	p.See("#confirm", "reaches only this instance")
	p.confirm()
	p.See("#outcome", "Done on this instance only")
	in.expect(200, "/partners", "X-Api-Key", "k1")
	p.IsWhole("outage")

	in.server.Close()
	p.See("#status", "Not live")
	p.See("#search-faults", "no longer up to date")
}

func phoneAndKeyboard(t *testing.T, tab *browser.Tab) {
	const name = "a_policy_whose_name_is_sixty_characters_long_and_has_no_gaps"
	in := newInstance(t, parse(strings.ReplaceAll(strings.ReplaceAll(shop, `policy "api"`, `policy "`+name+`"`), "policy.api", "policy."+name)))
	long := strings.Repeat("w", 150)
	in.send(65, "/api", "User", "ann")
	in.send(62, "/api", "User", long)
	p := in.open(tab)
	p.Await(`document.activeElement.id === "search" && document.activeElement.getBoundingClientRect().bottom < 200`)

	// Focus and a selection outlast a refresh of the card that has them.
	p.search(long)
	p.See("#verdict", "Refused")
	p.Eval(`document.querySelector("#results [name=block]").focus(); getSelection().selectAllChildren(document.querySelector("#results .part code")); ""`)
	in.send(2, "/api", "User", long)
	p.See("#results", "4 times")
	p.Await(`document.activeElement.name === "block" && getSelection().toString().length === 150`)
	p.Do(chromedp.KeyEvent("\r"))
	p.Await(`document.activeElement.id === "duration"`)
	p.IsWhole("long-dialog")
	p.Do(chromedp.KeyEvent("1h\r"))
	p.See("#measures", "Block")
	p.IsWhole("long")

	// A list keeps its order, and says so, while the keyboard is in it.
	p.Eval(`getSelection().removeAllRanges(); document.querySelector("#refused-policy").focus(); ""`)
	p.Do(chromedp.KeyEvent("\t"))
	p.See("#refused-paused", "Paused")
	in.send(20, "/api", "User", long)
	p.See("#refused li:last-child", "24 ×")
	p.Await(`document.activeElement.closest("li") === document.querySelector("#refused li")`)
	p.Eval(`document.querySelector("#search").focus(); ""`)
	p.See("#refused li:first-child", "24 ×")
	p.Await(`document.querySelector("#refused-paused").innerText === ""`)
}

func textStaysText(t *testing.T, tab *browser.Tab) {
	const markup = `<img src=x onerror="document.title='run'">`
	in := newInstance(t, parse(shop))
	in.send(61, "/api", "User", markup+"\u202e")
	p := in.open(tab)
	p.See("#refused", markup+`\u{202e}`)
	p.Await(`document.querySelectorAll("#policies polyline").length === 2`)
	p.Click("#refused [name=inspect]")
	p.See("#results", "Refused until")

	// The browser tells of a dialog's closing later, here when the next one is open.
	p.Click("#results [name=block]")
	p.Eval(`document.querySelector("#confirm-no").click(); document.querySelector("#results [name=block]").click();
		document.querySelector("#confirm").addEventListener("close", () => { window.toldOfClosing = true; }); ""`)
	p.Await("window.toldOfClosing")
	p.confirm("#duration", "5m", "#note", "<b>bold</b>")
	p.See("#measures", "<b>bold</b>")
	if blocks := strings.Count(in.log.String(), "action=block"); blocks != 1 || p.Eval("document.title + document.images.length") != "Penstock0" {
		t.Errorf("%d blocks, in:\n%s", blocks, p.Eval("document.documentElement.outerHTML"))
	}

	if in.engine.Reload(core.Config{}) == nil {
		t.Fatal("a config without policies was taken")
	}
	p.See("#alerts", "The last reload failed")
	if text := p.console.String(); text != "" {
		t.Errorf("the console has:\n%s", text)
	}
}
