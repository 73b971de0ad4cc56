package lineage

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

const (
	listName     = "policies"
	listCapacity = 100_000
	// A record is kept for this long after the last instance that used it has stopped.
	recordLifetime = 400 * 24 * time.Hour
	renewAfter     = 24 * time.Hour
	// syncPause is how soon, under traffic, the records are put back after the store has lost them.
	syncPause = 5 * time.Second
	// patience is how long after the start of a sync requests still wait for it.
	patience = 100 * time.Millisecond
)

var errGuessed = errors.New("it could not be asked under which names the policies are counted")

// run is one sync in the background.
type run struct {
	started time.Time
	done    chan struct{}
	// confirmed says, once done is closed, that the names in force were right.
	confirmed bool
}

// BeforeStoreCall returns an error while the names in force are guesses, since a
// wrong name would give every caller a fresh budget. It also keeps the records
// in the store up to date.
func (r *Registry) BeforeStoreCall(ctx context.Context, now int64) error {
	if !r.guessed.Load() {
		if r.lists != nil && now >= r.nextSync.Load() {
			r.start()
		}
		return nil
	}
	current := r.start()
	overdue := time.NewTimer(patience - time.Since(current.started))
	defer overdue.Stop()
	select {
	case <-current.done:
		if current.confirmed {
			return nil
		}
	case <-overdue.C:
	case <-ctx.Done():
	}
	return errGuessed
}

// start returns the run that is under way, or else starts one.
func (r *Registry) start() *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil {
		r.nextSync.Store(r.clock.Now() + int64(syncPause))
		r.running = &run{started: time.Now(), done: make(chan struct{})}
		go r.carryOut(r.running)
	}
	return r.running
}

func (r *Registry) carryOut(current *run) {
	if r.sync() == nil {
		current.confirmed = r.confirm()
		if !current.confirmed {
			r.reinstall()
			r.confirm()
		}
	}
	r.mu.Lock()
	r.running = nil
	r.mu.Unlock()
	close(current.done)
}

// confirm reports whether the names in force are those of the records. If so, they are no longer guesses.
func (r *Registry) confirm() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lacksRecords() || !maps.Equal(r.named, r.used.budgets()) {
		return false
	}
	r.guessed.Store(false)
	return true
}

// sync reads the store's records, brings ours in line with them, and writes those that the store lacks.
func (r *Registry) sync() error {
	r.nextSync.Store(r.clock.Now() + int64(syncPause))
	const noVersion = -1
	list, err := r.lists.ReadList(r.lifetime, listName, noVersion)
	if err != nil {
		return err
	}
	if edits := r.merge(list); len(edits) > 0 {
		// A full Redis refuses the write, but can still count. The next sync tries again.
		_ = r.lists.EditLists(r.lifetime, edits)
	}
	return nil
}

func (r *Registry) merge(list store.List) (edits []store.ListEdit) {
	stored, aging := make(records), make(map[string]bool)
	for _, entry := range list.Entries {
		var decoded record
		if json.Unmarshal(entry.Value, &decoded) == nil {
			stored[entry.ID] = decoded
			aging[entry.ID] = entry.TTL < recordLifetime-renewAfter
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.used = resolve(r.policies, r.used, stored, r.now())
	for _, p := range r.policies {
		if p.shared && (r.used[p.id] != stored[p.id] || aging[p.id]) {
			value, _ := json.Marshal(r.used[p.id]) // a record has only texts and numbers
			entry := store.ListEntry{ID: p.id, Value: value, TTL: recordLifetime}
			edits = append(edits, store.ListEdit{List: listName, ListEntry: entry, Capacity: listCapacity, Evict: true})
		}
	}
	return edits
}
