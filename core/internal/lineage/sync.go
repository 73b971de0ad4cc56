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
	// syncPause is how soon the records are put back if the store has lost only them.
	syncPause = 2 * time.Second
	// patience is how long after the start of a sync requests still wait for it.
	patience = 100 * time.Millisecond
	// impatience is how long after such a wait in vain they do not wait for the next.
	impatience = time.Second
)

var errGuessed = errors.New("it could not be asked under which names the policies are counted")

// run is one sync in the background.
type run struct {
	// deadline is when requests stop waiting for it.
	deadline time.Time
	done     chan struct{}
	// confirmed says, once done is closed, that the names in force were right.
	confirmed bool
}

// BeforeStoreCall returns an error while all the names in force are guesses, since a
// wrong name would give every caller a fresh budget. It also keeps the records
// in the store up to date.
func (r *Registry) BeforeStoreCall(ctx context.Context) error {
	if !r.guessed.Load() {
		if r.due.Load() {
			r.start()
		}
		return nil
	}
	// After a reload most names are known, and only the store has the last answers for their keys.
	informed := r.informed.Load()
	if r.start().confirms(ctx) || informed {
		return nil
	}
	return errGuessed
}

// confirms waits for a run until its deadline, and reports whether it has found the names in force right.
func (current *run) confirms(ctx context.Context) bool {
	overdue := time.NewTimer(time.Until(current.deadline))
	defer overdue.Stop()
	select {
	case <-current.done:
		return current.confirmed
	case <-overdue.C:
	case <-ctx.Done():
	}
	return false
}

// AfterLoss is told that the store has lost a count, or is just back. It may have lost the records,
// and an instance that starts without them would count under other names.
func (r *Registry) AfterLoss() {
	if r.lists != nil {
		r.start()
	}
}

// start returns the run that is under way, or else starts one.
func (r *Registry) start() *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil {
		return r.running
	}
	r.due.Store(false)
	r.running = &run{deadline: time.Now(), done: make(chan struct{})}
	if time.Since(r.gaveUp) > impatience {
		r.running.deadline = r.running.deadline.Add(patience)
	}
	go r.carryOut(r.running)
	return r.running
}

func (r *Registry) carryOut(current *run) {
	started := time.Now()
	err := r.sync()
	if err == nil {
		current.confirmed = r.confirm()
		if !current.confirmed {
			r.rename()
			r.confirm()
		}
	}
	r.mu.Lock()
	r.running = nil
	if err != nil && time.Since(started) > patience {
		r.gaveUp = time.Now()
	}
	r.mu.Unlock()
	close(current.done)
}

// syncLater has the first call of the store after syncPause start a sync.
func (r *Registry) syncLater() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pause != nil {
		r.pause.Stop()
	}
	due := r.due
	due.Store(false)
	r.pause = time.AfterFunc(syncPause, func() { due.Store(true) })
}

// confirm reports whether the names in force are those of the records. If so, they are no longer guesses.
func (r *Registry) confirm() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lacksRecords() || !maps.Equal(r.named, r.used.budgets()) {
		return false
	}
	r.guessed.Store(false)
	r.informed.Store(true)
	r.guessedUse = guessedUse{}
	return true
}

// sync reads the store's records, brings ours in line with them, and writes those that the store lacks.
func (r *Registry) sync() error {
	defer r.syncLater()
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
