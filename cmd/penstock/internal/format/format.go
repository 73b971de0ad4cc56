// Package format is the verb fmt, which gives files their canonical layout.
package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/dsl"
)

// mostRead is more than dsl.Format takes, so that it refuses what is cut short here.
const mostRead = 8 << 20

type formatter struct {
	OK bool `json:"ok"`
	// Changed lists the files that were rewritten or, with --check, would be.
	Changed []string        `json:"changed"`
	Errors  dsl.Diagnostics `json:"errors"`

	check bool
}

// Command returns the verb.
func Command() *cobra.Command {
	f := formatter{Changed: []string{}, Errors: dsl.Diagnostics{}}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "fmt PATH...",
		Short: "Give policy and scenario files the canonical layout",
		Long: `Rewrite each file in the canonical layout, and list those that changed. A file
that does not parse is reported and left alone.

A PATH is a file, or a folder with *.hcl files. "-" reads standard input and
writes standard output.`,
		Example: `  penstock fmt policies/
  penstock fmt --check policies/`,
		Args:              terminal.Args("PATH..."),
		ValidArgsFunction: terminal.CompletePaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			for _, path := range paths {
				switch {
				case path != "-":
					f.path(path)
				case len(paths) > 1 || (asJSON && !f.check):
					return terminal.Usagef(`"-" writes the file to standard output, so it takes no other PATH, and no --json`)
				default:
					f.note("<stdin>", f.stream(cmd.InOrStdin(), cmd.OutOrStdout()))
				}
			}
			f.OK = len(f.Errors) == 0 && (!f.check || len(f.Changed) == 0)
			return terminal.Conclude(cmd, f, asJSON, f.print, f.OK)
		},
	}
	cmd.Flags().BoolVar(&f.check, "check", false, "change nothing, and fail if a file would change")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

func (f *formatter) note(path string, err error) {
	f.Errors = append(f.Errors, terminal.Diagnostics(path, err)...)
}

func (f *formatter) print(cmd *cobra.Command) {
	for _, path := range f.Changed {
		fmt.Fprintln(cmd.OutOrStdout(), terminal.Safe(path))
	}
	if len(f.Errors) > 0 {
		terminal.PrintError(cmd.ErrOrStderr(), f.Errors)
	}
	if f.check && len(f.Changed) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), terminal.Count(len(f.Changed), "file needs", "files need"), "penstock fmt")
	}
}

func (f *formatter) path(path string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		f.note(path, f.file(path))
		return
	}
	entries, err := os.ReadDir(path)
	found := false
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && strings.EqualFold(filepath.Ext(name), ".hcl") && !strings.HasPrefix(name, ".") {
			file := filepath.Join(path, name)
			found = true
			f.note(file, f.file(file))
		}
	}
	if err == nil && !found {
		err = errors.New("the folder has no *.hcl file")
	}
	f.note(path, err)
}

func (f *formatter) stream(in io.Reader, out io.Writer) error {
	formatted, changed, err := read(in, "<stdin>")
	if err == nil && !f.check {
		_, err = out.Write(formatted)
	} else if changed {
		f.Changed = append(f.Changed, "<stdin>")
	}
	return err
}

func (f *formatter) file(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	formatted, changed, err := read(file, path)
	file.Close() // Windows cannot replace a file that is open
	if changed && !f.check {
		err = replace(path, formatted)
	}
	if changed && err == nil {
		f.Changed = append(f.Changed, path)
	}
	return err
}

func read(in io.Reader, name string) (formatted []byte, changed bool, err error) {
	src, err := io.ReadAll(io.LimitReader(in, mostRead))
	if err != nil {
		return nil, false, err
	}
	formatted, err = dsl.Format(src, name)
	return formatted, err == nil && !bytes.Equal(src, formatted), err
}

// replace renames a whole new file into place, so that neither a crash nor a
// watching engine sees a part of one. A symbolic link stays a link.
func replace(path string, content []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Mode().Perm()&0o200 == 0 { // a rename would not notice
		return errors.New("it is read-only, or not a regular file")
	}
	return atomic.WriteFile(path, bytes.NewReader(content))
}
