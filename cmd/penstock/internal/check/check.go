// Package check is the verb that reports a policy file's mistakes and warnings.
package check

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/scenario"
)

type report struct {
	OK        bool            `json:"ok"`
	Policies  int             `json:"policies"`
	Routes    int             `json:"routes"`
	Scenarios int             `json:"scenarios"`
	Errors    dsl.Diagnostics `json:"errors"`
	Warnings  []warning       `json:"warnings"`
}

// Command returns the verb.
func Command() *cobra.Command {
	var strict, asJSON bool
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Report mistakes and warnings in policy files",
		Long: `Load each PATH as a program would, and report its mistakes. Warn about what is
valid but probably not meant, such as a policy that no route uses.

A PATH is a policy file, a folder whose files are merged, or a scenario file.
To accept a warning, put "# penstock:allow NAME" on its line or the line above.`,
		Example: `  penstock check shop.hcl
  penstock check --strict policies/*.hcl`,
		Args:              terminal.Args("PATH..."),
		ValidArgsFunction: terminal.CompletePaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			r := report{Errors: dsl.Diagnostics{}, Warnings: []warning{}}
			for _, path := range paths {
				r.Errors = append(r.Errors, terminal.Diagnostics(path, r.add(path))...)
			}
			r.OK = len(r.Errors) == 0 && (!strict || len(r.Warnings) == 0)
			return terminal.Conclude(cmd, r, asJSON, r.print, r.OK)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func (r *report) add(path string) error {
	if scenario.IsFile(path) {
		scenarios, err := scenario.Load(path)
		r.Scenarios += len(scenarios)
		return err
	}
	doc, err := dsl.Read(path)
	if err != nil {
		return err
	}
	r.Policies += len(doc.Config.Policies)
	r.Routes += len(doc.Config.Routes)
	warnings, err := unaccepted(doc.Locate(core.Warnings(doc.Config)))
	r.Warnings = append(r.Warnings, warnings...)
	return err
}

func (r *report) print(cmd *cobra.Command) {
	out := cmd.OutOrStdout()
	style := terminal.StyleOf(out)
	if len(r.Errors) > 0 {
		terminal.PrintError(cmd.ErrOrStderr(), r.Errors)
	}
	for _, w := range r.Warnings {
		terminal.PrintDiagnostics(out, style.Yellow("warning["+w.Name+"]:"), dsl.Diagnostics{w.Diagnostic})
	}
	if len(r.Warnings) > 0 {
		fmt.Fprintln(out, style.Faint(`To accept a warning, put "# penstock:allow `+r.Warnings[0].Name+`" or the like on its line, or the line above.`))
	}
	verdict := style.Green("ok:")
	if !r.OK {
		verdict = style.Red("failed:")
	}
	var counts []string
	if len(r.Errors) > 0 {
		counts = append(counts, terminal.Count(len(r.Errors), "error", "errors"))
	}
	if r.Policies > 0 {
		counts = append(counts, terminal.Count(r.Policies, "policy", "policies"), terminal.Count(r.Routes, "route", "routes"),
			terminal.Count(len(r.Warnings), "warning", "warnings"))
	}
	if r.Scenarios > 0 {
		counts = append(counts, terminal.Count(r.Scenarios, "scenario", "scenarios")+" (not run)")
	}
	fmt.Fprintln(out, verdict, strings.Join(counts, ", "))
}
