// Package redisstore keeps an engine's counters in Redis 7 or later, or in
// Valkey, so that all instances of a service share one limit.
//
//	client, err := redisstore.Connect("redis://localhost:6379")
//	engine, err := dsl.Open("shop.hcl", core.WithStore(redisstore.New(client, "shop")))
//
// docs/redis.md describes the keys, and what each kind of failure can cost.
package redisstore

import (
	"cmp"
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
	skew  atomic.Int64
	lanes [len(tags)]lane

	refusals refusals
	leases   leases
	arrears  arrears
}

// Option changes a default of [New].
type Option func(*Store)

// WithTimeout sets how long Redis may take over a round trip before it counts
// as failed. The default is 100 ms. It panics unless d is above zero.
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
	s.leases.store, s.leases.length, s.arrears.store = s, 30*time.Second, s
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
	if len(ops) == 0 {
		return nil
	}
	var few [2]step
	steps := slices.Grow(few[:0], len(ops))[:len(ops)]
	for i, op := range ops {
		steps[i].prepare(op, at)
	}
	var err error
	if ops[0].Verb <= store.Check {
		err = s.decide(steps)
	} else {
		err = s.amend(steps)
	}
	if err != nil {
		return fmt.Errorf("redisstore: %w", err)
	}
	return nil
}

// decide carries out Take or Check.
func (s *Store) decide(steps []step) error {
	if s.refusals.answer(steps) {
		return nil
	}
	s.exchange(steps)
	var err error
	refused, charged := false, false
	for i := range steps {
		st := &steps[i]
		if st.err != nil {
			err = st.err
			s.arrears.addOrphan(st)
			continue
		}
		s.completeBan(st)
		st.describe()
		refused, charged = refused || !st.fits && !st.shadow, charged || st.charged
	}
	if charged && (refused || err != nil) {
		s.refund(steps)
	}
	if err != nil {
		return err
	}
	for i := range steps {
		st := &steps[i]
		if refused && st.verb == store.Take {
			s.refusals.remember(st)
		} else if st.charged || st.banStarted {
			s.refusals.outdate(st.id)
		}
		if st.charged {
			s.leases.hold(st)
		}
	}
	return nil
}

// refund takes back what one Cluster slot granted when another did not.
func (s *Store) refund(steps []step) {
	var undos []step
	for i := range steps {
		if st := &steps[i]; st.charged {
			undo := st.undoing(st.op.Receipt)
			undo.op, undo.epoch = st.op, st.epoch
			undos = append(undos, undo)
		}
	}
	s.exchange(undos)
	for _, undo := range undos {
		st := &steps[slices.IndexFunc(steps, func(st step) bool { return st.op == undo.op })]
		st.charged, st.later = false, 0
		if undo.err != nil {
			s.arrears.add(undo)
			continue
		}
		st.record, st.now = undo.record, undo.now
		st.describe()
	}
}

// amend carries out the verbs that change a count without asking whether anything fits.
func (s *Store) amend(steps []step) error {
	for i := range steps {
		s.leases.settle(&steps[i])
	}
	s.exchange(steps)
	var err error
	for i := range steps {
		st := &steps[i]
		st.op.Result = store.Result{}
		if st.verb == store.Settle && st.err != nil {
			s.arrears.add(*st)
		} else if st.verb == store.Settle {
			s.completeBan(st)
			st.describeSettled()
		}
		s.refusals.forget(st.id)
		err = cmp.Or(err, st.err)
	}
	return err
}

// completeBan makes a new ban last until a permit is back, where that depends
// on calendar periods that the script was not sent: those that debt reaches into.
// If this fails, the debt itself still refuses the key.
func (s *Store) completeBan(st *step) {
	if !st.banStarted || st.rule.Calendar == nil {
		return
	}
	state := st.count(nil)
	wait := st.rule.Wait(&state, nil, st.limit, 1, st.now)
	if wait <= st.record.banLeft(st.now) {
		return
	}
	block := []step{{task: st.task}}
	block[0].verb, block[0].change = store.Block, wait/micro
	if s.exchange(block); block[0].err == nil {
		st.record, st.now = block[0].record, block[0].now
	}
}

// instant is the time that decides an order, as nearly as this instance knows it.
func (s *Store) instant(o *order) int64 {
	if o.manual {
		return o.at * micro
	}
	return (time.Now().UnixNano() + s.skew.Load()) / micro * micro
}
