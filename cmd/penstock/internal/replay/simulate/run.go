// Package simulate runs logged requests through the engine, and keeps the figures.
//
// A replay has several engines, which get the same requests. One has the config as it is, and
// gives the outcomes. One has no limits, and shows what callers would need. If there are shadow
// policies, one has only their limits. Each comparison of two configs adds two more.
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
	// Against is an older config to compare with, or nil.
	Against *Baseline
	// Top is how many callers to name in each list.
	Top int
}

// Baseline is a config, and what the report calls it.
type Baseline struct {
	Name   string
	Config core.Config
}

type run struct {
	Options
	// written is the config as it was given, and cfg is that after Options.Enforce.
	written, cfg core.Config
	extras       []accesslog.Extra

	engine   *core.Engine
	outcomes *outcomes
	// shadows has the outcomes of the shadow policies when no other policy turns a request away first.
	shadows     *outcomes
	demand      *demand
	comparisons []*comparison
	addresses   addresses
	first, last int64

	feeds   []chan []*accesslog.Entry
	playing sync.WaitGroup
}

// Run replays logs. If no line of them can be read, the Result has no requests.
func Run(ctx context.Context, cfg core.Config, logs []accesslog.Log, o Options) (*Result, error) {
	r := &run{Options: o, written: cfg, cfg: cfg, extras: addExtras(nil, cfg)}
	if o.Enforce {
		r.cfg = enforcing(cfg, shadowNames(cfg)...)
	}
	if o.Against != nil {
		r.extras = addExtras(r.extras, o.Against.Config)
	}
	reading := accesslog.Options{Extras: r.extras, Fields: o.Fields, Reorder: o.Reorder}
	read, err := accesslog.Read(logs, reading, func(entries []*accesslog.Entry) error {
		if err := r.feed(entries); err != nil {
			return err
		}
		return ctx.Err()
	})
	for _, feed := range r.feeds {
		close(feed)
	}
	r.playing.Wait()
	if err != nil {
		return nil, err
	}
	return r.result(read), nil
}

func (r *run) feed(entries []*accesslog.Entry) error {
	if r.feeds == nil {
		r.first = entries[0].Time
		if err := r.start(); err != nil {
			return err
		}
	}
	r.last = entries[len(entries)-1].Time
	for _, feed := range r.feeds {
		feed <- entries
	}
	for _, e := range entries {
		r.addresses.add(clientOf(r.engine, r.extras, e))
	}
	return nil
}

// start makes the engines, whose clocks must begin with the log.
func (r *run) start() error {
	r.outcomes, r.demand = newOutcomes(r.cfg, r.first), newDemand(r.cfg)
	asItIs, err := newPlayer(r.cfg, r.extras, r.first, r.outcomes, r.outcomes.waited)
	if err != nil {
		return err
	}
	r.engine = asItIs.engine
	r.play(asItIs)
	if err := r.watch(unlimited(r.cfg, anyPolicy), r.demand); err != nil {
		return err
	}
	if slices.ContainsFunc(r.cfg.Policies, isShadow) {
		r.shadows = newOutcomes(r.cfg, r.first)
		if err := r.watch(unlimited(r.cfg, isEnforced), r.shadows); err != nil {
			return err
		}
	}
	return r.startComparisons()
}

func (r *run) watch(cfg core.Config, w watcher) error {
	p, err := newPlayer(cfg, r.extras, r.first, w, nil)
	if err != nil {
		return err
	}
	r.play(p)
	return nil
}

func (r *run) startComparisons() error {
	if r.Against != nil {
		if err := r.compare(Change{Against: r.Against.Name}, r.Against.Config, r.cfg); err != nil {
			return err
		}
	}
	for _, policy := range r.written.Policies {
		if !isShadow(policy) || r.written.Disabled {
			continue
		}
		for _, change := range rollouts(r.written, policy) {
			live := replacing(enforcing(r.written, policy.Name), change.Replaces, policy.Name)
			if err := r.compare(change, r.written, live); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) compare(change Change, before, after core.Config) error {
	c := newComparison(change)
	playsBefore, err := newPlayer(before, r.extras, r.first, &c.before, nil)
	if err != nil {
		return err
	}
	playsAfter, err := newPlayer(after, r.extras, r.first, &c.after, nil)
	if err != nil {
		playsBefore.close()
		return err
	}
	c.before.engine, c.before.extras = playsBefore.engine, r.extras
	c.after.engine, c.after.extras = playsAfter.engine, r.extras
	r.comparisons = append(r.comparisons, c)
	r.play(playsBefore, playsAfter)
	return nil
}

// play starts a goroutine on which some players take turns with each few entries.
func (r *run) play(players ...*player) {
	feed := make(chan []*accesslog.Entry, 16)
	r.feeds = append(r.feeds, feed)
	r.playing.Go(func() {
		for entries := range feed {
			for few := range slices.Chunk(entries, 64) {
				for _, p := range players {
					p.playAll(few)
				}
			}
		}
		for _, p := range players {
			p.close()
		}
	})
}
