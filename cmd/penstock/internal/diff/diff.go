// Package diff is the verb that says what a new version of a policy file changes.
package diff

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
)

type report struct {
	Changes  []change       `json:"changes"`
	Restarts []core.Restart `json:"starts_afresh"`
}

// Command returns the verb.
func Command() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Say what a new policy file changes, and which counts it would lose",
		Long: `List what differs between two policy files or folders, and the policies under which
every caller would start afresh. If there is such a policy, the exit code is 1.`,
		Example:           `  penstock diff deployed/shop.hcl shop.hcl`,
		Args:              terminal.Args("OLD", "NEW"),
		ValidArgsFunction: terminal.CompletePaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			r, err := compareFiles(paths[0], paths[1])
			if err != nil {
				return err
			}
			return terminal.Conclude(cmd, r, asJSON, r.print, len(r.Restarts) == 0)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func compareFiles(oldPath, newPath string) (*report, error) {
	old, err := dsl.Read(oldPath)
	if err != nil {
		return nil, err
	}
	next, err := dsl.Read(newPath)
	if err != nil {
		return nil, err
	}
	restarts, err := core.Restarts(old.Config, next.Config)
	if err != nil {
		return nil, err
	}
	// In JSON, an empty list should not be null.
	r := &report{Changes: []change{}, Restarts: []core.Restart{}}
	r.Changes = append(r.Changes, changes(old.Config, next.Config)...)
	r.Restarts = append(r.Restarts, restarts...)
	return r, nil
}

func (r *report) print(cmd *cobra.Command) {
	out := cmd.OutOrStdout()
	style := terminal.StyleOf(out)
	subject := ""
	for _, c := range r.Changes {
		if c.Subject != subject {
			subject = c.Subject
			fmt.Fprintln(out, style.Bold(terminal.Safe(subject)))
		}
		fmt.Fprintln(out, " ", terminal.Safe(c.Text))
	}
	if len(r.Changes) > 0 {
		fmt.Fprintln(out)
	}
	for _, restart := range r.Restarts {
		fmt.Fprintf(out, "%s policy %q, because %s\n", style.Red("starts afresh:"), restart.Policy, terminal.Safe(restart.Cause))
	}
	if len(r.Restarts) == 0 {
		fmt.Fprintf(out, "%s %s, and no policy starts afresh\n", style.Green("ok:"), terminal.Count(len(r.Changes), "change", "changes"))
	}
}
