package benchmarks

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/didip/tollbooth/v8"
	tollboothlimiter "github.com/didip/tollbooth/v8/limiter"
	"github.com/go-chi/httprate"
	fiberpeer "github.com/gofiber/fiber/v2/middleware/limiter"
	echopeer "github.com/labstack/echo/v4/middleware"
	sethvargohttp "github.com/sethvargo/go-limiter/httplimit"
	"github.com/throttled/throttled/v2"
	ululegin "github.com/ulule/limiter/v3/drivers/middleware/gin"
	ululehttp "github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	"golang.org/x/time/rate"

	echolimit "github.com/penstock-go/penstock/adapters/echo"
	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
)

// contender makes a server that allows each caller limit requests an hour.
type contender struct {
	name string
	make func(b *testing.B, t traffic, limit int) server
}

func serviceEngine(b *testing.B, limit int, headers core.HeaderDialect) *core.Engine {
	return loadEngine(b, `headers = "`+string(headers)+"\"\n"+policy("p", hourly(limit))+serviceRoutes("policy.p"))
}

type stdlibMiddleware = func(http.Handler) http.Handler

var stdlibLimiters = []struct {
	name string
	make func(b *testing.B, limit int) stdlibMiddleware
}{
	{"none", func(*testing.B, int) stdlibMiddleware { return func(h http.Handler) http.Handler { return h } }},
	{"penstock", func(b *testing.B, limit int) stdlibMiddleware {
		return httplimit.Middleware(serviceEngine(b, limit, core.XRateLimit))
	}},
	{"throttled", func(_ *testing.B, limit int) stdlibMiddleware {
		limiter := throttled.HTTPRateLimiterCtx{RateLimiter: newThrottled(limit), VaryBy: &throttled.VaryBy{RemoteAddr: true}}
		return limiter.RateLimit
	}},
	{"httprate", func(_ *testing.B, limit int) stdlibMiddleware {
		return httprate.LimitBy(limit, 24*time.Hour, func(r *http.Request) (string, error) {
			host, _, err := net.SplitHostPort(r.RemoteAddr)
			return host, err
		})
	}},
	{"ulule", func(_ *testing.B, limit int) stdlibMiddleware {
		return ululehttp.NewMiddleware(newUlule(limit)).Handler
	}},
	{"sethvargo", func(b *testing.B, limit int) stdlibMiddleware {
		return must(sethvargohttp.NewMiddleware(newSethvargo(b, limit), sethvargohttp.IPKeyFunc())).Handle
	}},
	{"tollbooth", func(_ *testing.B, limit int) stdlibMiddleware {
		limiter := tollbooth.NewLimiter(float64(limit)/3600, nil).SetBurst(limit)
		return tollbooth.HTTPMiddleware(limiter.SetIPLookup(tollboothlimiter.IPLookup{Name: "RemoteAddr"}))
	}},
}

func stdlibContenders() (all []contender) {
	for _, limiter := range stdlibLimiters {
		all = append(all, contender{limiter.name, func(b *testing.B, t traffic, limit int) server {
			return stdlibServer(t, limiter.make(b, limit))
		}})
	}
	return all
}

var ginContenders = []contender{
	{"none", func(_ *testing.B, t traffic, _ int) server { return ginServer(t) }},
	{"penstock", func(b *testing.B, t traffic, limit int) server {
		return ginServer(t, ginlimit.Middleware(serviceEngine(b, limit, core.XRateLimit)))
	}},
	{"ulule", func(_ *testing.B, t traffic, limit int) server {
		return ginServer(t, ululegin.NewMiddleware(newUlule(limit)))
	}},
}

// Echo's own limiter writes no quota headers.
var echoContenders = []contender{
	{"none", func(_ *testing.B, t traffic, _ int) server { return echoServer(t) }},
	{"penstock", func(b *testing.B, t traffic, limit int) server {
		return echoServer(t, echolimit.Middleware(serviceEngine(b, limit, core.NoHeaders)))
	}},
	{"built_in", func(_ *testing.B, t traffic, limit int) server {
		config := echopeer.RateLimiterMemoryStoreConfig{Rate: rate.Limit(limit) / 3600, Burst: limit, ExpiresIn: time.Hour}
		return echoServer(t, echopeer.RateLimiter(echopeer.NewRateLimiterMemoryStoreWithConfig(config)))
	}},
}

// headersLikeFiber follows fiber's own limiter, which writes quota headers only when it admits.
func headersLikeFiber(limit int) core.HeaderDialect {
	if limit == plenty {
		return core.XRateLimit
	}
	return core.NoHeaders
}

var fiberContenders = []contender{
	{"none", func(_ *testing.B, t traffic, _ int) server { return fiberServer(t) }},
	{"penstock", func(b *testing.B, t traffic, limit int) server {
		return fiberServer(t, fiberlimit.Middleware(serviceEngine(b, limit, headersLikeFiber(limit))))
	}},
	{"built_in", func(_ *testing.B, t traffic, limit int) server {
		return fiberServer(t, fiberpeer.New(fiberpeer.Config{Max: limit, Expiration: time.Hour}))
	}},
}

func compareMiddleware(b *testing.B, limit, status int) {
	t := newTraffic(callers, nil)
	for _, framework := range []struct {
		name       string
		contenders []contender
	}{
		{"net_http", stdlibContenders()}, {"gin", ginContenders},
		{"echo", echoContenders}, {"echo5", echo5Contenders}, {"fiber", fiberContenders}, {"fiber3", fiber3Contenders},
	} {
		for _, c := range framework.contenders {
			want := status
			if c.name == "none" {
				want = http.StatusOK
			}
			b.Run(framework.name+"/"+c.name, func(b *testing.B) { timeRequests(b, c.make(b, t, limit), callers, want) })
		}
	}
}

func BenchmarkAdmitted(b *testing.B) { compareMiddleware(b, plenty, http.StatusOK) }

func BenchmarkRefused(b *testing.B) { compareMiddleware(b, 1, http.StatusTooManyRequests) }
