package simulate

import (
	"math"
	"slices"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// demand watches the engine that has the unlimited config.
type demand struct {
	policies map[string]*policyDemand
	ids      identifier
	// bannable is the charges of the request being decided that would ban on its response.
	bannable []bannable
}

type policyDemand struct {
	requests int64
	tiers    map[string]*peaks
	// all is used only if there are tiers, as a caller may be in several.
	all            sample
	hasTiers       bool
	bansOnResponse bool
}

// peaks is the limit that each caller of a tier needed.
type peaks struct {
	sample
	most int64
}

func (p *peaks) raise(id callerID, n int64) {
	p.most = max(p.most, n)
	p.sample.raise(id, n)
}

type bannable struct {
	policy string
	peaks  *peaks
	id     callerID
}

func newDemand(cfg core.Config) *demand {
	m := &demand{policies: make(map[string]*policyDemand)}
	for _, p := range cfg.Policies {
		m.policies[p.Name] = &policyDemand{
			tiers: make(map[string]*peaks), hasTiers: len(p.Tiers) > 0, bansOnResponse: len(p.Ban) > 0 && len(p.CountStatus) > 0,
		}
	}
	return m
}

func (m *demand) decided(d core.Decision) {
	p, id := m.policies[d.Policy], m.ids.of(d)
	p.requests++
	tier := p.tiers[d.Tier]
	if tier == nil {
		tier = new(peaks)
		p.tiers[d.Tier] = tier
	}
	if p.hasTiers {
		p.all.raise(id, 1)
	}
	if d.Result != core.ResultAdmitted {
		tier.raise(id, core.MaxLimit) // a cost that no limit would fit
		return
	}
	tier.raise(id, d.Used)
	if p.bansOnResponse {
		m.bannable = append(m.bannable, bannable{d.Policy, tier, id})
	}
}

// concluded allows for the ban that starts when a counted response leaves a key
// nothing: to stay clear of it, a caller needs one permit more than it keeps.
func (m *demand) concluded(_ *accesslog.Entry, x *driver.Exchange, _ driver.Outcome) func() {
	if len(m.bannable) == 0 {
		return nil
	}
	charges, admission := m.bannable, x.Admission()
	m.bannable = nil
	return func() {
		for _, c := range charges {
			if stats, err := admission.Usage(c.policy); err == nil {
				c.peaks.raise(c.id, stats.Used+1)
			}
		}
	}
}

func (p *policyDemand) callers() *sample {
	if base := p.tiers[""]; !p.hasTiers && base != nil {
		return &base.sample
	}
	return &p.all
}

func (p *policyDemand) peakOf(id callerID) (peak int64) {
	for _, tier := range p.tiers {
		peak = max(peak, tier.of(id))
	}
	return peak
}

func (p *peaks) summary(tier, unit string, limit *int64) Demand {
	sorted := p.sorted()
	covering := func(thousandths int) int64 { return sorted[(len(sorted)*thousandths+999)/1000-1] }
	d := Demand{Tier: tier, Unit: unit, Callers: p.callers(), For99: covering(990), For999: covering(999), ForAll: p.most}
	ends := []int64{d.For99, d.For999, d.ForAll}
	if limit != nil && *limit != varies {
		d.Limit, ends = limit, append(ends, *limit)
	}
	d.Peaks = bins(ends)
	i := 0
	for _, peak := range sorted {
		for peak > d.Peaks[i].To {
			i++
		}
		d.Peaks[i].Callers += 1 << p.zeros
	}
	return d
}

// bins returns empty bins that widen by a steady factor, from 1 to the largest of ends. One ends at each of ends.
func bins(ends []int64) (all []Bin) {
	const aboutHowMany = 60
	last := slices.Max(ends)
	growth := math.Pow(float64(last), 1.0/aboutHowMany)
	for from := int64(1); from <= last; {
		to := max(from, int64(float64(from)*growth)-1)
		for _, end := range ends {
			if end >= from {
				to = min(to, end)
			}
		}
		all, from = append(all, Bin{From: from, To: to}), to+1
	}
	return all
}
