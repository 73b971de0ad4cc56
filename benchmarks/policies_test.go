package benchmarks

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

// plenty is a limit that no run uses up, and that every peer can express.
const plenty = 1_000_000_000

// The service has twenty routes: for each resource, a list and an item.
var resources = []string{"products", "orders", "payments", "users", "invoices", "reviews", "carts", "coupons", "shipments", "reports"}

// serviceRoutes binds every route of the service to the policies.
func serviceRoutes(policies string) string {
	var file strings.Builder
	for _, resource := range resources {
		fmt.Fprintf(&file, "route \"GET /api/%s\" { policies = [%s] }\n", resource, policies)
		fmt.Fprintf(&file, "route \"GET /api/%s/:id\" { policies = [%s] }\n", resource, policies)
	}
	return file.String()
}

// servicePath is the path that a caller asks for.
func servicePath(caller int) string {
	path := "/api/" + resources[caller%len(resources)]
	if caller/len(resources)%2 == 1 {
		path += fmt.Sprint("/", 1000+caller)
	}
	return path
}

// address gives up to 16 million callers public IPv4 addresses of varied lengths.
func address(caller int) string {
	n := uint32(caller) * 0x9e3779b1 & 0xffffff // odd, so no two callers meet
	return fmt.Sprintf("%d.%d.%d.%d", []int{23, 81, 151, 203}[n&3], n>>16, n>>8&0xff, n&0xff)
}

func policy(name string, lines ...string) string {
	return fmt.Sprintf("policy %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
}

func hourly(limit int) string {
	return fmt.Sprintf("algorithm = \"fixed_window\"\nlimit = %d\nwindow = \"1h\"", limit)
}

var algorithms = []struct{ name, hcl string }{
	{"fixed_window", hourly(plenty)},
	{"sliding_window", "algorithm = \"sliding_window\"\nlimit = 1e9\nwindow = \"3s\""},
	{"sliding_window_1000", "algorithm = \"sliding_window\"\nlimit = 1e9\nwindow = \"3s\"\nsegments = 1000"},
	{"token_bucket", "algorithm = \"token_bucket\"\nlimit = 1e9\nrefill = 10\nperiod = \"1m\""},
	{"concurrency", "algorithm = \"concurrency\"\nlimit = 100\nkey = ip"},
	{"calendar", "algorithm = \"fixed_window\"\nlimit = 1e9\ncalendar = \"day\"\ntimezone = \"Europe/Berlin\""},
}

func loadEngine(b *testing.B, file string, opts ...core.Option) *core.Engine {
	b.Helper()
	opts = append(opts, core.WithLogger(slog.New(slog.DiscardHandler)))
	engine := must(core.New(must(dsl.Parse([]byte(file), "bench.hcl")), opts...))
	b.Cleanup(func() { engine.Close() })
	return engine
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
