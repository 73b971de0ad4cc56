package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
)

// query is the body of a look-up or an action. It names the caller by one of Row, Values and LimiterKey.
type query struct {
	Policy     string            `json:"policy"`
	Row        string            `json:"row"`
	Values     map[string]string `json:"values"`
	LimiterKey string            `json:"limiter_key"`
	// Seconds is the length of a block. Its type keeps it from overflowing a Duration.
	Seconds uint32 `json:"seconds"`
}

func readQuery(r *http.Request) (query, error) {
	var q query
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&q)
	if err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			err = nil
		} else if err == nil {
			err = errors.New("more follows the object")
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return q, failf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxRequestBody)
	} else if err != nil {
		return q, fmt.Errorf(`the body must be JSON such as {"policy": "api", "values": {"user": "ann"}}: %w`, err)
	}
	byRow, byValues, byLimiter := q.Row != "", len(q.Values) > 0, q.LimiterKey != ""
	if byRow && (byValues || byLimiter) || byValues && byLimiter {
		return q, errors.New(`give only one of "row", "values" and "limiter_key"`)
	}
	return q, nil
}

// budget finds what q names under q.Policy.
func (h *Handler) budget(q query) (*core.Budget, error) {
	if q.Policy == "" {
		return nil, errors.New(`"policy" is missing`)
	}
	info, err := h.engine.PolicyInfo(q.Policy)
	if err != nil {
		return nil, failure{http.StatusNotFound, err}
	}
	if q.Row != "" {
		return h.budgetOfRow(q.Policy, q.Row)
	}
	b, err := h.engine.Budget(q.Policy, core.Caller{Values: q.Values, LimiterKey: q.LimiterKey})
	if err != nil || len(pick(q.Values, info.OtherInputs)) > 0 {
		return b, err
	}
	// The operator seldom knows the caller's tier, but the latest refusal does.
	if inTier, err := h.budgetOfRow(q.Policy, h.names.hash(b.Key()...)); err == nil {
		return inTier, nil
	}
	return b, nil
}

// pick returns the values of some inputs.
func pick(values map[string]string, inputs []string) map[string]string {
	picked := maps.Clone(values)
	maps.DeleteFunc(picked, func(name, _ string) bool {
		return !slices.ContainsFunc(inputs, func(input string) bool { return strings.EqualFold(input, name) })
	})
	return picked
}

func (h *Handler) budgetOfRow(policy, id string) (*core.Budget, error) {
	row, found := h.refusals.get(policy, id)
	if !found {
		return nil, failf(http.StatusGone, "this instance no longer lists that caller: look them up by their values")
	}
	if row.caller == nil {
		return nil, failf(http.StatusGone, "that caller's key was too long to keep: look them up by their values")
	}
	// After a reload the same values may lead to another budget, such as that of a whole office's address.
	b, err := h.engine.Budget(policy, *row.caller)
	if err != nil || h.names.hash(b.Key()...) != id {
		return nil, failf(http.StatusGone, "the policy's key has changed since that caller was refused: look them up by their values")
	}
	return b, nil
}

// budgetState is one caller's budget under one policy.
type budgetState struct {
	Policy      string    `json:"policy"`
	Key         []keyPart `json:"key"`
	Tier        string    `json:"tier"`
	Limit       int64     `json:"limit"`
	Used        int64     `json:"used"`
	Available   int64     `json:"available"`
	Queued      int64     `json:"queued"`
	ResetAt     time.Time `json:"reset_at,omitzero"`
	BannedUntil time.Time `json:"banned_until,omitzero"`
	// Refused is nil unless the caller is among those that this instance refused most.
	Refused *refusal `json:"refused,omitzero"`
}

func (h *Handler) describe(policy string, b *core.Budget) (budgetState, error) {
	stats, err := b.Stats()
	if err != nil {
		return budgetState{}, err
	}
	key := b.Key()
	s := budgetState{
		Policy: policy, Key: h.names.show(key), Tier: stats.Tier, Limit: stats.Limit, Used: stats.Used,
		Available: stats.Available, Queued: stats.Queued, ResetAt: stats.ResetAt, BannedUntil: stats.BannedUntil,
	}
	if row, found := h.refusals.get(policy, h.names.hash(key...)); found {
		s.Refused = &row.refusal
	}
	return s, nil
}

// findings is the answer of api/lookup. Skipped says, by policy, why it has no budget to show.
type findings struct {
	Budgets []budgetState     `json:"budgets"`
	Skipped map[string]string `json:"skipped,omitzero"`
}

func (h *Handler) lookUp(r *http.Request) (any, error) {
	q, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	if q.Policy == "" && q.Row == "" {
		return h.lookUpEverywhere(q)
	}
	s, err := h.lookUpOne(q)
	return findings{Budgets: []budgetState{s}}, err
}

func (h *Handler) lookUpOne(q query) (budgetState, error) {
	b, err := h.budget(q)
	if err != nil {
		return budgetState{}, err
	}
	return h.describe(q.Policy, b)
}

// lookUpEverywhere gives each policy those of the values that it reads.
func (h *Handler) lookUpEverywhere(q query) (findings, error) {
	found, unread := findings{Budgets: []budgetState{}, Skipped: map[string]string{}}, maps.Clone(q.Values)
	for _, p := range h.engine.Config().Policies {
		info, err := h.engine.PolicyInfo(p.Name)
		if err != nil {
			continue // a reload has just removed it
		}
		values := pick(q.Values, slices.Concat(info.KeyInputs, info.OtherInputs))
		for name := range values {
			delete(unread, name)
		}
		if s, err := h.lookUpOne(query{Policy: p.Name, Values: values, LimiterKey: q.LimiterKey}); err != nil {
			found.Skipped[p.Name] = message(err)
		} else {
			found.Budgets = append(found.Budgets, s)
		}
	}
	if len(unread) > 0 {
		return findings{}, fmt.Errorf("no policy reads %s", strings.Join(slices.Sorted(maps.Keys(unread)), " or "))
	}
	return found, nil
}

// action is a change to one budget.
type action struct {
	name string
	do   func(*core.Budget, query) error
}

func reset(b *core.Budget, _ query) error { return b.Reset() }
func unban(b *core.Budget, _ query) error { return b.Unban() }
func block(b *core.Budget, q query) error { return b.Block(q.duration()) }

func (q query) duration() time.Duration { return time.Duration(q.Seconds) * time.Second }

// serve carries the action out, logs it, and answers with the budget as it is then.
func (a action) serve(h *Handler, r *http.Request) (any, error) {
	q, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	b, err := h.budget(q)
	if err != nil {
		return nil, err
	}
	attrs := []slog.Attr{
		slog.String("action", a.name), slog.String("policy", q.Policy), slog.String("key", spell(h.names.show(b.Key()))),
		slog.String("operator", shorten(h.operator(r))), h.client(r),
	}
	if a.name == "block" {
		if err := h.checkBlock(q); err != nil {
			return nil, err
		}
		attrs = append(attrs, slog.Duration("for", q.duration()))
	}
	if err := a.do(b, q); err != nil {
		h.engine.Logger().LogAttrs(r.Context(), slog.LevelError, "penstock: an operator's change failed", append(attrs, slog.Any("error", err))...)
		return nil, err
	}
	h.engine.Logger().LogAttrs(r.Context(), slog.LevelWarn, "penstock: an operator changed a budget", attrs...)
	s, err := h.describe(q.Policy, b)
	if err != nil {
		return nil, fmt.Errorf("the %s was done, but the budget cannot be read: %w", a.name, err)
	}
	return s, nil
}

// checkBlock keeps an operator from believing in a block that would stop nobody.
func (h *Handler) checkBlock(q query) error {
	if q.Seconds == 0 {
		return errors.New(`"seconds" must say how long the block lasts`)
	}
	cfg := h.engine.Config()
	policy, _ := policyNamed(cfg, q.Policy)
	if mode := modeOf(cfg, policy); mode != core.Enforce {
		return failf(http.StatusConflict, "policy %q is in mode %q and refuses nobody: block the caller under another", q.Policy, mode)
	}
	return nil
}
