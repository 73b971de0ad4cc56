package redisstore

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/penstock-go/penstock/core/store"
)

// decide carries out Take or Check.
func (s *Store) decide(ctx context.Context, steps []step) error {
	s.memory.attach(steps)
	if refuseFromMemory(steps) {
		return nil
	}
	s.watcher.add(steps)
	s.exchange(ctx, steps)
	refused := slices.ContainsFunc(steps, func(st step) bool { return st.err == nil && !st.fits && !st.shadow })
	var err error
	charged := false
	for i := range steps {
		st := &steps[i]
		if refused && errors.Is(st.err, errFull) {
			st.err, st.fits = nil, true // a refused request needs no room
		}
		if st.err != nil {
			err = st.err
			continue
		}
		s.completeBan(ctx, st)
		st.describe()
		s.memory.remember(st, refused && st.verb == store.Take)
		charged = charged || st.charged
	}
	if charged && (refused || err != nil) {
		s.refund(ctx, steps)
	}
	if err != nil {
		return err
	}
	for i := range steps {
		if st := &steps[i]; st.charged && st.leased() {
			s.leases.hold(&st.task)
		}
	}
	return nil
}

// refund takes back what one Cluster slot granted when another did not.
func (s *Store) refund(ctx context.Context, steps []step) {
	var undos []step
	for i := range steps {
		if st := &steps[i]; st.charged {
			undos = append(undos, step{task: st.undoing(), op: st.op})
		}
	}
	s.memory.attach(undos)
	s.exchange(ctx, undos)
	for i := range undos {
		undo := &undos[i]
		st := &steps[slices.IndexFunc(steps, func(st step) bool { return st.op == undo.op })]
		st.charged, st.later = false, 0
		if undo.err == nil {
			st.record, st.now = undo.record, undo.now
			st.describe()
			s.memory.remember(undo, false)
		}
	}
}

// amend carries out the verbs that change a count without asking whether anything fits.
func (s *Store) amend(ctx context.Context, steps []step) error {
	for i := range steps {
		steps[i].op.Result = store.Result{}
	}
	steps = s.leases.settle(steps)
	s.memory.attach(steps)
	s.exchange(ctx, steps)
	var err error
	for i := range steps {
		st := &steps[i]
		if st.err != nil {
			err = cmp.Or(err, st.err)
			continue
		}
		if st.verb == store.Settle {
			s.completeBan(ctx, st)
			st.describeSettled()
		} else {
			st.tellRecorded()
		}
		s.memory.remember(st, false)
	}
	return err
}

// add records what the engine has granted by itself. Redis is usually still failing,
// and then the caller does not wait: the tasks go straight to the backlog.
func (s *Store) add(ctx context.Context, steps []step) error {
	var err error
	var direct []step
	for i := range steps {
		st := &steps[i]
		if st.leased() {
			st.cost, st.op.Receipt = st.op.Actual, st.receipt
			s.leases.holdUnsent(&st.task)
			continue
		}
		st.other = s.granted(st)
		if lane := s.laneOf(st.id); lane.isBehind() {
			err = cmp.Or(err, lane.keep(st.task, false))
		} else {
			direct = append(direct, *st)
		}
	}
	_ = s.amend(ctx, direct) // what fails is in the backlog
	return err
}

// granted describes the permits of an Add. It notes the server's clock in the receipt,
// so that a refund of them can tell whether a reset has come in between.
func (s *Store) granted(st *step) *otherCount {
	op := st.op
	if op.Actual >= 0 {
		op.Receipt.Resets = s.clock()
	}
	other := &otherCount{at: op.Receipt.At, kept: op.Receipt.Used, when: op.Receipt.Resets, touched: s.instant(&st.order)}
	switch st.rule.Kind {
	case store.FixedWindow:
		other.ends = st.rule.WindowEnd(other.at)
	case store.SlidingWindow:
		other.ends = other.at + st.rule.Window
	default:
		other.ends = other.at + st.rule.Span(other.kept, 0)
	}
	if op.BanLeft > 0 {
		other.banEnd, other.level = s.instant(&st.order)+wholeMicros(op.BanLeft), 1
	}
	return other
}

// completeBan makes a new ban last until a permit is back, where that depends
// on calendar periods that the script was not sent: those that debt reaches into.
// If this fails, the debt itself still refuses the key.
func (s *Store) completeBan(ctx context.Context, st *step) {
	if !st.banStarted || st.rule.Calendar == nil {
		return
	}
	state := st.count(nil)
	wait := st.rule.Wait(&state, nil, st.limit, 1, st.now)
	if wait <= st.record.banLeft(st.now) {
		return
	}
	block := []step{{task: task{order: st.order, id: st.id}}}
	block[0].verb, block[0].change = store.Block, wait/micro
	s.exchange(ctx, block)
	if block[0].err == nil {
		st.record, st.now = block[0].record, block[0].now
	}
}

// ping asks every server that holds keys for one that does not exist. It also
// checks a few that should, so that an instance without traffic notices a loss.
func (s *Store) ping(ctx context.Context) error {
	steps := []step{probeStep(0)}
	if s.sharded.Load() {
		for tag := range uint8(len(tags) - 1) {
			steps = append(steps, probeStep(tag+1))
		}
	}
	s.exchange(ctx, steps)
	var err error
	for i := range steps {
		err = cmp.Or(err, steps[i].err)
	}
	if err == nil {
		s.audit(ctx, spotChecks)
	}
	return err
}

var probeRule = &store.Rule{Kind: store.FixedWindow}

func probeStep(tag uint8) step {
	return step{task: task{order: order{rule: probeRule, verb: store.Check}, id: keyID{tag: tag}}}
}
