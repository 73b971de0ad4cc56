//go:build wrk && unix

package gateway

import (
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/redistest"
)

var rounds = flag.Int("rounds", 21, "rounds of BenchmarkWrk; each contender runs for a second in each")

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
	// baseline is the same proxy with no limiter.
	baseline *contender
	rates    []float64
}

// BenchmarkWrk has wrk load the gateway and nginx, each with and without its limiter, in
// front of one nginx that answers at once. All get the same requests, on loopback.
//
//	go test -tags wrk -run '^$' -bench Wrk ./cmd/penstock/internal/gateway
func BenchmarkWrk(b *testing.B) {
	for _, tool := range []string{"wrk", "nginx"} {
		if _, err := exec.LookPath(tool); err != nil {
			b.Skip(err)
		}
	}
	upstream := startNginx(b, "1", "", `return 200 '{"id":7,"name":"kettle"}';`)
	pool := fmt.Sprintf("upstream shop { server %s; keepalive 128; keepalive_requests 100000000; }", strings.TrimPrefix(upstream, "http://"))
	const pass = `proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header Host $host;
		proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Real-IP $remote_addr;
		proxy_set_header X-Forwarded-Host $host; proxy_set_header X-Forwarded-Proto $scheme;`

	bare := &contender{name: "proxy, no limiter", url: startForWrk(b, false, "--upstream", upstream)}
	nginx := &contender{name: "nginx, no limiter", url: startNginx(b, "auto", pool, pass)}
	limitReq := &contender{name: "nginx, limit_req", baseline: nginx, url: startNginx(b, "auto",
		pool+"limit_req_zone $binary_remote_addr zone=api:10m rate=1000000r/s;", "limit_req zone=api burst=1000000 nodelay;"+pass)}
	contenders := []*contender{
		{name: "gateway, by address", baseline: bare, url: startForWrk(b, true, "--upstream", upstream)},
		bare,
		{name: "gateway, by token", baseline: bare,
			url: startForWrk(b, true, append(tokenFlags, "--upstream", upstream, "--jwt-secret-file", writeFile(b, "secret", testSecret))...)},
		nginx, limitReq,
	}

	token, order := signShared(b, nil), slices.Clone(contenders)
	for round := range *rounds + 1 {
		slices.Reverse(order) // so that a drift of the machine favours nobody
		for _, c := range order {
			if rate := runWrk(b, c.url+"/api/products/7", token); round > 0 { // the first round warms up
				c.rates = append(c.rates, rate)
			}
		}
	}

	fmt.Printf("\nMedians of %d rounds, with quartiles; %d connections. Ratios are taken within each round.\n", *rounds, wrkConnections)
	fmt.Printf("%-22s%-26s%-26s%s\n", "", "requests/s", "of itself, no limiter", "of nginx, limit_req")
	for _, c := range contenders {
		fmt.Printf("%-22s%-26s%-26s%s\n", c.name, quartiles("%.0f (%.0f to %.0f)", c.rates), c.shareOf(c.baseline), c.shareOf(limitReq))
	}
	b.ReportMetric(0, "ns/op")
}

func (c *contender) shareOf(other *contender) string {
	if other == nil || other == c {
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

func runWrk(b *testing.B, url, token string) float64 {
	output, err := exec.Command("wrk", "-t1", fmt.Sprint("-c", wrkConnections), "-d1s", "-H", "Authorization: Bearer "+token, url).CombinedOutput()
	found := regexp.MustCompile(`Requests/sec:\s+(\S+)`).FindSubmatch(output)
	if err != nil || found == nil || regexp.MustCompile("Non-2xx|Socket errors").Match(output) {
		b.Fatalf("wrk %s: %v\n%s", url, err, output)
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
		g.public = serveCalls(newProxy(g.engine, g.settings, g.logger), g.clientTimeout)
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

func startNginx(b *testing.B, workers, inHTTP, inLocation string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	address, dir := free.Addr().String(), b.TempDir()
	free.Close()
	config := writeFile(b, filepath.Join(dir, "nginx.conf"), fmt.Sprintf(`daemon off; pid nginx.pid; worker_processes %s;
		events { worker_connections 1024; }
		http {
			access_log off; keepalive_requests 100000000;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			%s
			server { listen %s reuseport; location /api/ { %s } }
		}`, workers, inHTTP, address, inLocation))
	nginx := exec.CommandContext(b.Context(), "nginx", "-p", dir, "-c", config, "-e", "stderr")
	nginx.Stderr, nginx.WaitDelay = b.Output(), 5*time.Second
	nginx.Cancel = func() error { return nginx.Process.Signal(syscall.SIGTERM) } // a killed master would leave its workers
	must(b, nginx.Start())
	b.Cleanup(func() { _ = nginx.Wait() })
	redistest.Eventually(b, "nginx to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address
}
