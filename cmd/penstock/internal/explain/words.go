package explain

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/core"
)

// numbers are a policy's, a tier's or a request's, spelled out. An empty limit or refill is the algorithm's own.
type numbers struct{ limit, refill, overage string }

func policyNumbers(p core.Policy) numbers {
	return numbers{p.LimitFrom.String(), p.RefillFrom.String(), p.Overage.String()}
}

func tierNumbers(p core.Policy, t core.Tier) numbers {
	inherited := policyNumbers(p)
	if t.Refill != 0 {
		inherited.refill = digits(t.Refill)
	}
	return numbers{
		cmp.Or(t.Limit.String(), inherited.limit), cmp.Or(t.RefillFrom.String(), inherited.refill), cmp.Or(t.Overage.String(), inherited.overage),
	}
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// rate puts an algorithm with some numbers into words.
func rate(algorithm core.Algorithm, n numbers) string {
	or := func(own int64) string { return cmp.Or(n.limit, digits(own)) }
	overage := ""
	if n.overage != "" && n.overage != "0" {
		overage = " and an overage of " + n.overage
	}
	switch a := algorithm.(type) {
	case core.FixedWindow:
		if a.Calendar != "" {
			return fmt.Sprintf("%s per calendar %s (%s)", or(a.Limit), a.Calendar, a.Timezone) + overage
		}
		return fmt.Sprintf("%s per %s", or(a.Limit), period(a.Window)) + overage
	case core.SlidingWindow:
		return fmt.Sprintf("%s per sliding %s", or(a.Limit), period(a.Window))
	case core.TokenBucket:
		return fmt.Sprintf("a burst of %s, then %s per %s", or(a.Limit), cmp.Or(n.refill, digits(a.Refill)), period(a.Period))
	case core.Concurrency:
		return or(a.Limit) + " at once"
	}
	return fmt.Sprint(algorithm)
}

// duration uses the largest unit that leaves no fraction.
func duration(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}} {
		if d%unit.length == 0 {
			return terminal.Count(int64(d/unit.length), unit.name, unit.name+"s")
		}
	}
	return d.String()
}

func period(d time.Duration) string { return strings.TrimPrefix(duration(d), "1 ") }

// notes says what a policy does beyond counting.
func notes(p core.Policy) []string {
	notes := []string{}
	add := func(holds bool, format string, args ...any) {
		if holds {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	var bans []string
	for _, ban := range p.Ban {
		bans = append(bans, duration(ban))
	}
	var percents []string
	for _, percent := range p.Notify {
		percents = append(percents, strconv.Itoa(percent)+"%")
	}
	order := strings.ReplaceAll(string(cmp.Or(p.Queue.Order, core.OldestFirst)), "_", " ")
	add(p.Mode == core.Off, "off: counts and refuses nothing")
	add(p.Mode == core.Shadow, "shadow: counts, but never refuses or delays")
	add(p.When.IsSet(), "only when %s", p.When)
	add(p.Anchor.IsSet(), "periods start on the day and time of %s", p.Anchor)
	add(len(percents) > 0, "notifies at %s of the limit", strings.Join(percents, " and "))
	add(p.IPv6Prefix != 0, "counts IPv6 addresses by their /%d", p.IPv6Prefix)
	add(p.BeforeAuth, "enforced before authentication")
	add(p.Cost.IsSet(), "a request costs %s", p.Cost)
	add(p.Estimate.IsSet(), "reserves %s, until the handler settles the real cost", p.Estimate)
	add(len(p.CountStatus) > 0, "only responses with status %s count", strings.Join(p.CountStatus, " or "))
	add(p.Queue.Limit > 0, "%d may wait up to %s, %s", p.Queue.Limit, duration(cmp.Or(p.Queue.Timeout, time.Minute)), order)
	add(len(bans) > 0, "using up the limit brings a ban of %s", strings.Join(bans, ", then "))
	add(p.Scope == core.Instance, "counted by each instance alone")
	add(p.OnStoreError == core.FailAllow, "lets requests through if the store fails")
	add(p.OnStoreError == core.FailReject, "answers 503 if the store fails")
	add(p.Reject.Status != 0, "refuses with status %d", p.Reject.Status)
	add(len(p.Reject.Headers) > 0, "sets %s on a refusal", strings.Join(slices.Sorted(maps.Keys(p.Reject.Headers)), ", "))
	return notes
}

// page writes headings, and under each some rows in columns.
type page struct {
	*tabwriter.Writer
	style terminal.Style
}

func newPage(w io.Writer) page {
	return page{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), terminal.StyleOf(w)}
}

func (p page) heading(text string) { fmt.Fprintln(p, p.style.Bold(terminal.Safe(text))) }

func (p page) gap() { fmt.Fprintln(p) }

func (p page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = terminal.Safe(cell)
	}
	fmt.Fprintln(p, "  "+strings.Join(cells, "\t"))
}
