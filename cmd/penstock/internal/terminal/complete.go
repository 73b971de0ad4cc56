package terminal

import "github.com/spf13/cobra"

// CompletePaths has the shell offer *.hcl files and folders.
func CompletePaths(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return []cobra.Completion{"hcl"}, cobra.ShellCompDirectiveFilterFileExt
}
