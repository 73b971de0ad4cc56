package report

import (
	"fmt"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
)

func changeTitle(c simulate.Change) string {
	switch {
	case c.Against != "":
		return "Compared with " + c.Against
	case c.Replaces != "":
		return "If " + c.Shadow + " is enforced in place of " + c.Replaces
	}
	return "If " + c.Shadow + " is enforced"
}

// callerList is a sentence that counts some callers, and a table that names the first of them.
type callerList struct {
	Title string
	Table table
}

func changeLists(c simulate.Change) []callerList {
	return []callerList{
		affectedList(c.NewlyRefused, "newly refused", "Refusals", "by "),
		affectedList(c.NewlyFreed, "newly freed", "Refusals before", "were by "),
	}
}

func affectedList(a simulate.Affected, what, refusals, by string) callerList {
	title := quantity(a.Callers, "caller") + " " + what
	if a.Estimated {
		title = "About " + title
	}
	t := table{Head: []string{"Caller", refusals, ""}, Words: 2}
	for _, c := range a.Most {
		t.Rows = append(t.Rows, []string{c.Key, number(c.Refused), by + c.Policy})
	}
	if more := a.Callers - int64(len(a.Most)); more > 0 {
		t.Note = fmt.Sprintf("And %s more, whom --top can name.", number(more))
	}
	if a.Requests > 0 {
		title += fmt.Sprintf("; %s %s among all callers", quantity(a.Requests, "request"), what)
	}
	return callerList{title, t}
}
