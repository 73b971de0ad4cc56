package dsl

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/writers"
)

const (
	pollEvery = 100 * time.Millisecond
	// rereadEvery catches an edit that changes neither a file's size nor its time.
	rereadEvery = 2 * time.Second
	// A change is applied once the files have stood still for a short while, or for a
	// long one if it looks like the first part of a file: see drops.
	shortQuiet = 200 * time.Millisecond
	longQuiet  = 2 * time.Second
	// patience is how long a writer may keep a changed file open before that is reported.
	patience = 10 * time.Second
)

// Watch keeps the engine in step with the file or folder at path, until ctx ends
// or the engine is closed. It returns at once, with an error only if path cannot
// be read. If path already says something else than the engine enforces, that
// counts as a change.
//
// It follows an edit in place, a rename and a swap of symbolic links. A change
// with mistakes leaves the old policies in force, and is logged and counted by
// the engine.
//
// The first part of a file can be a valid file, so a change waits until the files
// stand still and, on Linux, until no process has one open for writing.
// docs/reloading.md has the details.
func Watch(ctx context.Context, engine *core.Engine, path string) error {
	w := &watcher{engine: engine, path: path, writers: writers.NewTracker()}
	w.look(time.Now())
	if err := w.seen.err; err != nil {
		w.writers.Close()
		return err
	}
	if cfg, err := w.seen.config(path, core.Validate); err == nil && reflect.DeepEqual(cfg, engine.Config()) {
		w.handled = w.seen
	}
	go w.run(ctx)
	return nil
}

// watcher polls: it is the one way that sees through links, mounts and network file systems alike.
type watcher struct {
	engine  *core.Engine
	path    string
	writers *writers.Tracker

	stamps []os.FileInfo
	readAt time.Time
	// seen is the latest content, and handled the latest that was applied or refused.
	seen, handled *snapshot
	// stillSince is when the files last changed, and closedSince when a writer was last noticed.
	stillSince, closedSince time.Time
	quiet                   time.Duration // how long seen must stand still; 0 until it has been judged
	complained              bool
}

// snapshot is what a path held at one time.
type snapshot struct {
	sources []source
	err     error
}

func (s *snapshot) equal(other *snapshot) bool {
	return other != nil && fmt.Sprint(s.err) == fmt.Sprint(other.err) && slices.EqualFunc(s.sources, other.sources, func(a, b source) bool {
		return a.name == b.name && bytes.Equal(a.text, b.text)
	})
}

func (s *snapshot) config(path string, check func(core.Config) error) (core.Config, error) {
	if s.err != nil {
		return core.Config{}, s.err
	}
	return configOf(decode(path, s.sources, check))
}

func (w *watcher) run(ctx context.Context) {
	defer w.writers.Close()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.engine.Done():
			return
		case <-ticker.C:
			w.poll(time.Now())
		}
	}
}

func (w *watcher) poll(now time.Time) {
	w.look(now)
	if w.seen == w.handled {
		return
	}
	for _, file := range w.seen.sources {
		if w.writers.Writing(file.name) {
			w.awaitWriter(file.name, now)
			return
		}
	}
	still := min(now.Sub(w.stillSince), now.Sub(w.closedSince))
	if still < max(w.quiet, shortQuiet) {
		return
	}
	// No writer was open just now, so a second reading that agrees with the first is of whole files.
	if w.read(now) {
		return
	}
	cfg, err := w.seen.config(w.path, w.engine.Validate)
	if err == nil && still < longQuiet && drops(w.engine.Config(), cfg) {
		w.quiet = longQuiet
		return
	}
	w.handled = w.seen
	_ = w.engine.ReloadFrom(func() (core.Config, error) { return cfg, err }) // the engine logs and counts a failure
}

func (w *watcher) awaitWriter(file string, now time.Time) {
	w.closedSince = now
	if now.Sub(w.stillSince) < patience || w.complained {
		return
	}
	w.complained, w.handled = true, nil // whatever the writer leaves is reloaded, which clears the error
	_ = w.engine.ReloadFrom(func() (core.Config, error) {
		return core.Config{}, Diagnostics{{
			File: file, Summary: "File still being written",
			Detail: "The policies have changed, but a process has this file open for writing. They are applied once it is closed.",
		}}
	})
}

// look reads the files if they may have changed.
func (w *watcher) look(now time.Time) {
	files, _ := policyFiles(w.path) // read reports the error
	stamps := make([]os.FileInfo, 0, len(files))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamps = append(stamps, info)
		}
	}
	touched := !slices.EqualFunc(stamps, w.stamps, func(a, b os.FileInfo) bool {
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
	w.stamps = stamps
	if touched {
		w.stillSince = now
	}
	if touched || now.Sub(w.readAt) >= rereadEvery {
		w.writers.Follow(files)
		w.read(now)
	}
}

func (w *watcher) read(now time.Time) (changed bool) {
	latest := new(snapshot)
	latest.sources, latest.err = readSources(w.path)
	w.readAt = now
	if latest.equal(w.seen) {
		return false
	}
	if latest.equal(w.handled) {
		latest = w.handled
	}
	w.seen, w.stillSince, w.quiet, w.complained = latest, now, 0, false
	return true
}

// drops reports whether next lacks a policy, a route or a setting that current
// has, as it would if it were the first part of a file.
func drops(current, next core.Config) bool {
	kept := make(map[string]bool, len(next.Policies)+len(next.Routes))
	for _, policy := range next.Policies {
		kept["policy "+policy.Name] = true
	}
	for _, route := range next.Routes {
		kept["route "+route.Pattern] = true
	}
	before, after := reflect.ValueOf(current), reflect.ValueOf(next)
	for i := range before.NumField() {
		if !before.Field(i).IsZero() && after.Field(i).IsZero() {
			return true
		}
	}
	return slices.ContainsFunc(current.Policies, func(p core.Policy) bool { return !kept["policy "+p.Name] }) ||
		slices.ContainsFunc(current.Routes, func(r core.Route) bool { return !kept["route "+r.Pattern] })
}
