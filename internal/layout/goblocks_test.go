package layout

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A Go block in the docs is a whole file, some declarations, or some statements. Unless it is
// a whole file, it may use the names in packageNames and variables without declaring them.
// Anything else that it takes for granted is declared in a comment just above it:
//
//	<!-- given: func streamAnswer(*gin.Context) int64; var passwordIsRight bool -->
var goBlock = regexp.MustCompile("(?ms)(?:<!-- given: ([^\n]*) -->\\s*)?^ *```go\n(.*?)^ *```")

// packageNames has the packages whose name is not the end of their path. packagePaths has the others.
var packageNames = map[string]string{
	"ginlimit": module + "/adapters/gin", "echolimit": module + "/adapters/echo", "fiberlimit": module + "/adapters/fiber",
	"httplimit": module + "/adapters/stdlib", "grpclimit": module + "/adapters/grpc",
	"echo": "github.com/labstack/echo/v4", "fiber": "github.com/gofiber/fiber/v2", "chi": "github.com/go-chi/chi/v5",
	"redis": "github.com/redis/go-redis/v9", "jwt": "github.com/golang-jwt/jwt/v5",
}

var packagePaths = []string{
	"bytes", "cmp", "context", "encoding/json", "errors", "fmt", "io", "log", "log/slog", "net", "net/http", "net/http/httptest",
	"os", "strconv", "strings", "sync", "testing", "time",
	module + "/conformance", module + "/core", module + "/core/admin", module + "/core/driver", module + "/core/otelmetrics",
	module + "/core/prommetrics", module + "/core/redisstore", module + "/dsl", module + "/dsl/scenario",
	"github.com/gin-gonic/gin", "github.com/prometheus/client_golang/prometheus", "github.com/prometheus/client_golang/prometheus/promhttp",
	"go.opentelemetry.io/otel", "google.golang.org/grpc", "google.golang.org/grpc/codes", "google.golang.org/grpc/status",
	"google.golang.org/genproto/googleapis/rpc/errdetails",
}

var variables = map[string]string{
	"engine": "*core.Engine", "ctx": "context.Context", "err": "error", "logger": "*slog.Logger", "identity": "core.Identity",
	"budget": "*core.Budget", "limiter": "*core.Limiter", "lease": "*core.Lease", "t": "*testing.T",
	"mux": "*http.ServeMux", "w": "http.ResponseWriter", "r": "*http.Request",
	"router": "*gin.Engine", "c": "*gin.Context", "authenticate": "gin.HandlerFunc", "identify": "func(*gin.Context) core.Identity",
	"e": "*echo.Echo", "app": "*fiber.App",
}

// nestedModules says which module has a package, by how its path starts.
var nestedModules = map[string][]string{
	"adapters/echo5":  {module + "/adapters/echo5", "github.com/labstack/echo/v5"},
	"adapters/fiber3": {module + "/adapters/fiber3", "github.com/gofiber/fiber/v3"},
	"adapters/grpc":   {module + "/adapters/grpc", "google.golang.org/grpc", "google.golang.org/genproto"},
}

func TestEveryGoBlockCompiles(t *testing.T) {
	compiler := newCompiler(t)
	compiled := 0
	for _, page := range pages(t) {
		text := read(t, page)
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			b := block{page: page, line: strings.Count(text[:at[4]], "\n") + 1, code: text[at[4]:at[5]]}
			if at[2] >= 0 {
				b.given = text[at[2]:at[3]]
			}
			compiled++
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(page), b.line), func(t *testing.T) {
				if err := compiler.check(b); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if compiled == 0 {
		t.Error("found no Go block")
	}
}

func TestAWrongGoBlockIsNoticed(t *testing.T) {
	compiler := newCompiler(t)
	for _, code := range []string{"engine.Open()", "engine.Limiter(7)", "unknown()", "if {", "package main\nimport \"os\""} {
		if compiler.check(block{page: "page.md", line: 1, code: code}) == nil {
			t.Errorf("%q passed", code)
		}
	}
}

type block struct {
	page        string
	line        int
	given, code string
}

// compiler checks types against the packages that the go command builds.
type compiler struct {
	files    *token.FileSet
	importer types.Importer
}

func newCompiler(t *testing.T) compiler {
	files := token.NewFileSet()
	return compiler{files, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		if folder, ours := strings.CutPrefix(path, module); ours {
			_, _ = filepath.Glob(filepath.Join(root, folder, "*.go")) // so that the cache of test results notices a change
		}
		list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path)
		list.Dir, list.Stderr = filepath.Join(root, moduleOf(path)), t.Output()
		file, err := list.Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})}
}

func moduleOf(path string) string {
	for folder, parents := range nestedModules {
		if slices.ContainsFunc(parents, func(parent string) bool { return within(path, parent) }) {
			return folder
		}
	}
	return "."
}

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+`)
	leadingImport = regexp.MustCompile(`^(?:\s*import (?:\((?s:.*?)\n\)|.*))*`)
	topLevel      = regexp.MustCompile(`(?m)^func `)
)

func (c compiler) check(b block) error {
	position := func(offset int) string {
		return fmt.Sprintf("\n//line %s:%d\n", b.page, b.line+strings.Count(b.code[:offset], "\n"))
	}
	if packageClause.MatchString(b.code) {
		return errors.Join(c.mistakes(position(0) + b.code)...)
	}
	imports := leadingImport.FindString(b.code)
	head, rest := position(0)+imports+"\n"+b.given+"\n", position(len(imports))+b.code[len(imports):]
	if topLevel.MatchString(rest) {
		return c.checkFragment(head + rest)
	}
	if c.checkFragment(head+"func _() {"+rest+"\n}") == nil {
		return nil
	}
	return c.checkFragment(head + "func _() error {" + rest + "\nreturn nil\n}")
}

// checkFragment declares the well-known names that a fragment lacks, and lets it leave things unused.
func (c compiler) checkFragment(code string) error {
	var declared []string
	imports, declarations := "", ""
	for {
		mistakes := slices.DeleteFunc(c.mistakes("package p\n"+imports+code+"\n"+declarations), func(err error) bool {
			return strings.Contains(err.Error(), "and not used")
		})
		before := len(declared)
		for _, mistake := range mistakes {
			_, name, _ := strings.Cut(mistake.Error(), "undefined: ")
			if slices.Contains(declared, name) {
				continue
			}
			if path := packageNamed(name); path != "" {
				imports += fmt.Sprintf("import %s %q\n", name, path)
				declared = append(declared, name)
			} else if variables[name] != "" {
				declarations += fmt.Sprintf("var %s %s\n", name, variables[name])
				declared = append(declared, name)
			}
		}
		if len(declared) == before {
			return errors.Join(mistakes...)
		}
	}
}

func packageNamed(name string) string {
	if i := slices.IndexFunc(packagePaths, func(p string) bool { return path.Base(p) == name }); i >= 0 {
		return packagePaths[i]
	}
	return packageNames[name]
}

func (c compiler) mistakes(source string) (mistakes []error) {
	file, err := parser.ParseFile(c.files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return []error{err}
	}
	config := types.Config{Importer: c.importer, Error: func(err error) {
		// What is only given is declared without a body.
		if !strings.Contains(err.Error(), "missing function body") {
			mistakes = append(mistakes, err)
		}
	}}
	_, _ = config.Check("p", c.files, []*ast.File{file}, nil) // Error has been told
	return mistakes
}
