// Package layout tests the shape of the project: what its packages import, and where its docs link.
package layout

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/penstock-go/penstock"
	root   = "../.."
)

// optional has the libraries that a program links only by importing the package that is made for them.
var optional = map[string][]string{
	"adapters/gin":     {"github.com/gin-gonic"},
	"adapters/echo":    {"github.com/labstack"},
	"adapters/fiber":   {"github.com/gofiber", "github.com/valyala/fasthttp"},
	"adapters/stdlib":  nil,
	"core/redisstore":  {"github.com/redis"},
	"core/prommetrics": {"github.com/prometheus"},
	"core/otelmetrics": {"go.opentelemetry.io"},
}

func TestCoreNeedsOnlyTheStandardLibrary(t *testing.T) {
	for _, path := range linked(t, "core") {
		if !within(path, module+"/core") {
			t.Errorf("core links %s", path)
		}
	}
}

// layers are in the order of the table in docs/architecture.md. None may link one that stands before it.
var layers = []string{
	"conformance", "adapters/kit", "dsl", "core/redisstore", "core/driver", "core",
	"core/internal/lint", "core/internal/lineage", "core/internal/reply", "core/internal/request", "core/internal/decide", "core/internal/plan",
	"core/internal/override", "core/internal/keytable", "core/internal/queue", "core/store", "core/internal/algorithm",
}

func TestImportsPointOneWay(t *testing.T) {
	for i, layer := range layers {
		paths := linked(t, layer)
		for _, above := range layers[:i] {
			if slices.Contains(paths, module+"/"+above) {
				t.Errorf("%s links %s", layer, above)
			}
		}
	}
}

func TestDecidingKnowsNoHTTP(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"/core/internal/decide").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked(t, "core/internal/decide") // so that a change to it is noticed by the cache of test results
	if slices.Contains(strings.Fields(string(out)), "net/http") {
		t.Error("core/internal/decide links net/http")
	}
}

func TestAProgramLinksOnlyWhatItUses(t *testing.T) {
	for used := range optional {
		t.Run(used, func(t *testing.T) {
			paths := linked(t, used, "dsl")
			for owner, libraries := range optional {
				for _, library := range libraries {
					got := slices.ContainsFunc(paths, func(path string) bool { return within(path, library) })
					if want := owner == used; got != want {
						t.Errorf("links %s: got %t, want %t", library, got, want)
					}
				}
			}
		})
	}
}

// linked lists what a program that imports these folders links, apart from the standard library.
func linked(t *testing.T, folders ...string) []string {
	t.Helper()
	args := []string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"}
	for _, folder := range folders {
		args = append(args, module+"/"+folder)
	}
	list := exec.CommandContext(t.Context(), "go", args...)
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	paths := strings.Fields(string(out))
	// go test caches a result until a file that this process looked at changes, and cannot see what go list read.
	for _, path := range paths {
		if folder, ours := strings.CutPrefix(path, module); ours {
			glob(t, filepath.Join(root, folder, "*.go"))
		}
	}
	return paths
}

func within(path, parent string) bool { return strings.HasPrefix(path+"/", parent+"/") }

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if len(files) == 0 {
		t.Fatalf("nothing matches %s (error: %v)", pattern, err)
	}
	return files
}
