package simulate

import (
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
)

// Result is what a config would have done to the requests of some logs.
type Result struct {
	Counts
	// Skipped lines could not be read. Late ones are among the requests, but were replayed after their time.
	Skipped      int64            `json:"skipped"`
	SkippedLines []accesslog.Line `json:"skipped_lines,omitempty"`
	Late         int64            `json:"late"`
	LateLines    []accesslog.Line `json:"late_lines,omitempty"`

	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	// Warnings say, in sentences, why the figures as a whole may mislead.
	Warnings []string `json:"warnings,omitempty"`
	// Enforced names the shadow policies that Options.Enforce switched on.
	Enforced []string `json:"enforced,omitempty"`
	Changes  []Change `json:"changes,omitempty"`

	Policies []Policy `json:"policies"`
	// Routes are those that had requests, in the order of the config.
	Routes []Route `json:"routes"`
	// Notes say, in sentences, where the figures need care.
	Notes    []string `json:"notes,omitempty"`
	Timeline Timeline `json:"timeline"`
}

// Change compares two configs: an older file with this one, or this one before and after a shadow policy goes live.
type Change struct {
	// Against names the older file.
	Against string `json:"against,omitempty"`
	// Shadow names the policy that goes live, and Replaces any that it takes the place of.
	Shadow   string `json:"shadow,omitempty"`
	Replaces string `json:"replaces,omitempty"`

	NewlyRefused Affected `json:"newly_refused"`
	NewlyFreed   Affected `json:"newly_freed"`
}

// Affected is what one of two configs refuses and the other does not.
type Affected struct {
	// Callers leaves out those whom both refuse at some time. Requests includes theirs.
	Callers  int64 `json:"callers"`
	Requests int64 `json:"requests"`
	// Estimated says that Callers comes from a sample.
	Estimated bool `json:"estimated,omitempty"`
	// Most names the callers with the most such requests.
	Most []Caller `json:"most,omitempty"`
}

// Counts says what became of some requests.
type Counts struct {
	Requests int64 `json:"requests"`
	// Allowed includes those that were Delayed first.
	Allowed int64 `json:"allowed"`
	Delayed int64 `json:"delayed"`
	Refused int64 `json:"refused"`
	// ShadowRefused is those that a shadow policy had no room for. In totals, routes
	// and the timeline it is part of Allowed; in a policy it stands in place of Refused.
	ShadowRefused int64 `json:"shadow_refused"`
}

func (c *Counts) add(other Counts) {
	c.Requests += other.Requests
	c.Allowed += other.Allowed
	c.Delayed += other.Delayed
	c.Refused += other.Refused
	c.ShadowRefused += other.ShadowRefused
}

// Policy is one policy's part. Of its Requests, those that it neither allowed nor refused were refused by another.
type Policy struct {
	Name string `json:"name"`
	Mode string `json:"mode"`
	Key  string `json:"key"`
	Counts
	// Missing is what the policy needs and the log lacks.
	Missing []string `json:"missing,omitempty"`

	// Callers is how many keys it counted, and CallersRefused how many of them it refused, or would have.
	Callers        int64 `json:"callers"`
	CallersRefused int64 `json:"callers_refused"`
	// CallersDelayed is how many it delayed and never refused.
	CallersDelayed int64 `json:"callers_delayed"`
	// Estimated says that there were too many callers to keep each, so that figures about them come from a sample.
	Estimated bool `json:"estimated,omitempty"`

	Bans         int64   `json:"bans"`
	LongestDelay float64 `json:"longest_delay_seconds"`
	AverageDelay float64 `json:"average_delay_seconds"`
	// Demand has an item for each tier that had requests.
	Demand []Demand `json:"demand,omitempty"`
	// HitHardest names the callers refused most, and DelayedMost those that were only delayed.
	HitHardest  []Caller `json:"hit_hardest,omitempty"`
	DelayedMost []Caller `json:"delayed_most,omitempty"`
}

// Demand is the limits that callers needed, all else about the policy being as it is.
type Demand struct {
	// Tier is "" for the policy's own numbers.
	Tier string `json:"tier,omitempty"`
	// Unit is the words that follow each limit, such as "a minute".
	Unit string `json:"unit"`
	// Limit is the one in force, or nil if that differs between requests.
	Limit   *int64 `json:"limit"`
	Callers int64  `json:"callers"`
	// These are the least limits that leave 99%, 99.9% and all of the callers untouched.
	For99  int64 `json:"limit_for_99"`
	For999 int64 `json:"limit_for_99_9"`
	ForAll int64 `json:"limit_for_all"`
	// Peaks counts callers by the limit that they needed, from the lowest.
	Peaks []Bin `json:"peaks"`
}

// Bin is the callers who needed a limit from From to To.
type Bin struct {
	From    int64 `json:"from"`
	To      int64 `json:"to"`
	Callers int64 `json:"callers"`
}

// Caller is one key that a policy refused or delayed. A shadow policy's Refused is what it would refuse.
type Caller struct {
	Key string `json:"key"`
	// Policy is set in a Change. It is the one that refused the caller last.
	Policy  string `json:"policy,omitempty"`
	Refused int64  `json:"refused"`
	Delayed int64  `json:"delayed"`
	// Peak is the limit that it needed, or 0 if it is not in the sample.
	Peak int64 `json:"peak,omitempty"`
}

// Route is the requests whose narrowest match is one pattern, or none if Pattern is "".
type Route struct {
	Pattern string `json:"pattern"`
	Counts
	// RefusedBy counts refusals by policy, shadow ones included.
	RefusedBy map[string]int64 `json:"refused_by,omitempty"`
}
