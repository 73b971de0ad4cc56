package core_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

func TestMistakesNameTheirField(t *testing.T) {
	always := core.Bool(true)
	tests := []struct {
		field, says string
		mistake     func(*core.Config, *core.Policy)
	}{
		{"policy[0].algorithm", "Choose from", func(_ *core.Config, p *core.Policy) { p.Algorithm = nil }},
		{"policy[0].limit", "from 0 to", func(_ *core.Config, p *core.Policy) { p.Algorithm = perMinute(-1) }},
		{"policy[0].window", "1 ms to 400 days", func(_ *core.Config, p *core.Policy) { p.Algorithm = core.FixedWindow{Limit: 1, Window: 60} }},
		{"policy[0].calendar", "Every restart", func(_ *core.Config, p *core.Policy) { p.Algorithm = core.FixedWindow{Calendar: core.Week} }},
		{"policy[0].refill", "from 1 to", func(_ *core.Config, p *core.Policy) { p.Algorithm = core.TokenBucket{Period: time.Second} }},
		{"policy[0].segments", "1000", func(_ *core.Config, p *core.Policy) {
			p.Algorithm = core.SlidingWindow{Window: time.Hour, Segments: 1001}
		}},
		{"policy[0].key", "everyone", func(_ *core.Config, p *core.Policy) { p.Algorithm = core.Concurrency{Limit: 1} }},
		{"policy[0].key", "Did you mean ip", func(_ *core.Config, p *core.Policy) { p.Key = core.Text("ip") }},
		{"policy[0].key", "Did you mean user", func(_ *core.Config, p *core.Policy) { p.Key = core.List(core.IP(), core.Text("user")) }},
		{"policy[0].key", "one shared budget", func(_ *core.Config, p *core.Policy) { p.Key = core.Text("") }},
		{"policy[0].key", `parameter "id"`, func(_ *core.Config, p *core.Policy) { p.Key = core.Param("id") }},
		{"policy[0].key", "nobody is known", func(_ *core.Config, p *core.Policy) { p.Key, p.BeforeAuth = core.User(), true }},
		{"policy[0].when", "== true", func(_ *core.Config, p *core.Policy) { p.When = core.Claim("admin") }},
		{"policy[0].when", "route", func(_ *core.Config, p *core.Policy) { p.When = core.StartsWith(core.Path(), core.Text("/a")) }},
		{"policy[0].when", `"POST"`, func(_ *core.Config, p *core.Policy) { p.When = core.Equal(core.Method(), core.Text("post")) }},
		{"policy[0].cost", `number(header("N"), default)`, func(_ *core.Config, p *core.Policy) { p.Cost = core.Header("n") }},
		{"policy[0].cost", "from 1 to", func(_ *core.Config, p *core.Policy) { p.Cost = core.Int(0) }},
		{"policy[0].estimate", "Remove one", func(_ *core.Config, p *core.Policy) { p.Cost, p.Estimate = core.Int(1), core.Int(1) }},
		{"policy[0].count_status[1]", "4xx", func(_ *core.Config, p *core.Policy) { p.CountStatus = []string{"401", "40x"} }},
		{"policy[0].ban", "lock all others out", func(_ *core.Config, p *core.Policy) { p.Key, p.Ban = core.Everyone(), []time.Duration{time.Hour} }},
		{"policy[0].ban[1]", "shortest to longest", func(_ *core.Config, p *core.Policy) { p.Ban = []time.Duration{time.Hour, time.Minute} }},
		{"policy[0].queue.order", "oldest_first", func(_ *core.Config, p *core.Policy) { p.Queue.Order = "fifo" }},
		{"policy[0].tier[0].when", "claim", func(_ *core.Config, p *core.Policy) { p.Tiers = []core.Tier{{Name: "gold", Limit: core.Int(1)}} }},
		{"policy[0].tier[0].refill", "token_bucket", func(_ *core.Config, p *core.Policy) { p.Tiers = []core.Tier{{Name: "gold", When: always, Refill: 1}} }},
		{"policy[0].name", "ASCII", func(c *core.Config, p *core.Policy) { p.Name, c.Global = "a\r\nb", nil }},
		{"policy[1].name", "already", func(c *core.Config, p *core.Policy) { c.Policies = append(c.Policies, *p) }},
		{"global[0]", `one of "p"`, func(c *core.Config, _ *core.Policy) { c.Global = []string{"q"} }},
		{"trusted_proxies[0]", "10.0.0.0/8", func(c *core.Config, _ *core.Policy) { c.TrustedProxies = []string{"10.*"} }},
		{"route[0].pattern", `"/x/{$}"`, func(c *core.Config, _ *core.Policy) { c.Routes = []core.Route{{Pattern: "/x/"}} }},
		{"route[1].pattern", "same requests", func(c *core.Config, _ *core.Policy) {
			c.Routes = []core.Route{{Pattern: "get /x/:a"}, {Pattern: "GET /x/{b}"}}
		}},
		{"route[0].exempt", "no policies", func(c *core.Config, _ *core.Policy) {
			c.Routes = []core.Route{{Pattern: "/x", Exempt: true, Policies: c.Global}}
		}},
	}
	for _, test := range tests {
		cfg := everywhere(core.Policy{Algorithm: perMinute(1)})
		test.mistake(&cfg, &cfg.Policies[0])
		_, err := core.New(cfg)
		found, ok := errors.AsType[*core.ConfigError](err)
		if !ok || len(found.Problems) != 1 || found.Problems[0].Field != test.field || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %v\nwant one problem at %s that says %q", err, test.field, test.says)
		}
	}
}

func TestWhichKeysNeedAnIdentity(t *testing.T) {
	userOrAddress, slots := core.Coalesce(core.User(), core.IP()), core.Concurrency{Limit: 1}
	for _, test := range []struct {
		policy core.Policy
		needs  bool
	}{
		{core.Policy{Algorithm: perMinute(1)}, false},
		{core.Policy{Algorithm: perMinute(1), Key: userOrAddress}, true},
		{core.Policy{Algorithm: slots, Key: userOrAddress}, false},
		{core.Policy{Algorithm: slots, Key: core.User()}, true},
	} {
		_, err := driver.NewMount(newRig(t, everywhere(test.policy)).Engine, driver.MountConfig{})
		equal(t, test.policy.Key.String()+" needs an identity", err != nil, test.needs)
	}
}
