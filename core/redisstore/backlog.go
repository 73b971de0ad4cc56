package redisstore

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

const (
	// maxBacklog bounds each class of a store's backlogs, so that a flood of new
	// keys during an outage cannot crowd out the settlements.
	maxBacklog     = 200_000
	backlogClasses = 2
	// parkTime is how long an Add waits before it asks a full server for room again.
	parkTime = time.Second
)

// backlog is the Adds and Settles that Redis has yet to carry out. The lane's lock guards it.
type backlog struct {
	// urgent has the refunds of takes that failed for their callers. They go first, or the
	// same request would count twice for a moment. parked has the Adds that found no room.
	urgent, queue, parked []*task
	// mergeable finds the task that a new one can be folded into.
	mergeable map[mergeKey]*task
	// owing counts each key's tasks, with those that are on their way.
	owing  map[keyID]int
	pruned time.Time
}

func (b *backlog) ready() int { return len(b.urgent) + len(b.queue) }

// discharge notes that one of a key's tasks is no longer owed.
func (b *backlog) discharge(id keyID) {
	if b.owing[id] > 1 {
		b.owing[id]--
		return
	}
	delete(b.owing, id)
	if len(b.owing) == 0 {
		*b = backlog{pruned: b.pruned} // maps never shrink
	}
}

// mergeKey is equal for tasks whose changes can be summed.
type mergeKey struct {
	id                          keyID
	verb                        store.Verb
	refund, mayBan, provisional bool
	receipt                     store.Receipt
}

func (t *task) mergeKey() mergeKey {
	key := mergeKey{id: t.id, verb: t.verb, mayBan: t.mayBan, provisional: t.provisional}
	switch {
	case t.leased() || (t.verb == store.Settle && t.rule.Kind == store.TokenBucket && t.change < 0):
		key.receipt, key.refund = t.receipt, true
	case t.verb == store.Add && t.rule.Kind != store.TokenBucket:
		key.receipt.At = t.receipt.At
	case t.verb == store.Settle && (t.change < 0 || t.provisional):
		key.receipt, key.refund = store.Receipt{At: t.receipt.At, Resets: t.receipt.Resets}, t.change < 0
	}
	return key
}

// merge folds another task with the same mergeKey into t.
func (t *task) merge(next *task) {
	if t.leased() {
		return // releasing a lease twice is releasing it once
	}
	t.cost, t.change = min(t.cost+next.cost, algorithm.MaxUse), min(t.change+next.change, algorithm.MaxUse)
	t.restoring = t.restoring || next.restoring
	if t.recorded == nil {
		t.recorded = next.recorded
	}
	if t.verb != store.Add {
		return
	}
	merged := *t.other
	if next.change > 0 && next.other.at >= merged.at {
		merged = *next.other
	}
	merged.when = max(t.other.when, next.other.when)
	merged.banEnd, merged.level = max(t.other.banEnd, next.other.banEnd), max(t.other.level, next.other.level)
	t.other = &merged
}

// added is what an Add brings, and nil for any other task.
func (t *task) added() *otherCount {
	if t.other == nil {
		return nil
	}
	other := *t.other
	other.used = max(t.change, 0)
	if t.rule.Kind == store.SlidingWindow {
		other.segments = []store.Segment{{Start: other.at, Permits: other.used}}
	}
	return &other
}

func (s *Store) owedOf(t *task) *atomic.Int64 {
	if t.verb == store.Add {
		return &s.owed[0]
	}
	return &s.owed[1]
}

// keep puts a task in the backlog. It fails if that is full.
func (l *lane) keep(t task, urgent bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.keepLocked(t, urgent)
}

func (l *lane) keepLocked(t task, urgent bool) error {
	if right := l.store.laneOf(t.id); right != l { // the server has turned out to be a Cluster
		go func() { _ = right.keep(t, urgent) }()
		return nil
	}
	list := &l.backlog.queue
	if urgent {
		list = &l.backlog.urgent
	}
	err := l.fileLocked(list, t)
	l.startRepairLocked()
	return err
}

// parkLocked sets an Add aside until the server may have room.
func (l *lane) parkLocked(t task) {
	first := len(l.backlog.parked) == 0
	if l.fileLocked(&l.backlog.parked, t) != nil || !first || len(l.backlog.parked) == 0 {
		return
	}
	time.AfterFunc(parkTime, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.backlog.queue, l.backlog.parked = append(l.backlog.queue, l.backlog.parked...), nil
		l.startRepairLocked()
	})
}

func (l *lane) fileLocked(list *[]*task, t task) error {
	b, key := &l.backlog, t.mergeKey()
	if earlier := b.mergeable[key]; earlier != nil {
		earlier.merge(&t)
		return nil
	}
	if time.Since(b.pruned) > time.Second {
		b.pruned = time.Now()
		b.queue = slices.DeleteFunc(b.queue, l.dropIfMootLocked)
	}
	if owed := l.store.owedOf(&t); owed.Add(1) > maxBacklog {
		owed.Add(-1)
		return errBacklog
	}
	if b.mergeable == nil {
		b.mergeable, b.owing = make(map[mergeKey]*task), make(map[keyID]int)
	}
	b.owing[t.id]++
	b.mergeable[key], *list = &t, append(*list, &t)
	return nil
}

func (l *lane) unfileLocked(t *task) {
	l.store.owedOf(t).Add(-1)
	delete(l.backlog.mergeable, t.mergeKey())
}

// dropIfMootLocked unfiles an Add whose permits were refunded or have come back, and reports whether it did.
func (l *lane) dropIfMootLocked(t *task) bool {
	if t.manual {
		t.at = max(t.at, l.store.manualNow.Load())
	}
	if t.verb != store.Add {
		return false
	}
	now := l.store.instant(&t.order)
	if t.other.banEnd > now || (t.change != 0 && t.other.ends > now) {
		return false
	}
	l.unfileLocked(t)
	l.backlog.discharge(t.id)
	return true
}

// takeBacklog takes up to n tasks out of the backlog, to be sent.
func (l *lane) takeBacklog(n int) (steps []step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &l.backlog
	for len(steps) < n && b.ready() > 0 {
		t := b.pop()
		if !l.dropIfMootLocked(t) {
			l.unfileLocked(t)
			steps = append(steps, step{task: *t, fromBacklog: true})
		}
	}
	return steps
}

func (b *backlog) pop() *task {
	list := &b.urgent
	if len(*list) == 0 {
		list = &b.queue
	}
	t := (*list)[0]
	(*list)[0], *list = nil, (*list)[1:]
	return t
}

func (l *lane) dropBacklogLocked() {
	for _, t := range l.backlog.mergeable {
		l.store.owedOf(t).Add(-1)
	}
	l.backlog = backlog{}
}
