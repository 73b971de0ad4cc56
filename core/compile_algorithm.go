package core

import (
	"cmp"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/calendar"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Each Algorithm checks its own numbers here, and turns them into a rule.

const maxSegments = 1000

func (a FixedWindow) limit() int64   { return a.Limit }
func (a SlidingWindow) limit() int64 { return a.Limit }
func (a TokenBucket) limit() int64   { return a.Limit }
func (a Concurrency) limit() int64   { return a.Limit }

func (a FixedWindow) rule(at problem.Place) algorithm.Rule {
	rule := algorithm.Rule{Kind: algorithm.FixedWindow}
	if a.Calendar == "" {
		rule.Window = checkDuration(at.In("window"), a.Window)
		if a.Timezone != nil {
			at.In("timezone").Report("Timezone without calendar", "A window opens at a key's first request, in no time zone. Write calendar in place of window, or remove timezone.")
		}
		return rule
	}
	if a.Window != 0 {
		at.In("calendar").Report("Both window and calendar", "A window either opens at a key's first request or follows the calendar. Remove one.")
	}
	unit := calendar.Unit(checkChoice(at.In("calendar"), a.Calendar, Minute, Hour, Day, Week, Month))
	rule.Window = int64(unit.Length())
	rule.Calendar = calendar.New(unit, cmp.Or(a.Timezone, time.UTC))
	return rule
}

func (a SlidingWindow) rule(at problem.Place) algorithm.Rule {
	return algorithm.Rule{
		Kind:     algorithm.SlidingWindow,
		Window:   checkDuration(at.In("window"), a.Window),
		Segments: checkNumber(at.In("segments"), int64(cmp.Or(a.Segments, 6)), 1, maxSegments),
	}
}

func (a TokenBucket) rule(at problem.Place) algorithm.Rule {
	return algorithm.Rule{
		Kind:   algorithm.TokenBucket,
		Refill: checkNumber(at.In("refill"), a.Refill, 1, plan.MaxLimit),
		Window: checkDuration(at.In("period"), a.Period),
	}
}

func (Concurrency) rule(problem.Place) algorithm.Rule {
	return algorithm.Rule{Kind: algorithm.Concurrency}
}
