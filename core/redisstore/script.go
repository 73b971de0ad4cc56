package redisstore

import (
	"embed"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

// Redis spends time on every line that a call runs, so a batch gets a script of
// only the parts that it needs. lua/main.lua explains how the parts fit together.
//
//go:embed lua/*.lua
var luaFiles embed.FS

// part is one file of the script.
type part struct {
	file string
	// needed reports whether an order needs the part. It is nil where the batch as a whole decides that.
	needed func(*order) bool
	// appendFields writes what the part's "order" section reads, for every order of a batch that has the part.
	appendFields func(e *encoder, o *order)
}

// parts is in the order in which the sections of one stage run.
var parts = []part{
	{file: "record", needed: func(*order) bool { return true }},
	{file: "once"},
	{file: "together"},
	{file: "muldiv", needed: isKind(store.SlidingWindow, store.TokenBucket)},
	{file: "fixed", needed: isKind(store.FixedWindow)},
	{file: "calendar", needed: func(o *order) bool { return o.rule.Calendar != nil }, appendFields: (*encoder).calendar},
	{file: "anchor", needed: func(o *order) bool { return o.rule.Anchored != nil }, appendFields: (*encoder).anchor},
	{file: "rescale", needed: func(o *order) bool { return o.rule.Rescaled != 0 }, appendFields: (*encoder).rescale},
	{file: "sliding", needed: isKind(store.SlidingWindow), appendFields: (*encoder).sliding},
	{file: "bucket", needed: isKind(store.TokenBucket), appendFields: (*encoder).bucket},
	{file: "concurrency", needed: isKind(store.Concurrency)},
	{file: "amend", needed: func(o *order) bool { return !o.deciding() }, appendFields: (*encoder).amend},
	{file: "absorb", needed: func(o *order) bool { return o.verb == store.Add || o.verb == restore }},
	{file: "inspect", needed: func(o *order) bool { return o.verb == inspect }},
	{file: "definitions", needed: isKind(store.FixedWindow), appendFields: (*encoder).definition},
	{file: "lengths", needed: isKind(store.SlidingWindow)},
	{file: "bans", needed: func(o *order) bool { return len(o.rule.Bans) > 0 || o.provisional }, appendFields: (*encoder).bans},
	{file: "turns", needed: func(o *order) bool { return o.line.engine != 0 }, appendFields: (*encoder).turns},
	{file: "wake", needed: func(o *order) bool { return !o.deciding() && (o.comesBackEarly() || o.verb == store.Reset) }},
	{file: "full"},
}

func isKind(kinds ...store.Kind) func(*order) bool {
	return func(o *order) bool { return slices.Contains(kinds, o.rule.Kind) }
}

// partSet has a bit for each of parts.
type partSet uint32

var (
	oncePart     = partNamed("once")
	togetherPart = partNamed("together")
	calendarPart = partNamed("calendar")
	fullPart     = partNamed("full")
)

func partNamed(file string) partSet {
	return 1 << slices.IndexFunc(parts, func(p part) bool { return p.file == file })
}

func partsFor(o *order) (set partSet) {
	for i := range parts {
		if needed := parts[i].needed; needed != nil && needed(o) {
			set |= 1 << i
		}
	}
	return set
}

// script holds its text and hash as arguments of a command, so that no call has to box them.
type script struct {
	text, hash any
	parts      []part
}

var scripts sync.Map // from partSet to *script

func scriptOf(set partSet) *script {
	known, found := scripts.Load(set)
	if !found {
		known, _ = scripts.LoadOrStore(set, assemble(set))
	}
	return known.(*script)
}

func assemble(set partSet) *script {
	s := &script{}
	sections := map[string][]string{}
	for i, p := range parts {
		if set&(1<<i) == 0 {
			continue
		}
		s.parts = append(s.parts, p)
		stage := ""
		for _, line := range luaLines(p.file) {
			if name, starts := strings.CutPrefix(line, "--: "); starts {
				stage = name
			} else {
				sections[stage] = append(sections[stage], line)
			}
		}
	}
	// With this first line, a full server refuses the script before it starts, never halfway.
	text := []string{"#!lua"}
	if set&fullPart != 0 {
		text[0] += " flags=allow-oom"
	}
	source := strings.Join(expand(text, luaLines("main"), sections), "\n")
	s.text, s.hash = source, redis.NewScript(source).Hash()
	return s
}

// expand appends lines to text, with each stage replaced by its sections, and without comments.
func expand(text, lines []string, sections map[string][]string) []string {
	for _, line := range lines {
		if stage, isStage := strings.CutPrefix(line, "--> "); isStage {
			text = expand(text, sections[stage], sections)
		} else if line != "" && !strings.HasPrefix(line, "--") {
			text = append(text, line)
		}
	}
	return text
}

func luaLines(file string) (lines []string) {
	text, err := luaFiles.ReadFile("lua/" + file + ".lua")
	if err != nil {
		panic(err) // parts names a file that is not embedded
	}
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
