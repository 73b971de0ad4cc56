// Package events writes an engine's charges and thresholds to a file, as one JSON object a line.
package events

import (
	"time"

	"github.com/penstock-go/penstock/core"
)

// Options makes an engine send its events to the file.
func (f *File) Options() []core.Option {
	return []core.Option{core.OnUsage(f.writeUsage), core.OnThreshold(f.writeThreshold)}
}

// head is what every line begins with.
type head struct {
	Event  string    `json:"event"`
	At     time.Time `json:"at"`
	Policy string    `json:"policy"`
	Tier   string    `json:"tier,omitempty"`
	Key    []keyPart `json:"key"`
	// PeriodEnd is absent unless the policy has a calendar.
	PeriodEnd time.Time `json:"period_end,omitzero"`
}

type keyPart struct {
	Source string `json:"source"`
	Text   string `json:"text"`
}

func keyOf(parts []core.KeyPart) []keyPart {
	key := make([]keyPart, len(parts))
	for i, part := range parts {
		key[i] = keyPart(part)
	}
	return key
}

func (f *File) writeUsage(u core.Usage) {
	f.write(struct {
		head
		Cost       int64 `json:"cost"`
		Overage    int64 `json:"overage"`
		Correction bool  `json:"correction,omitempty"`
	}{head{"usage", u.At.UTC(), u.Policy, u.Tier, keyOf(u.Key), u.PeriodEnd.UTC()}, u.Cost, u.Overage, u.Correction})
}

func (f *File) writeThreshold(t core.Threshold) {
	f.write(struct {
		head
		Percent int   `json:"percent"`
		Limit   int64 `json:"limit"`
		Used    int64 `json:"used"`
	}{head{"threshold", t.At.UTC(), t.Policy, t.Tier, keyOf(t.Key), t.PeriodEnd.UTC()}, t.Percent, t.Limit, t.Used})
}
