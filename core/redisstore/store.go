package redisstore

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

// Store is a [store.Store] on one server, a Sentinel set or a Cluster. It is
// safe for concurrent use. It runs nothing while it has nothing to do, so it
// needs no closing; the client remains the caller's to close.
type Store struct {
	client  redis.UniversalClient
	prefix  string
	timeout time.Duration

	// sharded says that a batch must keep to one hash tag. Otherwise all go through the first lane.
	sharded atomic.Bool
	// skew is how far the server's clock was last found ahead of ours, in nanoseconds.
	skew atomic.Int64
	// manualNow is the instant of the latest call that had a clock of its own, in microseconds.
	manualNow atomic.Int64
	// mixedParts is a partSet: see batch.require.
	mixedParts atomic.Uint32
	lanes      [len(tags)]lane

	memory  memory
	auditor auditor
	leases  leases
	watcher watcher
	// owed counts the tasks in all the lanes' backlogs.
	owed [backlogClasses]atomic.Int64
}

// Option changes a default of [New].
type Option func(*Store)

// WithTimeout sets how long Redis may take over a round trip before it counts
// as failed. The default is 100 ms. Making a connection may take five times as
// long. It panics unless d is above zero.
func WithTimeout(d time.Duration) Option {
	if d <= 0 {
		panic(fmt.Sprintf("redisstore: the timeout must be above zero, not %v", d))
	}
	return func(s *Store) { s.timeout = d }
}

// New returns a store on client. Engines share their counters if they use the
// same namespace. New does not contact Redis, so it works while Redis is down.
// It panics if client is nil or namespace is empty.
func New(client redis.UniversalClient, namespace string, opts ...Option) *Store {
	if client == nil || namespace == "" {
		panic("redisstore: New needs a client and a namespace, such as the service's name")
	}
	s := &Store{client: client, prefix: keyPrefix(namespace), timeout: 100 * time.Millisecond}
	s.leases.store, s.leases.length = s, 30*time.Second
	s.watcher.store = s
	for i := range s.lanes {
		s.lanes[i].store, s.lanes[i].tag = s, uint8(i)
	}
	_, single := client.(interface{ Options() *redis.Options })
	s.sharded.Store(!single)
	for _, opt := range opts {
		opt(s)
	}
	return s
}

// Do implements [store.Store].
func (s *Store) Do(ctx context.Context, ops []*store.Op, at time.Time) error {
	if !at.IsZero() {
		s.manualNow.Store(at.UnixMicro())
	}
	var few [2]step
	steps := slices.Grow(few[:0], len(ops))[:len(ops)]
	for i, op := range ops {
		steps[i].prepare(op, at)
	}
	var err error
	switch {
	case len(ops) == 0:
		err = s.ping(ctx)
	case ops[0].Verb <= store.Check:
		err = s.decide(ctx, steps)
	case ops[0].Verb == store.Add:
		return wrap(s.add(ctx, steps))
	default:
		err = s.amend(ctx, steps)
	}
	if err != nil && ctx.Err() == nil {
		for i := range steps {
			steps[i].op.Last = s.last(&steps[i].task)
		}
	}
	return wrap(err)
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("redisstore: %w", err)
}

// Drain waits until Redis has all that was granted or settled while it failed, or
// until ctx ends. Call it before the process exits: that backlog is only in its memory.
func (s *Store) Drain(ctx context.Context) error {
	const poll = 5 * time.Millisecond
	for i := range s.lanes {
		for s.lanes[i].owes() {
			select {
			case <-time.After(poll):
			case <-ctx.Done():
				return wrap(ctx.Err())
			}
		}
	}
	return nil
}

// laneOf is the lane that a key's tasks go through.
func (s *Store) laneOf(id keyID) *lane {
	if s.sharded.Load() {
		return &s.lanes[id.tag]
	}
	return &s.lanes[0]
}

// clock is the server's, as nearly as this instance knows it.
func (s *Store) clock() int64 { return (time.Now().UnixNano() + s.skew.Load()) / micro * micro }

// instant is the time that decides an order.
func (s *Store) instant(o *order) int64 {
	if o.manual {
		return o.at * micro
	}
	return s.clock()
}
