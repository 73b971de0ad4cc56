// Package terminal holds what the verbs of the penstock command share: exit
// codes, colour, JSON reports, and making outside text safe to print.
package terminal

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// The command's exit codes.
const (
	ExitOK     = 0
	ExitFailed = 1 // the files are at fault
	ExitUsage  = 2 // the command line is
)

// errReported is returned for a verb that has failed and has already said why.
var errReported = errors.New("already reported")

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error for a mistake on the command line.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Run executes root, prints its error if it has one, and returns the exit
// code. An error is one of usage if it comes from Usagef, or from cobra's own
// checks of verbs, flags and arguments.
func Run(root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	started := false
	noteStart(root, &started)

	cmd, err := root.ExecuteC()
	if err == nil {
		return ExitOK
	}
	stderr := root.ErrOrStderr()
	if !errors.Is(err, errReported) {
		PrintError(stderr, err)
	}
	if _, usage := errors.AsType[usageError](err); usage || !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return ExitUsage
	}
	return ExitFailed
}

// noteStart arranges for *started to be set once a verb's own code runs.
// Cobra's errors have no type, but all of them come before that.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, verb := range cmd.Commands() {
		noteStart(verb, started)
	}
}

// Args requires one argument for each name, such as "PATH", and says which is
// missing. A name in brackets is optional; one with "..." may be repeated.
func Args(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		for i, name := range names {
			if i >= len(args) && name[0] != '[' {
				return Usagef("missing %s", strings.TrimSuffix(name, "..."))
			}
			if strings.Contains(name, "...") {
				return nil
			}
		}
		if len(args) > len(names) {
			return Usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
