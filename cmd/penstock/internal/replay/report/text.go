package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

// Text writes the report for a terminal.
func Text(w io.Writer, r *simulate.Result) error {
	p := printer{style: terminal.StyleOf(w)}
	p.line(p.style.Bold(quantity(r.Requests, "request")) + ", " + period(r))
	if note := enforced(r); note != "" {
		p.line(p.style.Yellow(note))
	}
	for _, warning := range r.Warnings {
		p.line(p.style.Yellow("Warning: " + warning))
	}
	width := len(number(r.Requests))
	for _, t := range totals(r) {
		p.line(fmt.Sprintf("  %*s  %7s  %s", width, t.Count, t.Share, t.Label))
		for _, part := range t.Parts {
			p.line(fmt.Sprintf("  %*s  %7s    %s", width, part.Count, part.Share, part.Label))
		}
	}
	for _, change := range r.Changes {
		p.heading(terminal.Safe(changeTitle(change)))
		for _, list := range changeLists(change) {
			p.line("  " + list.Title)
			p.rows("    ", list.Table)
		}
	}
	p.table("Policies", policyTable(r))
	p.table("Routes", routeTable(r))
	p.table("Limits that would leave callers untouched", demandTable(r))
	for _, policy := range r.Policies {
		p.table("Hit hardest by "+policy.Name, refusedTable(policy))
		p.table("Delayed by "+policy.Name+", but never refused", delayedTable(policy))
		if len(policy.HitHardest)+len(policy.DelayedMost) > 0 {
			p.line("  " + p.style.Faint(terminal.Safe(facts(policy))))
		}
	}
	p.list("Policies that this log cannot fully drive", gaps(r))
	p.list("Notes", r.Notes)
	for _, list := range lineLists(r) {
		p.heading(p.style.Yellow(list.Title))
		for _, line := range list.Lines {
			p.line(terminal.Safe(fmt.Sprintf("  %s:%d: %s", line.Log, line.Number, line.Reason)))
			if line.Text != "" {
				p.line("    " + p.style.Faint(terminal.Safe(line.Text)))
			}
		}
	}
	_, err := io.WriteString(w, p.out.String())
	return err
}

type printer struct {
	out   strings.Builder
	style terminal.Style
}

func (p *printer) line(text string) { p.out.WriteString(text + "\n") }

func (p *printer) heading(title string) { p.line("\n" + p.style.Bold(title)) }

func (p *printer) list(title string, items []string) {
	if len(items) > 0 {
		p.heading(p.style.Yellow(title))
	}
	for _, item := range items {
		p.line("  " + terminal.Safe(item))
	}
}

func (p *printer) table(title string, t table) {
	if len(t.Rows) > 0 {
		p.heading(title)
		p.rows("  ", t)
	}
}

func (p *printer) rows(indent string, t table) {
	if len(t.Rows) == 0 {
		return
	}
	rows, widths := slices.Concat([][]string{t.Head}, t.Rows), make([]int, len(t.Head))
	for _, row := range rows {
		for i := range row {
			row[i] = terminal.Safe(row[i])
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	for n, row := range rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			if t.IsNumber(i) {
				row[i] = padding + cell
			} else {
				row[i] = cell + padding
			}
		}
		text := strings.TrimRight(indent+strings.Join(row, "  "), " ")
		if n == 0 {
			text = p.style.Faint(text)
		}
		p.line(text)
	}
	if t.Note != "" {
		p.line(indent + p.style.Faint(t.Note))
	}
}
