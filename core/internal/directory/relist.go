package directory

import (
	"context"
	"crypto/rand"
	"sync"
	"time"
	"weak"

	"github.com/penstock-go/penstock/core/store"
)

// A store can lose its lists, while the bans, blocks and overrides that they name stay in
// force. So an instance that has shared any leaves a witness in the store: a list of its
// own, with one entry. When that is gone, it shares them all again.

const (
	witnessCheck = time.Second
	// witnessLife is how long a witness outlives its instance.
	witnessLife = time.Hour
)

// measureKinds leaves out refusals: they are many, and soon made again.
var measureKinds = []Kind{Block, Override, Ban}

// published is the measures that this instance has shared.
type published struct {
	entries own

	mu sync.Mutex // guards what follows
	// witness is the name of the list.
	witness string
	// timer is set while any of the entries may be in force.
	timer  *time.Timer
	closed bool
}

// remember notes an entry that is being shared, in case the store loses it.
func (s *shared) remember(e Entry) {
	if e.Kind == Refusal {
		return
	}
	p := &s.published
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries.put(e, s.now())
	if p.timer != nil || p.closed {
		return
	}
	p.witness = "directory:witness:" + rand.Text()
	// The timer goes by the system's clock, and does not keep alive a directory that nobody closed.
	self := weak.Make(s)
	p.timer = time.AfterFunc(witnessCheck, func() {
		if alive := self.Value(); alive != nil {
			alive.watchWitness()
		}
	})
}

func (s *shared) watchWitness() {
	p := &s.published
	p.mu.Lock()
	witness := p.witness
	p.mu.Unlock()

	_ = s.checkWitness(context.Background(), witness) // the next check tries again

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !p.entries.anyInForce(s.now()) {
		p.timer = nil
		return
	}
	p.timer.Reset(witnessCheck)
}

// checkWitness also makes the first witness, which covers a loss before then.
func (s *shared) checkWitness(ctx context.Context, name string) error {
	list, err := s.lists.ReadList(ctx, name, 0)
	if err != nil {
		return err
	}
	lost := len(list.Entries) == 0
	if !lost && list.Entries[0].TTL > witnessLife/2 {
		return nil
	}
	var missing []Entry
	if lost {
		if missing, err = s.unlisted(ctx); err != nil {
			return err
		}
	}
	witness := store.ListEdit{List: name, ListEntry: store.ListEntry{ID: "witness", TTL: witnessLife}, Capacity: 1}
	if err := s.lists.EditLists(ctx, []store.ListEdit{witness}); err != nil {
		return err
	}
	for _, e := range missing {
		// This instance may have lifted or replaced it in the meantime.
		if latest, found := s.published.entries.get(e.Kind, e.Alias); found {
			s.sendSoon(latest)
		}
	}
	return nil
}

// unlisted returns the published entries that have not ended, and for which the store has none as new.
func (s *shared) unlisted(ctx context.Context) (missing []Entry, err error) {
	now := s.now()
	for _, kind := range measureKinds {
		listed, err := s.readListing(ctx, kind)
		if err != nil {
			return nil, err
		}
		listedAt := make(map[store.Alias]time.Time, len(listed))
		for _, e := range listed {
			listedAt[e.Alias] = e.At
		}
		missing = s.published.entries.appendMatching(missing, kind, func(e *Entry) bool {
			return e.Until.After(now) && e.At.After(listedAt[e.Alias])
		})
	}
	return missing, nil
}

func (p *published) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.timer != nil {
		p.timer.Stop()
	}
}
