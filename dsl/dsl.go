// Package dsl reads policy files, which are written in HCL, and follows them as they change.
//
// Start with [Open], which gives an engine for an adapter to mount:
//
//	engine, err := dsl.Open("limits.hcl")
//	if err != nil {
//		log.Fatal(err) // names the file, the line and the fix of each mistake
//	}
//	defer engine.Close()
//
// A path is a file, or a folder whose files are merged. To put each saved change in
// force, add [Watch]. For a file that is embedded in the program, use [Parse] and [core.New].
//
// The error for a file with mistakes is a [Diagnostics]. The language is described
// in docs/language.md, and package scenario tests what a file does.
package dsl

import (
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// Diagnostic is one mistake or warning. Its fields, which have JSON names, are
// File, Line, Column, EndLine, EndColumn, Subject (the block), Summary, Detail
// (the fix) and Source (the line). Line is 0 if it is about the whole file.
type Diagnostic = syntax.Diagnostic

// Diagnostics is an error that lists every mistake, in file order.
type Diagnostics = syntax.Diagnostics

// Open returns an engine that enforces the policies at path.
func Open(path string, opts ...core.Option) (*core.Engine, error) {
	var engine *core.Engine
	_, err := read(path, func(cfg core.Config) (err error) {
		engine, err = core.New(cfg, opts...)
		return err
	})
	return engine, err
}

// Load returns the config at path.
func Load(path string) (core.Config, error) { return configOf(Read(path)) }

// Parse returns the config in src, such as an embedded file. The filename is for diagnostics.
func Parse(src []byte, filename string) (core.Config, error) {
	return configOf(decode(filename, []source{{filename, src}}, core.Validate))
}

// Read is Load for tools, which have more to say about a file's lines.
func Read(path string) (*Document, error) { return read(path, core.Validate) }

// Reload puts the policies at path in force. If they have mistakes the old ones
// stay, and the error is also logged and counted by the engine.
func Reload(engine *core.Engine, path string) error {
	return engine.ReloadFrom(func() (core.Config, error) { return configOf(read(path, engine.Validate)) })
}

// Format returns a policy or scenario file in the canonical layout. It is an error if its syntax is wrong.
func Format(src []byte, filename string) ([]byte, error) { return syntax.Format(src, filename) }

func read(path string, check func(core.Config) error) (*Document, error) {
	sources, err := readSources(path)
	if err != nil {
		return nil, err
	}
	return decode(path, sources, check)
}

func configOf(doc *Document, err error) (core.Config, error) {
	if err != nil {
		return core.Config{}, err
	}
	return doc.Config, nil
}
