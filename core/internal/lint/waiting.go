package lint

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// warnOfChosenRank reports a queue in which callers can put themselves first.
func warnOfChosenRank(p *plan.Policy, at problem.Place) {
	// A path, a parameter or the host picks out the work that is asked for.
	free := []expr.Op{expr.Header, expr.Query, expr.Cookie, expr.Body, expr.Bearer}
	if source, _ := decidingSource(p.Queue.Priority); source.Reads(free...) {
		warnCallerDecides(at.In("queue.priority"), source, "choose its own priority")
	}
	if source, _ := decidingSource(p.Queue.Weight); source.Reads(free...) {
		warnCallerDecides(at.In("queue.weight"), source, "choose its own share")
	}
}

// warnOfSiteWideReservation reports a count of 401s or 404s that has all of a site's
// ordinary requests reserve a place. One that reads the body is taken for a login's.
func warnOfSiteWideReservation(whole *plan.Plan, p *plan.Policy, at problem.Place) {
	const ok, unauthorized, notFound = 200, 401, 404
	countsFailures := !p.Counts(ok) && (p.Counts(unauthorized) || p.Counts(notFound))
	if !countsFailures || p.Unreserved || p.Estimates || p.Reads(expr.Body) {
		return
	}
	coversPages := func(r plan.Route) bool {
		anyPath := strings.HasSuffix(r.Text, "*") || strings.HasSuffix(r.Text, "...}")
		reads := strings.HasPrefix(r.Text, "/") || strings.HasPrefix(r.Text, "GET ")
		return anyPath && reads && slices.Contains(r.Policies, p)
	}
	if slices.Contains(whole.Global, p) || slices.ContainsFunc(whole.Routes, coversPages) {
		at.In("count_status").Report("Reservation on every page",
			"Each request reserves a place until its status is known. So a caller's parallel requests wait for each other, and one that is abandoned counts. Unless this guards a password, set reserve = false.")
	}
}
