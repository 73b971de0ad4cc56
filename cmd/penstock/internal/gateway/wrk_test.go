//go:build wrk && unix

package gateway

import (
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/proxy"
)

var (
	rounds = flag.Int("rounds", 15, "rounds of BenchmarkWrk; each contender runs for a second in each")
	only   = flag.String("contenders", "", "a regular expression that chooses among the contenders of BenchmarkWrk")
)

const wrkConnections = 64

// A limit that is counted for every request, and never reached.
const roomyPolicy = `
policy "api" {
  algorithm = "token_bucket"
  limit     = 1000000
  refill    = 1000000
  period    = "1s"
}
route "/api/*" { policies = [policy.api] }
`

type contender struct {
	name, url string
	// posts says that each request is a POST with a small JSON body, and not a GET.
	posts bool
	// baseline is the same proxy with no limiter, and rival is Traefik with the same requests.
	baseline, rival *contender
	rates           []float64
}

// BenchmarkWrk has wrk load the gateway and other proxies, in front of one nginx that answers
// at once. All get the same requests, on loopback. Caddy's own build has no rate limit.
//
//	make bench-gateway
func BenchmarkWrk(b *testing.B) {
	for _, tool := range []string{"wrk", "nginx", "traefik", "caddy"} {
		if _, err := exec.LookPath(tool); err != nil {
			b.Fatal(err)
		}
	}
	upstream := startNginx(b, "1", "", `return 200 '{"id":7,"name":"kettle"}';`)
	pool := fmt.Sprintf("upstream shop { server %s; keepalive 128; keepalive_requests 100000000; }", strings.TrimPrefix(upstream, "http://"))
	const pass = `proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header Host $host;
		proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Real-IP $remote_addr;
		proxy_set_header X-Forwarded-Host $host; proxy_set_header X-Forwarded-Proto $scheme;`

	bare := &contender{name: "proxy, no limiter", url: startForWrk(b, false, "--upstream", upstream)}
	traefik := &contender{name: "Traefik, rateLimit", url: startTraefik(b, upstream)}
	traefikPosts := &contender{name: "Traefik, POST", url: traefik.url, posts: true}
	byAddress := startForWrk(b, true, "--upstream", upstream)
	byToken := startForWrk(b, true, append(tokenFlags, "--upstream", upstream, "--jwt-secret-file", writeFile(b, "secret", testSecret))...)
	nginx := startNginx(b, "auto", pool+"limit_req_zone $binary_remote_addr zone=api:10m rate=1000000r/s;", "limit_req zone=api burst=1000000 nodelay;"+pass)
	contenders := []*contender{
		{name: "gateway, by address", url: byAddress, baseline: bare, rival: traefik},
		traefik,
		{name: "gateway, by token", url: byToken, baseline: bare, rival: traefik},
		bare,
		{name: "Caddy, no limiter", url: startCaddy(b, upstream), rival: traefik},
		{name: "nginx, limit_req", url: nginx, rival: traefik},
		{name: "gateway, POST", url: byAddress, posts: true, rival: traefikPosts},
		traefikPosts,
	}
	contenders = slices.DeleteFunc(contenders, func(c *contender) bool { return !regexp.MustCompile(*only).MatchString(c.name) })

	token, order := signShared(b, nil), slices.Clone(contenders)
	for round := range *rounds + 1 {
		slices.Reverse(order) // so that a drift of the machine favours nobody
		for _, c := range order {
			rate := c.runWrk(b, token)
			if round > 0 { // the first round warms up
				c.rates = append(c.rates, rate)
			}
		}
	}

	fmt.Printf("\nMedians of %d rounds, with quartiles; %d connections. Ratios are taken within each round.\n", *rounds, wrkConnections)
	fmt.Printf("%-22s%-26s%-26s%s\n", "", "requests/s", "of itself, no limiter", "of Traefik")
	for _, c := range contenders {
		fmt.Printf("%-22s%-26s%-26s%s\n", c.name, quartiles("%.0f (%.0f to %.0f)", c.rates), c.shareOf(c.baseline), c.shareOf(c.rival))
	}
	b.ReportMetric(0, "ns/op")
}

func (c *contender) shareOf(other *contender) string {
	if other == nil || other.rates == nil {
		return ""
	}
	var shares []float64
	for i, rate := range c.rates {
		shares = append(shares, 100*rate/other.rates[i])
	}
	return quartiles("%.1f%% (%.1f to %.1f)", shares)
}

func quartiles(format string, values []float64) string {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return fmt.Sprintf(format, sorted[n/2], sorted[n/4], sorted[n-1-n/4])
}

const postScript = `
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = '{"product":7,"quantity":2,"note":"leave it with the neighbours"}'
`

// runWrk returns the requests a second.
func (c *contender) runWrk(b *testing.B, token string) float64 {
	args := []string{"-t1", fmt.Sprint("-c", wrkConnections), "-d1s", "-H", "Authorization: Bearer " + token}
	if c.posts {
		args = append(args, "--script", writeFile(b, "post.lua", postScript))
	}
	output, err := exec.Command("wrk", append(args, c.url+"/api/products/7")...).CombinedOutput()
	found := regexp.MustCompile(`Requests/sec:\s+(\S+)`).FindSubmatch(output)
	if err != nil || found == nil || regexp.MustCompile("Non-2xx|Socket errors").Match(output) {
		b.Fatalf("wrk %s: %v\n%s", c.name, err, output)
	}
	rate, err := strconv.ParseFloat(string(found[1]), 64)
	must(b, err)
	return rate
}

func startForWrk(b *testing.B, limited bool, args ...string) string {
	g, err := open(parseSettings(b, roomyPolicy, args...), slog.New(slog.DiscardHandler))
	must(b, err)
	b.Cleanup(g.close)
	if !limited {
		g.public = proxy.Front(proxy.New(g.engine, g.proxy, g.logger), proxy.Timeouts{Stall: g.clientTimeout})
	}
	l, err := g.listenOn(g.listen, g.public)
	must(b, err)
	b.Cleanup(l.cut)
	url := l.start(make(chan error, 1))
	got := readAnswer(http.Get(url + "/api/products/7"))
	if counted := got.header.Get("X-RateLimit-Limit") != ""; counted != limited {
		b.Fatalf("%v: counted is %v", args, counted)
	}
	return url
}
