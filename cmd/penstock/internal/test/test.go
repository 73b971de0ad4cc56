// Package test is the verb that runs scenario files.
package test

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/scenario"
)

type report struct {
	OK        bool     `json:"ok"`
	Passed    int      `json:"passed"`
	Failed    int      `json:"failed"`
	Scenarios []result `json:"scenarios"`
	// Errors are the mistakes that kept scenarios from running.
	Errors dsl.Diagnostics `json:"errors"`
}

type result struct {
	File     string          `json:"file"`
	Line     int             `json:"line"`
	Name     string          `json:"name"`
	OK       bool            `json:"ok"`
	Failures dsl.Diagnostics `json:"failures,omitempty"`
}

// Command returns the verb.
func Command() *cobra.Command {
	var only string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "test PATH...",
		Short: "Run the scenarios that test policy files",
		Long: `Run scenarios against the real engine, on a clock that moves only when they say.
shop.test.hcl tests shop.hcl, and holds blocks such as this:

  scenario "the eleventh request is refused" {
    request "GET /api/products" {
      repeat = 11
      expect = { allowed = 10, refused = 1, retry_after = "1m" }
    }
  }

A PATH is a scenario file, the policy file that it tests, or a folder to search.`,
		Example: `  penstock test shop.hcl
  penstock test policies/ --run lockout`,
		Args:              terminal.Args("PATH..."),
		ValidArgsFunction: terminal.CompletePaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			filter, err := regexp.Compile(only)
			if err != nil {
				return terminal.Usagef("--run: %w", err)
			}
			r := run(paths, filter)
			if len(r.Scenarios)+len(r.Errors) == 0 {
				return terminal.Usagef("--run: no scenario's name matches %q", only)
			}
			return terminal.Conclude(cmd, r, asJSON, r.print, r.OK)
		},
	}
	cmd.Flags().StringVar(&only, "run", "", "run only the scenarios whose name matches this `regexp`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func run(paths []string, filter *regexp.Regexp) *report {
	r := &report{Scenarios: []result{}, Errors: dsl.Diagnostics{}}
	done := make(map[string]bool) // *.hcl names each scenario file twice
	for _, path := range paths {
		files, err := scenario.Find(path)
		r.Errors = append(r.Errors, terminal.Diagnostics(path, err)...)
		for _, file := range files {
			if !done[filepath.Clean(file)] {
				done[filepath.Clean(file)] = true
				r.runFile(file, filter)
			}
		}
	}
	r.OK = r.Failed+len(r.Errors) == 0
	return r
}

func (r *report) runFile(file string, filter *regexp.Regexp) {
	scenarios, err := scenario.Load(file)
	r.Errors = append(r.Errors, terminal.Diagnostics(file, err)...)
	for _, s := range scenarios {
		if !filter.MatchString(s.Name) {
			continue
		}
		err := s.Run()
		r.Scenarios = append(r.Scenarios, result{s.File, s.Line, s.Name, err == nil, terminal.Diagnostics(file, err)})
		if err == nil {
			r.Passed++
		} else {
			r.Failed++
		}
	}
}

func (r *report) print(cmd *cobra.Command) {
	out := cmd.OutOrStdout()
	style := terminal.StyleOf(out)
	var failures dsl.Diagnostics
	for i, s := range r.Scenarios {
		if i == 0 || s.File != r.Scenarios[i-1].File {
			fmt.Fprintln(out, style.Bold(terminal.Safe(s.File)))
		}
		mark := style.Green("ok  ")
		if !s.OK {
			mark = style.Red("FAIL")
		}
		fmt.Fprintln(out, " ", mark, terminal.Safe(s.Name))
		failures = append(failures, s.Failures...)
	}
	if len(r.Scenarios) > 0 {
		fmt.Fprintln(out)
	}
	terminal.PrintDiagnostics(out, style.Red("FAIL:"), failures)
	summary := fmt.Sprintf("%d passed, %d failed", r.Passed, r.Failed)
	if len(r.Errors) > 0 {
		terminal.PrintError(cmd.ErrOrStderr(), r.Errors)
		summary += ", " + terminal.Count(len(r.Errors), "error", "errors")
	}
	fmt.Fprintln(out, summary)
}
