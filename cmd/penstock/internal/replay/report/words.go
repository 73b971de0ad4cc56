// Package report writes the result of a replay for people: as text, and as a page with charts.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
)

// table is shared by both reports. Its first column is a name, and the rest are numbers up to Words.
type table struct {
	Head []string
	Rows [][]string
	// Words is the first of the columns at the end that hold words, or 0 if there are none.
	Words int
	// Note is a sentence to go below the table.
	Note string
}

// IsNumber reports whether a column is aligned to the right.
func (t table) IsNumber(column int) bool { return column > 0 && (t.Words == 0 || column < t.Words) }

var number = humanize.Comma

func percent(part, whole int64) string {
	share := 100 * float64(part) / float64(whole)
	switch {
	case part == 0 || part == whole:
		return fmt.Sprintf("%.0f%%", share)
	case share < 0.01:
		return "<0.01%"
	case share > 99.99:
		return ">99.99%"
	}
	return fmt.Sprintf("%.2f%%", share)
}

func quantity(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func period(r *simulate.Result) string {
	return r.From.Format(time.DateTime) + " to " + r.To.Format(time.DateTime) + " UTC"
}

func seconds(s float64) string {
	return time.Duration(s * float64(time.Second)).Round(time.Millisecond).String()
}

// total is one of the headline figures. Kind names its colour.
type total struct {
	Kind, Label, Count, Share string
	// Parts are among this total's requests, and are not to be added to it.
	Parts []total
}

func totals(r *simulate.Result) []total {
	of := func(kind, label string, n int64) total {
		return total{Kind: kind, Label: label, Count: number(n), Share: percent(n, r.Requests)}
	}
	allowed := of("allowed", "allowed", r.Allowed)
	if r.Delayed > 0 {
		allowed.Parts = append(allowed.Parts, of("delayed", "of those were delayed first", r.Delayed))
	}
	if slices.ContainsFunc(r.Policies, isShadow) {
		allowed.Parts = append(allowed.Parts, of("shadow", "of those a shadow policy would refuse", r.ShadowRefused))
	}
	return []total{allowed, of("refused", "refused", r.Refused)}
}

// enforced says that the figures are not those of the file as it is written.
func enforced(r *simulate.Result) string {
	if len(r.Enforced) == 0 {
		return ""
	}
	return "Made with --enforce. The file has these in shadow mode, and here they are enforced: " + strings.Join(r.Enforced, ", ") + "."
}

func isShadow(p simulate.Policy) bool { return p.Mode == "shadow" }

func policyTable(r *simulate.Result) table {
	t := table{Head: []string{"Policy", "Requests", "Allowed", "Delayed", "Refused", "Callers", "Callers refused"}}
	if r.Delayed > 0 {
		t.Head = append(t.Head, "Callers only delayed")
	}
	t.Words, t.Head = len(t.Head), append(t.Head, "")
	if len(r.Policies) > 1 {
		t.Note = "Rows overlap: a request counts under each policy that applies to it. Allowed includes Delayed, and leaves out what another policy refused."
	}
	for _, p := range r.Policies {
		var remarks []string
		switch {
		case isShadow(p):
			remarks = append(remarks, "shadow: would refuse")
		case p.Mode == "off":
			remarks = append(remarks, "off")
		}
		if len(p.Missing) > 0 {
			remarks = append(remarks, "not fully driven by this log")
		}
		row := []string{
			p.Name, number(p.Requests), number(p.Allowed), number(p.Delayed), number(p.Refused + p.ShadowRefused),
			number(p.Callers), withShare(p.CallersRefused, p.Callers),
		}
		if r.Delayed > 0 {
			row = append(row, withShare(p.CallersDelayed, p.Callers))
		}
		t.Rows = append(t.Rows, append(row, strings.Join(remarks, "; ")))
	}
	return t
}

func withShare(part, whole int64) string {
	if part == 0 {
		return "0"
	}
	// The two may be estimates from different samples.
	return number(part) + " (" + percent(part, max(part, whole)) + ")"
}

func routeTable(r *simulate.Result) table {
	t := table{Head: []string{"Route", "Requests", "Allowed", "Delayed", "Refused", ""}, Words: 5}
	shadow := make(map[string]bool)
	for _, p := range r.Policies {
		shadow[p.Name] = isShadow(p)
	}
	for _, route := range r.Routes {
		var by []string
		for _, name := range slices.Sorted(maps.Keys(route.RefusedBy)) {
			verb := " refused "
			if shadow[name] {
				verb = " would refuse "
			}
			by = append(by, name+verb+number(route.RefusedBy[name]))
		}
		t.Rows = append(t.Rows, []string{
			cmp.Or(route.Pattern, "(no route)"), number(route.Requests), number(route.Allowed), number(route.Delayed), number(route.Refused),
			strings.Join(by, "; "),
		})
	}
	return t
}

func demandTable(r *simulate.Result) table {
	t := table{Head: []string{"Policy", "Callers", "Limit now", "For 99%", "For 99.9%", "For all"}}
	for _, p := range r.Policies {
		for _, d := range p.Demand {
			name, limit := p.Name, "varies"
			if d.Tier != "" {
				name += ", tier " + d.Tier
			}
			if d.Limit != nil {
				limit = number(*d.Limit) + " " + d.Unit
			}
			row := []string{name, number(d.Callers), limit}
			for _, needed := range []int64{d.For99, d.For999, d.ForAll} {
				row = append(row, number(needed)+" "+d.Unit)
			}
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}

func refusedTable(p simulate.Policy) table {
	t := table{Head: []string{"Caller", "Refused", "Delayed", "Limit needed"}}
	if isShadow(p) {
		t.Head[1] = "Would refuse"
	}
	for _, c := range p.HitHardest {
		t.Rows = append(t.Rows, []string{c.Key, number(c.Refused), number(c.Delayed), limitNeeded(p, c)})
	}
	return t
}

func delayedTable(p simulate.Policy) table {
	t := table{Head: []string{"Caller", "Delayed", "Limit needed"}}
	for _, c := range p.DelayedMost {
		t.Rows = append(t.Rows, []string{c.Key, number(c.Delayed), limitNeeded(p, c)})
	}
	return t
}

func limitNeeded(p simulate.Policy, c simulate.Caller) string {
	if c.Peak == 0 || len(p.Demand) == 0 {
		return "unknown"
	}
	return number(c.Peak) + " " + p.Demand[0].Unit
}

// facts is a policy's key, and what its waits and bans came to.
func facts(p simulate.Policy) string {
	text := "Key: " + p.Key + "."
	if p.Delayed > 0 {
		text += fmt.Sprintf(" Delays: %s on average, %s at most.", seconds(p.AverageDelay), seconds(p.LongestDelay))
	}
	if p.Bans > 0 {
		text += " Bans: " + number(p.Bans) + "."
	}
	return text
}

func gaps(r *simulate.Result) (all []string) {
	for _, p := range r.Policies {
		if gaps := p.Gaps(); len(gaps) > 0 {
			all = append(all, p.Name+": "+strings.Join(gaps, " "))
		}
	}
	return all
}

// lineList is some of the lines that one thing is wrong with.
type lineList struct {
	Title string
	Lines []accesslog.Line
}

func lineLists(r *simulate.Result) (lists []lineList) {
	add := func(count int64, what string, lines []accesslog.Line) {
		title := quantity(count, "line") + " " + what
		if count > int64(len(lines)) {
			title += fmt.Sprintf(" (the first %d)", len(lines))
		}
		if count > 0 {
			lists = append(lists, lineList{title, lines})
		}
	}
	add(r.Skipped, "skipped", r.SkippedLines)
	add(r.Late, "replayed late", r.LateLines)
	return lists
}
