package admin

import (
	"math"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	sampleEvery = 2 * time.Second
	samplesKept = 150
)

// requestCounts are requests by core.Result, over all the tiers of a policy.
type requestCounts map[string]int64

func countsOf(p core.PolicyMetrics) requestCounts {
	total := make(requestCounts)
	for _, tier := range p.Tiers {
		for result, n := range tier.Requests {
			total[core.Result(result).String()] += n
		}
	}
	return total
}

func (c requestCounts) admitted() int64 { return c[core.ResultAdmitted.String()] }

func (c requestCounts) refused() int64 {
	return c[core.ResultRefused.String()] + c[core.ResultShadowRefused.String()]
}

// rates are requests a second, oldest first.
type rates struct {
	Admitted []float64 `json:"admitted"`
	Refused  []float64 `json:"refused"`

	last requestCounts
}

// history keeps the recent rates, so that the charts are full when the page opens.
type history struct {
	mu       sync.Mutex
	sampled  time.Time
	policies map[string]rates
}

func (h *history) sample(m core.Metrics, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seconds := now.Sub(h.sampled).Seconds()
	extend := func(series []float64, gain int64) []float64 {
		// A policy that left and came back between two samples has counted from zero again.
		rate := math.Round(float64(max(gain, 0))/seconds*100) / 100
		return append(series[max(0, len(series)+1-samplesKept):], rate)
	}
	policies := make(map[string]rates, len(m.Policies))
	for _, p := range m.Policies {
		r, total := h.policies[p.Name], countsOf(p)
		if !h.sampled.IsZero() && seconds > 0 {
			r.Admitted = extend(r.Admitted, total.admitted()-r.last.admitted())
			r.Refused = extend(r.Refused, total.refused()-r.last.refused())
		}
		r.last = total
		policies[p.Name] = r
	}
	h.sampled, h.policies = now, policies
}

func (h *history) of(policy string) rates {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.policies[policy]
	return rates{Admitted: append([]float64{}, r.Admitted...), Refused: append([]float64{}, r.Refused...)}
}
