package core_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core/driver"
	"github.com/penstock-go/penstock/dsl"
)

const directPolicies = `
trusted_proxies = ["10.0.0.1"]

policy "plain" {
  algorithm = "fixed_window"
  limit     = 3
  window    = "1m"
}
policy "loose" {
  algorithm = "fixed_window"
  limit     = 20
  window    = "1m"
}
policy "early" {
  algorithm   = "token_bucket"
  limit       = 4
  refill      = 1
  period      = "10s"
  key         = ip
  before_auth = true
}
policy "keyed" {
  algorithm = "sliding_window"
  limit     = 3
  window    = "1m"
  key       = [query("key"), param("id")]
}
policy "banning" {
  algorithm = "fixed_window"
  limit     = 2
  window    = "1m"
  ban       = "2m"
}
policy "failures" {
  algorithm    = "fixed_window"
  limit        = 2
  window       = "1m"
  count_status = [401]
}
policy "permits" {
  algorithm = "concurrency"
  limit     = 1
  key       = ip
}

route "/plain/*" { policies = [policy.plain] }
route "/plain/free" { exempt = true }
route "/early" { policies = [policy.early] }
route "/keyed/:id/items" { policies = [policy.keyed] }
route "/both" { policies = [policy.plain, policy.early] }
route "GET /items" { policies = [policy.plain] }
route "DELETE /items" { policies = [policy.banning] }
route "/login" { policies = [policy.failures] }
route "/work" { policies = [policy.permits] }
route "/dear" {
  policies = [policy.plain]
  cost     = 2
}
`

func randomRequest(random *rand.Rand) request {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	q := request{
		method: pick("GET", "GET", "GET", "POST", "DELETE", "OPTIONS"),
		target: pick("/plain/7", "/plain/a/b", "/plain/free", "/PLAIN//7", "/early", "/keyed/7/items", "/both", "/items", "/login", "/work", "/dear", "/other") +
			pick("", "", "?key=a", "?key=a&key=b", "?_method=DELETE"),
		peer:   pick("192.0.2.1:80", "192.0.2.2:80", "10.0.0.1:80", "[2001:db8::1]:80", "[64:ff9b::192.0.2.1]:80", "@"),
		user:   pick("", "", "ann"),
		header: http.Header{"X-Forwarded-For": {pick("192.0.2.1", "192.0.2.3", "nonsense")}},
	}
	if random.IntN(4) == 0 {
		q.header["Origin"], q.header["Access-Control-Request-Method"] = []string{"https://example.org"}, []string{"GET"}
	}
	return q
}

// twin is one of two engines that get the same requests.
type twin struct {
	*rig
	mounts   []*driver.Mount
	exchange driver.Exchange
	// goesDirectly has it try AdmitDirectly first, and admittedDirectly counts when that was enough.
	goesDirectly     bool
	admittedDirectly int
}

// answer passes a request through the mounts, and describes all that its caller and its handler get.
func (w *twin) answer(q request) string {
	x, header := &w.exchange, make(http.Header)
	x.Reset()
	for _, mount := range w.mounts {
		if w.goesDirectly && mount.AdmitDirectly(x, &q, header) {
			w.admittedDirectly++
			continue
		}
		outcome := mount.Decide(x, &q)
		x.SetHeaders(header)
		if outcome != driver.Admitted {
			return fmt.Sprint(x.Status(), header, string(x.Body()))
		}
		if hold := x.Hold(); hold != nil {
			defer hold.Finish(http.StatusUnauthorized)
		}
	}
	policies, _ := x.Admission().Policies()
	return fmt.Sprint(header, policies, x.Hold() != nil, x.NeedsTrail())
}

func TestAdmitDirectlyChangesNoAnswer(t *testing.T) {
	anonymous, identified := driver.MountConfig{}, driver.MountConfig{Identity: true}
	for name, test := range map[string]struct {
		settings string
		mounts   []driver.MountConfig
		watched  bool
		// direct says that some requests need nothing but AdmitDirectly.
		direct bool
	}{
		"one mount":       {mounts: []driver.MountConfig{anonymous}, direct: true},
		"identity":        {mounts: []driver.MountConfig{identified}, direct: true},
		"twice":           {mounts: []driver.MountConfig{anonymous, identified}, direct: true},
		"before auth":     {mounts: []driver.MountConfig{{BeforeAuth: true}, identified}, direct: true},
		"require":         {mounts: []driver.MountConfig{identified, {Require: "early"}, {Require: "plain", Admission: true}}, direct: true},
		"a global policy": {settings: "global = [policy.loose]", mounts: []driver.MountConfig{anonymous}, direct: true},
		"no headers":      {settings: `headers = "none"`, mounts: []driver.MountConfig{anonymous}, direct: true},
		"other headers":   {settings: `headers = "ietf-12"`, mounts: []driver.MountConfig{anonymous}},
		"exempt_when":     {settings: `exempt_when = in_cidr(ip, ["192.0.2.2"])`, mounts: []driver.MountConfig{anonymous}},
		"metrics":         {mounts: []driver.MountConfig{identified}, watched: true},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := must(dsl.Parse([]byte(test.settings+directPolicies), "test.hcl"))
			direct, general := &twin{goesDirectly: true}, new(twin)
			for _, w := range []*twin{direct, general} {
				w.rig = newRig(t, cfg)
				for _, config := range test.mounts {
					w.mounts = append(w.mounts, must(driver.NewMount(w.Engine, config)))
				}
				if test.watched {
					w.CountRequests()
				}
			}
			random := rand.New(rand.NewPCG(1, 1))
			for i := range 3000 {
				q, pause := randomRequest(random), time.Duration(random.IntN(2000))*time.Millisecond
				direct.clock.Advance(pause)
				general.clock.Advance(pause)
				if got, want := direct.answer(q), general.answer(q); got != want {
					t.Fatalf("request %d, %+v:\ngot  %s\nwant %s", i, q, got, want)
				}
			}
			equal(t, "metrics", fmt.Sprint(direct.Metrics().Policies), fmt.Sprint(general.Metrics().Policies))
			equal(t, "whether many were admitted directly", direct.admittedDirectly > 100, test.direct)
		})
	}
}
