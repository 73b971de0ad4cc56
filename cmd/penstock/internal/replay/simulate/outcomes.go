package simulate

import (
	"net/http"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// outcomes watches the engine that has the config as it is.
type outcomes struct {
	policies map[string]*policyOutcomes
	routes   map[string]*Route
	timeline Timeline
	ids      identifier

	// These are about the request that is being decided.
	refusers      []string
	shadowRefused bool
	counting      []*policyOutcomes
}

type policyOutcomes struct {
	Counts
	// limits has each tier's limit, or varies.
	limits map[string]*int64

	hitCallers    sample
	hit           ranking
	delays        float64 // in seconds
	longestDelay  time.Duration
	countsStatus  bool
	refusedBefore int64
}

const varies = -1

// These are the marks in policyOutcomes.hitCallers, where the higher one stays.
const (
	wasDelayed = 1 + iota
	wasRefused
)

func newOutcomes(cfg core.Config, start int64) *outcomes {
	o := &outcomes{policies: make(map[string]*policyOutcomes), routes: make(map[string]*Route), timeline: newTimeline(start)}
	for _, p := range cfg.Policies {
		o.policies[p.Name] = &policyOutcomes{limits: make(map[string]*int64), countsStatus: len(p.CountStatus) > 0}
	}
	return o
}

func (o *outcomes) decided(d core.Decision) {
	p := o.policies[d.Policy]
	if limit := p.limits[d.Tier]; limit == nil {
		p.limits[d.Tier] = new(d.Limit)
	} else if *limit != d.Limit {
		*limit = varies
	}
	switch d.Result {
	case core.ResultAdmitted:
		p.Allowed++
		if p.countsStatus {
			o.counting = append(o.counting, p)
		}
		return
	case core.ResultShadowRefused:
		p.ShadowRefused++
		o.shadowRefused = true
	default:
		p.Refused++
	}
	o.refusers = append(o.refusers, d.Policy)
	id := o.ids.of(d)
	p.hitCallers.raise(id, wasRefused)
	p.hit.find(id, func() string { return keyName(d) }).Refused++
}

func (o *outcomes) waited(d core.Decision) {
	if d.Result != core.ResultAdmitted || d.Waited == 0 {
		return
	}
	p := o.policies[d.Policy]
	p.Delayed++
	p.delays, p.longestDelay = p.delays+d.Waited.Seconds(), max(p.longestDelay, d.Waited)
	id := o.ids.of(d)
	p.hitCallers.raise(id, wasDelayed)
	p.hit.find(id, func() string { return keyName(d) }).Delayed++
}

func (o *outcomes) concluded(e *accesslog.Entry, x *driver.Exchange, outcome driver.Outcome) func() {
	one := Counts{Requests: 1, Refused: 1}
	if outcome == driver.Admitted {
		one = Counts{Requests: 1, Allowed: 1}
		if x.Waited() > 0 {
			one.Delayed = 1
		}
		if o.shadowRefused {
			one.ShadowRefused = 1
		}
	}
	o.timeline.at(e.Time).add(one)
	route := o.route(x.Route())
	route.add(one)
	for _, name := range o.refusers {
		route.RefusedBy[name]++
	}
	if e.Status == http.StatusTooManyRequests {
		for _, p := range o.counting {
			p.refusedBefore++
		}
	}
	o.refusers, o.counting, o.shadowRefused = o.refusers[:0], o.counting[:0], false
	return nil
}

func (o *outcomes) route(pattern string) *Route {
	route := o.routes[pattern]
	if route == nil {
		route = &Route{Pattern: pattern, RefusedBy: make(map[string]int64)}
		o.routes[pattern] = route
	}
	return route
}
