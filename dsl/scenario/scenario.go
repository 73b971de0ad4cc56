// Package scenario tests policy files. A scenario sends requests to a real engine
// on a manual clock, and says what should happen to them.
//
// To test shop.hcl, write shop.test.hcl beside it:
//
//	scenario "the 101st request is refused" {
//	  request "GET /api/items" {
//	    repeat = 101
//	    expect = { allowed = 100, refused = 1 }
//	  }
//	}
//
// Then have [Run] run all the scenario files of a folder from a Go test:
//
//	func TestPolicies(t *testing.T) { scenario.Run(t, "policies") }
//
// Tools use [Load] and [Scenario.Run] instead. The steps are described in docs/testing.md.
package scenario

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// Suffix ends the name of every scenario file.
const Suffix = ".test.hcl"

// IsFile reports whether a path has the name of a scenario file.
func IsFile(path string) bool {
	return len(path) >= len(Suffix) && strings.EqualFold(path[len(path)-len(Suffix):], Suffix)
}

// Scenario is one scenario block, checked and ready to run.
type Scenario struct {
	Name string
	// File and Line say where it starts.
	File string
	Line int

	config     core.Config
	start      time.Time
	beforeAuth bool
	steps      []step
	sources    *syntax.Report
}

// Run runs the scenarios that [Find] finds at path, each as a subtest.
func Run(t *testing.T, path string, opts ...core.Option) {
	t.Helper()
	files, err := Find(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			scenarios, err := Load(file)
			if err != nil {
				t.Fatalf("\n%v", err)
			}
			for _, s := range scenarios {
				t.Run(s.Name, func(t *testing.T) {
					if err := s.Run(opts...); err != nil {
						t.Errorf("\n%v", err)
					}
				})
			}
		})
	}
}

// Find lists the scenario files for a path: the file itself, the one beside a
// policy file, or all in a folder and below it. To find none is an error.
func Find(path string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, syntax.Unreadable(path, err)
	case info.IsDir():
		return findBelow(path)
	case IsFile(path):
		return []string{path}, nil
	}
	beside := strings.TrimSuffix(path, filepath.Ext(path)) + Suffix
	if _, err := os.Stat(beside); err != nil {
		return nil, dsl.Diagnostics{{File: path, Summary: "No scenarios", Detail: "Write them in " + beside + "."}}
	}
	return []string{beside}, nil
}

func findBelow(folder string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && IsFile(name):
			files = append(files, filepath.Join(folder, name))
		}
		return nil
	})
	if err != nil {
		return nil, syntax.Unreadable(folder, err)
	}
	if len(files) == 0 {
		return nil, dsl.Diagnostics{{File: folder, Summary: "No scenarios", Detail: "The folder has no *.test.hcl file. Write shop.test.hcl to test shop.hcl."}}
	}
	return files, nil
}
