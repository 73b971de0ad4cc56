package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// action is a change to one budget.
type action struct {
	name string
	// objection says why the change would have no effect on a budget, or is nil.
	objection func(*target, *budgetState) error
	do        func(context.Context, *decide.Decider, *decide.Charge, query) error
	// starts is the kind of measure that the action puts in force, if it lasts for a time.
	starts directory.Kind
	lasts  bool
	// ends are the kinds that it lifts.
	ends []directory.Kind
	// outlastsOutage says that the engine passes the change on to a store that has failed, once that is back.
	outlastsOutage bool
}

var (
	bansAndBlocks = []directory.Kind{directory.Ban, directory.Block}

	reset = action{name: "reset", objection: objectToReset, ends: bansAndBlocks,
		do: func(ctx context.Context, d *decide.Decider, c *decide.Charge, _ query) error { return d.Reset(ctx, c) }}
	unban = action{name: "unban", ends: bansAndBlocks,
		do: func(ctx context.Context, d *decide.Decider, c *decide.Charge, _ query) error { return d.Unban(ctx, c) }}
	block = action{name: "block", objection: objectToBlock, starts: directory.Block, lasts: true,
		do: func(ctx context.Context, d *decide.Decider, c *decide.Charge, q query) error {
			return d.Block(ctx, c, q.duration())
		}}
	override = action{name: "override", objection: objectToOverride, starts: directory.Override, lasts: true, outlastsOutage: true,
		do: func(ctx context.Context, d *decide.Decider, c *decide.Charge, q query) error {
			return d.Override(ctx, c, *q.Limit, d.Now().Add(q.duration()))
		}}
	clearOverride = action{name: "clear_override", ends: []directory.Kind{directory.Override}, outlastsOutage: true,
		do: func(ctx context.Context, d *decide.Decider, c *decide.Charge, _ query) error {
			return d.ClearOverride(ctx, c)
		}}
)

const longestMeasure = 400 * 24 * time.Hour

func (q query) duration() time.Duration { return time.Duration(q.Seconds) * time.Second }

func objectToReset(t *target, s *budgetState) error {
	if t.policy.CountsOverTime() || s.Ban != nil {
		return nil
	}
	return fmt.Errorf("policy %q limits concurrency, so there is no use to forget: permits come back as requests end. An override gives the caller more", s.Policy)
}

func objectToBlock(t *target, s *budgetState) error {
	if t.policy.Shadow || t.policy.Idle {
		return fmt.Errorf("policy %q is not enforced and refuses nobody: block the caller under another", s.Policy)
	}
	return objectToOverride(t, s)
}

func objectToOverride(_ *target, s *budgetState) error {
	if s.Verdict.Status != exempt {
		return nil
	}
	return exemptError{fmt.Errorf("policy %q does not count this caller, because %s, so this would have no effect", s.Policy, s.Verdict.Because)}
}

// exemptError is an objection that the operator may overrule, as the caller's next request may not be exempt.
type exemptError struct{ error }

// actionsFor lists the actions that would change something.
func actionsFor(t *target, s *budgetState, r *reading) []string {
	names := []string{}
	if s.Scope == scopeFallback && !t.countsInMemory() {
		return names
	}
	offer := func(a action, useful bool) {
		if useful && (a.objection == nil || a.objection(t, s) == nil) {
			names = append(names, a.name)
		}
	}
	offer(reset, r.Used > 0 && t.policy.CountsOverTime())
	offer(unban, s.Ban != nil)
	offer(block, true)
	offer(override, true)
	offer(clearOverride, s.Override != nil)
	return names
}

// remedyOf is the least that lets a refused caller in. A reset also forgets use
// that may be billed, so it is the remedy only where ending the ban is not enough.
func remedyOf(t *target, s *budgetState, readings []reading) string {
	if s.Verdict.Status != refused || (s.Scope == scopeFallback && !t.countsInMemory()) {
		return ""
	}
	all := func(holds func(reading) bool) bool {
		return !slices.ContainsFunc(readings, func(r reading) bool { return !holds(r) })
	}
	neverFits := all(func(r reading) bool { return r.NeverFits && !r.guessed })
	switch {
	case s.Ban != nil && (!t.policy.CountsOverTime() || !all(func(r reading) bool { return !r.HasRoom && !r.guessed })):
		return unban.name
	case t.policy.CountsOverTime() && !neverFits:
		return reset.name
	case s.Override != nil:
		return clearOverride.name
	}
	return ""
}

// check finds the faults of a query that need no look at the budget.
func (a action) check(q query) error {
	switch {
	case a.lasts && q.Seconds == 0:
		return fmt.Errorf(`"seconds" must say how long the %s lasts`, a.name)
	case a.lasts && q.duration() > longestMeasure:
		return fmt.Errorf("the %s can last 400 days at most", a.name)
	case a.name == override.name && (q.Limit == nil || *q.Limit < 0 || *q.Limit > plan.MaxLimit):
		return fmt.Errorf(`"limit" must be the caller's new limit, from 0 to %d`, plan.MaxLimit)
	}
	return nil
}

// serve carries the action out, logs it, and answers with the budget as it is then.
func (a action) serve(h *Handler, r *http.Request) (any, error) {
	q, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	t, err := h.targetOf(q)
	if err != nil {
		return nil, err
	}
	if err := a.check(q); err != nil {
		return nil, err
	}
	// A change is not to be left half done because the operator closed the page.
	ctx := context.WithoutCancel(r.Context())
	if err := a.object(ctx, h, t, q); err != nil {
		return nil, err
	}

	o := h.outlookOf(t)
	err = a.do(ctx, h.decider, t.charge(h.decider, t.firstChoice(&o), 1), q)
	// Memory is changed first, and is what this instance goes by while the store fails.
	onlyHere := errors.Is(err, core.ErrStoreUnavailable) && (t.countsInMemory() || a.outlastsOutage)
	a.log(h, r, t, q, err, onlyHere)
	if err != nil && !onlyHere {
		return nil, err
	}
	listErr := a.list(ctx, h, t, q, directory.Shorten(h.operator(r)), onlyHere)
	s, readErr := h.findAndDescribe(ctx, t)
	if readErr != nil {
		return nil, fmt.Errorf("the %s was done, but the budget cannot be read: %w", a.name, readErr)
	}
	if onlyHere {
		return nil, partialFailure{fmt.Errorf("done on this instance only. %s. The cause: %w", a.afterOutage(), err), &s}
	}
	s.Warning = a.warning(h, t, &s, listErr)
	return s, nil
}

func (a action) afterOutage() string {
	if a.outlastsOutage {
		return "The others follow when the store is back"
	}
	return "Repeat it when the store is back"
}

// object keeps an operator from believing in a change that would change nothing.
func (a action) object(ctx context.Context, h *Handler, t *target, q query) error {
	if a.objection == nil {
		return nil
	}
	s, err := h.findAndDescribe(ctx, t)
	if err != nil {
		return err
	}
	err = a.objection(t, &s)
	if _, overrulable := errors.AsType[exemptError](err); err == nil || (overrulable && q.Force) {
		return nil
	}
	return failure{http.StatusConflict, err}
}

func (a action) log(h *Handler, r *http.Request, t *target, q query, err error, onlyHere bool) {
	attrs := []slog.Attr{
		slog.String("action", a.name), slog.String("policy", t.policy.Name), slog.String("key", spell(h.names.show(t.Parts))),
		slog.String("operator", directory.Shorten(h.operator(r))), h.client(r),
	}
	if a.lasts {
		attrs = append(attrs, slog.Duration("for", q.duration()))
	}
	if a.name == override.name {
		attrs = append(attrs, slog.Int64("limit", *q.Limit))
	}
	if q.Note != "" {
		attrs = append(attrs, slog.String("note", t.scrub(q.Note, q.Search)))
	}
	if err != nil {
		attrs = append(attrs, slog.Any("error", err), slog.Bool("done_on_this_instance", onlyHere))
		h.engine.Logger().LogAttrs(r.Context(), slog.LevelError, "penstock: an operator's change failed", attrs...)
		return
	}
	h.engine.Logger().LogAttrs(r.Context(), slog.LevelWarn, "penstock: an operator changed a budget", attrs...)
}

// list brings the directory up to date with an action that has been done.
func (a action) list(ctx context.Context, h *Handler, t *target, q query, operator string, onlyHere bool) error {
	now := h.decider.Now()
	e := directory.Entry{Subject: t.Subject, At: now, Until: now}
	var errs []error
	put := func() {
		if onlyHere && !a.outlastsOutage {
			h.decider.Directory.Keep(e)
		} else {
			errs = append(errs, h.decider.ListNow(ctx, t.policy, e))
		}
	}
	for _, e.Kind = range a.ends {
		put()
	}
	if !a.lasts {
		return nil // an entry that stays is harmless, as each is checked before it is shown
	}
	e.Kind, e.Until, e.Operator, e.Note = a.starts, now.Add(q.duration()), operator, t.scrub(q.Note, q.Search)
	put()
	return errors.Join(errs...)
}

var noteWord = regexp.MustCompile(`[^\s,;()"'<>]*[^\s,;()"'<>.:!?]`)

// scrub takes the caller's own values out of a note, which goes to the store and the log.
func (t *target) scrub(note, search string) string {
	isCallers := func(text string) bool { return t.HasAny([]directory.Fingerprint{directory.FingerprintOf(text)}) }
	if whole := splitTerms(search); len(whole) > 1 && isCallers(whole[0]) {
		note = regexp.MustCompile("(?i)"+regexp.QuoteMeta(whole[0])).ReplaceAllLiteralString(note, "[caller]")
	}
	return noteWord.ReplaceAllStringFunc(note, func(word string) string {
		if isCallers(word) {
			return "[caller]"
		}
		return word
	})
}

// warning says where an action that has been done falls short of what an operator would expect.
func (a action) warning(h *Handler, t *target, s *budgetState, listErr error) string {
	switch {
	case listErr != nil:
		return "it is in force, but other instances may not list it: " + message(listErr)
	case a.name != block.name && s.Verdict.Status == refused:
		return "the caller is still refused, because " + s.Verdict.Because
	case a.lasts && s.Verdict.Status == exempt:
		return "it has no effect while " + s.Verdict.Because
	case a.lasts && s.LastRequest.IsZero() && !t.isLimiters() && h.decider.Version().Plan.MayExempt(t.policy.Policy):
		return "it has no effect on requests that the policy exempts, and this instance has seen none from the caller to tell by"
	}
	return ""
}
