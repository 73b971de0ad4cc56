// Package simulate runs logged requests through the engine, and keeps the figures.
//
// There are two engines, each on a goroutine of its own. One has the config as it
// is, and gives the outcomes. The other has no limits, and shows what callers would need.
package simulate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
)

// Options say how to read the logs, and what to report.
type Options struct {
	Fields  accesslog.Fields
	Reorder time.Duration
	// Enforce replays shadow policies as if they were enforced.
	Enforce bool
	// Top is how many of the callers hit hardest to list for each policy.
	Top int
}

type run struct {
	cfg    core.Config
	extras []accesslog.Extra

	outcomes    *outcomes
	demand      *demand
	engine      *core.Engine
	first, last int64

	feeds   []chan []*accesslog.Entry
	playing sync.WaitGroup
}

// Run replays logs. If no line of them can be read, the Result has no requests.
func Run(ctx context.Context, cfg core.Config, logs []accesslog.Log, o Options) (*Result, error) {
	if o.Enforce {
		cfg.Policies = slices.Clone(cfg.Policies)
		for i, p := range cfg.Policies {
			if p.Mode == core.Shadow {
				cfg.Policies[i].Mode = core.Enforce
			}
		}
	}
	r := &run{cfg: cfg, extras: extras(cfg)}
	reading := accesslog.Options{Extras: r.extras, Fields: o.Fields, Reorder: o.Reorder}
	read, err := accesslog.Read(logs, reading, func(entries []*accesslog.Entry) error {
		if r.feeds == nil {
			if err := r.start(entries[0].Time); err != nil {
				return err
			}
		}
		r.last = entries[len(entries)-1].Time
		for _, feed := range r.feeds {
			feed <- entries
		}
		return ctx.Err()
	})
	for _, feed := range r.feeds {
		close(feed)
	}
	if r.playing.Wait(); err != nil {
		return nil, err
	}
	return r.result(read, o.Top), nil
}

// start makes the engines, whose clocks must begin with the log.
func (r *run) start(first int64) error {
	r.first, r.outcomes, r.demand = first, newOutcomes(r.cfg, first), newDemand(r.cfg)
	asItIs, err := newPlayer(r.cfg, r.extras, first, r.outcomes, r.outcomes.waited)
	if err != nil {
		return err
	}
	withoutLimits, err := newPlayer(unlimited(r.cfg), r.extras, first, r.demand, nil)
	if err != nil {
		return err
	}
	r.engine = asItIs.engine
	for _, p := range []*player{asItIs, withoutLimits} {
		feed := make(chan []*accesslog.Entry, 16)
		r.feeds = append(r.feeds, feed)
		r.playing.Go(func() {
			defer p.close()
			for entries := range feed {
				for few := range slices.Chunk(entries, 64) {
					p.playAll(few)
				}
			}
		})
	}
	return nil
}
