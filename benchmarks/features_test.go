package benchmarks

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v2"
	"github.com/labstack/echo/v4"

	echolimit "github.com/penstock-go/penstock/adapters/echo"
	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/prommetrics"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

// feature is a policy file and the traffic that exercises it.
type feature struct {
	name, file string
	edit       func(caller int, r *http.Request)
	body       string
	callers    int
	// identity mounts WithIdentity, require adds Require("extra"), metrics attaches Prometheus, and redis a store.
	identity, require, metrics, redis bool
	// events listens for usage and thresholds.
	events bool
}

func plainWith(lines ...string) string {
	return policy("p", append(lines, hourly(plenty))...) + serviceRoutes("policy.p")
}

func withHeader(name string, value func(caller int) string) func(int, *http.Request) {
	return func(caller int, r *http.Request) { r.Header.Set(name, value(caller)) }
}

func manyRoutes(count int) string {
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, "route \"/api/%s%d/:id\" { policies = [policy.p] }\n", resources[i%len(resources)], i)
	}
	return file.String()
}

const threeTiers = `
tier "partner" {
  when  = contains(claim("roles"), "partner")
  limit = 3e9
}
tier "premium" {
  when  = claim("plan") == "premium"
  limit = 2e9
}
tier "basic" {
  when  = claim("plan") == "basic"
  limit = 1e9
}`

const billingMonth = `
algorithm = "fixed_window"
limit     = 1e9
calendar  = "month"
anchor    = claim("billing_start")
scope     = "instance"`

func features() []feature {
	apiKey := withHeader("X-Api-Key", func(caller int) string { return fmt.Sprintf("key_%032x", caller) })
	all := []feature{
		{name: "one_caller", file: plainWith(), callers: 1},
		{name: "100000_callers", file: plainWith(), callers: 100_000},
		{name: "ipv6", file: plainWith(), edit: func(caller int, r *http.Request) {
			r.RemoteAddr = fmt.Sprintf("[2001:db8:%x:5a00:1c2:3ff:fe45:6789]:54321", caller)
		}},
		{name: "forwarding_chain", file: "trusted_proxies = [\"private\"]\n" + plainWith(), edit: func(caller int, r *http.Request) {
			r.RemoteAddr = "10.0.0.1:54321"
			r.Header.Set("X-Forwarded-For", "198.51.100.1, "+address(caller)+", 192.168.4.20")
		}},
		{name: "user_key", file: plainWith(), identity: true},
		{name: "header_key", file: plainWith(`key = header("X-Api-Key")`), edit: apiKey},
		{name: "query_key", file: plainWith(`key = query("key")`), edit: func(caller int, r *http.Request) {
			r.URL.RawQuery = fmt.Sprintf("page=2&sort=name&key=%032x", caller)
		}},
		{name: "cookie_key", file: plainWith(`key = cookie("session")`), edit: withHeader("Cookie", func(caller int) string {
			return fmt.Sprintf("theme=dark; session=%032x; consent=1", caller)
		})},
		{name: "compound_key", file: plainWith(`key = [ip, route, header("X-Api-Key")]`), edit: apiKey},
		{
			name: "body_key", file: plainWith(`key = [ip, lower(trim(body("email")))]`),
			edit: withHeader("Content-Type", func(int) string { return "application/json" }),
			body: `{"email": "ann@example.com", "password": "correct horse battery staple", "remember": true}`,
		},
		{name: "bearer_key", file: plainWith(`key = bearer`), edit: withHeader("Authorization", func(caller int) string {
			return fmt.Sprintf("Bearer key_%032x", caller)
		})},
		{
			name: "folded_form_key", file: plainWith(`key = fold(body("email"))`), body: "email=Ren%C3%A9e%40example.com&password=correct+horse",
			edit: withHeader("Content-Type", func(int) string { return "application/x-www-form-urlencoded" }),
		},
		{
			name: "multipart_key", file: plainWith(`key = body("email")`),
			edit: withHeader("Content-Type", func(int) string { return "multipart/form-data; boundary=----WebKitFormBoundaryx7Qk" }),
			body: multipartLogin("------WebKitFormBoundaryx7Qk"),
		},
		{name: "parameter_in_segment", file: policy("p", hourly(plenty)) + strings.ReplaceAll(serviceRoutes("policy.p"), "/api/", "/a{version}/")},
		{name: "10000_routes", file: plainWith() + manyRoutes(10_000)},
		{name: "overlapping_routes", file: plainWith() + "route \"/*\" { policies = [policy.p] }\nroute \"/api/*\" { policies = [policy.p] }"},
		{name: "rest_route", file: policy("p", hourly(plenty)) + `route "/api/*" { policies = [policy.p] }`},
		{name: "inner_parameter", file: policy("p", hourly(plenty)) + strings.ReplaceAll(serviceRoutes("policy.p"), "/api/", "/:version/")},
		{name: "uuid_in_path", file: plainWith(), edit: func(caller int, r *http.Request) {
			r.URL.Path = fmt.Sprintf("/api/orders/%08x-7c1e-4b8a-9f3d-2a6e5c0b41d7", caller)
		}},
		{name: "global_and_route", file: "global = [policy.q]\n" + policy("q", algorithms[1].hcl) + plainWith()},
		{name: "escaped_path", file: plainWith(), edit: func(caller int, r *http.Request) {
			r.URL.Path = fmt.Sprintf("/api/users/café%d", caller)
		}},
		{name: "three_tiers", file: plainWith(threeTiers), identity: true},
		{name: "three_policies", file: policy("q", algorithms[1].hcl) + policy("r", algorithms[3].hcl) +
			policy("p", hourly(plenty)) + serviceRoutes("policy.p, policy.q, policy.r")},
		{name: "count_status", file: plainWith(`count_status = [401]`)},
		{name: "count_status_and_ban", file: plainWith(`count_status = [401]`, `ban = "1h"`)},
		{name: "estimate", file: plainWith(`estimate = 5`)},
		{name: "anchor_from_claim", file: policy("p", billingMonth) + serviceRoutes("policy.p"), identity: true},
		{name: "events", file: plainWith(`overage = 1000`, `notify = [80, 100]`), events: true},
		{name: "idle_queue", file: plainWith(`queue { limit = 10 }`)},
		{name: "require", file: plainWith() + policy("extra", hourly(plenty)), require: true},
		{name: "metrics", file: plainWith(), metrics: true},
	}
	for _, headers := range []core.HeaderDialect{core.IETF12, core.IETF10, core.NoHeaders} {
		all = append(all, feature{name: "headers_" + string(headers), file: `headers = "` + string(headers) + "\"\n" + plainWith()})
	}
	for _, algorithm := range algorithms {
		all = append(all, feature{name: algorithm.name, file: policy("p", algorithm.hcl) + serviceRoutes("policy.p")})
	}
	return all
}

// mounted makes a framework's middleware for a feature, from its adapter's functions.
func mounted[Context, Option, Middleware any](
	b *testing.B, f feature,
	middleware func(*core.Engine, ...Option) Middleware,
	require func(*core.Engine, string, ...Option) Middleware,
	withIdentity func(func(Context) core.Identity) Option,
) []Middleware {
	if f.file == "" {
		return nil
	}
	var engineOpts []core.Option
	if f.redis {
		store := redisstore.New(redistest.Start(b).Client(), "bench", redisstore.WithTimeout(5*time.Second))
		engineOpts = append(engineOpts, core.WithStore(store))
	}
	if f.events {
		engineOpts = append(engineOpts, core.OnUsage(func(core.Usage) {}), core.OnThreshold(func(core.Threshold) {}))
	}
	engine := loadEngine(b, f.file, engineOpts...)
	var opts []Option
	if f.identity {
		identities, next := make([]core.Identity, callers), 0
		for i := range identities {
			claims := map[string]any{"plan": []string{"basic", "premium", "trial"}[i%3], "roles": []any{"reader", "writer"}}
			claims["billing_start"] = fmt.Sprintf("2026-01-%02d", 1+i%31)
			identities[i] = core.Identity{User: fmt.Sprint("user-", 100_000+i), Claims: claims}
		}
		opts = append(opts, withIdentity(func(Context) core.Identity { next++; return identities[next%callers] }))
	}
	if f.metrics {
		prommetrics.New(engine)
	}
	if f.require {
		return []Middleware{middleware(engine, opts...), require(engine, "extra", opts...)}
	}
	return []Middleware{middleware(engine, opts...)}
}

// BenchmarkFeature times each feature through each adapter, beside the same traffic with no limiter.
func BenchmarkFeature(b *testing.B) { timeFeatures(b, features()) }

// BenchmarkScale is BenchmarkFeature for the other sizes, and for Redis. Some take seconds to set up.
func BenchmarkScale(b *testing.B) {
	tenRoutes := policy("p", hourly(plenty))
	for _, resource := range resources {
		tenRoutes += fmt.Sprintf("route \"/api/%s/*\" { policies = [policy.p] }\n", resource)
	}
	all := []feature{{name: "10_routes", file: tenRoutes}, {name: "10000_callers", file: plainWith(), callers: 10_000}}
	for _, algorithm := range algorithms {
		// It fails closed, so that no decision made in this process can pass for one of Redis's.
		file := policy("p", algorithm.hcl, `on_store_error = "reject"`) + serviceRoutes("policy.p")
		all = append(all, feature{name: "redis_" + algorithm.name, file: file, redis: true})
	}
	for _, megabytes := range []int{1, 30} {
		all = append(all, feature{
			name: fmt.Sprintf("body_%dMB", megabytes), file: plainWith(`key = body("model")`), callers: 1,
			edit: withHeader("Content-Type", func(int) string { return "application/json" }),
			body: string(largeBody(bodyShapes[0].item, megabytes*1e6)),
		})
	}
	timeFeatures(b, append(all, feature{name: "1000000_callers", file: plainWith(), callers: million}))
}

func timeFeatures(b *testing.B, all []feature) {
	frameworks := []struct {
		name  string
		serve func(*testing.B, feature, traffic) server
	}{
		{"net_http", func(b *testing.B, f feature, t traffic) server {
			return stdlibServer(t, mounted[*http.Request](b, f, httplimit.Middleware, httplimit.Require, httplimit.WithIdentity)...)
		}},
		{"gin", func(b *testing.B, f feature, t traffic) server {
			return ginServer(t, mounted[*gin.Context](b, f, ginlimit.Middleware, ginlimit.Require, ginlimit.WithIdentity)...)
		}},
		{"echo", func(b *testing.B, f feature, t traffic) server {
			return echoServer(t, mounted[echo.Context](b, f, echolimit.Middleware, echolimit.Require, echolimit.WithIdentity)...)
		}},
		{"fiber", func(b *testing.B, f feature, t traffic) server {
			return fiberServer(t, mounted[*fiber.Ctx](b, f, fiberlimit.Middleware, fiberlimit.Require, fiberlimit.WithIdentity)...)
		}},
	}
	for _, f := range all {
		b.Run(f.name, func(b *testing.B) {
			if f.callers == 0 {
				f.callers = callers
			}
			t := newTraffic(f.callers, f.edit)
			if f.body != "" {
				t.body = []byte(f.body)
			}
			for _, framework := range frameworks {
				b.Run(framework.name+"/none", func(b *testing.B) {
					timeRequests(b, framework.serve(b, feature{}, t), f.callers, http.StatusOK)
				})
				b.Run(framework.name+"/penstock", func(b *testing.B) {
					timeRequests(b, framework.serve(b, f, t), f.callers, http.StatusOK)
				})
			}
		})
	}
}

func BenchmarkAlgorithm(b *testing.B) {
	sequences := make(map[int][]string)
	for _, algorithm := range algorithms {
		for _, count := range keyCounts {
			b.Run(fmt.Sprintf("%s/%d_keys/penstock", algorithm.name, count), func(b *testing.B) {
				if sequences[count] == nil {
					sequences[count] = keySequence(count)
				}
				timeKeyed(b, tryWith(loadEngine(b, policy("p", algorithm.hcl))), sequences[count])
			})
		}
	}
}
