package redisstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// repairPause lies between attempts, and repairPatience is how long one waits for a reply.
	// That outlasts the timeout, so that a Redis which is only slow still learns what was granted.
	repairPause    = 100 * time.Millisecond
	repairPatience = 2 * time.Second
	// repairIdle without a caller ends a repair that has nothing to send. The next caller then tries for itself.
	repairIdle = 5 * time.Second
	// backlogBatch is large, so that a backlog shrinks faster than it grows even if Redis is far away.
	backlogBatch = 512
)

// takeOver sees to a step whose caller has been given an error.
func (l *lane) takeOver(st *step) {
	if st.deciding() && errors.Is(st.err, errNotSent) {
		return
	}
	orphan := *st
	orphan.op = nil
	l.mu.Lock()
	defer l.mu.Unlock()
	if b := st.batch; b.fate == nil {
		b.orphans = append(b.orphans, orphan)
	} else {
		l.putRightLocked(&orphan, b.fate)
	}
}

// learnLocked notes what Redis did with a batch, unless that is known already.
func (l *lane) learnLocked(b *batch, fate *answer) {
	if b.fate != nil {
		return
	}
	b.fate = fate
	if b.inDoubt {
		l.doubts = slices.DeleteFunc(l.doubts, func(other *batch) bool { return other == b })
	}
	for i := range b.orphans {
		l.putRightLocked(&b.orphans[i], fate)
	}
	b.orphans = nil
}

// putRightLocked makes Redis agree with what a step's caller was told. A take that
// failed for its caller must count nothing, and a settlement must count once.
func (l *lane) putRightLocked(st *step, fate *answer) {
	st.read(fate)
	// Without a reply key, a batch in doubt stays so.
	unknown := st.err != nil && st.batch.inDoubt && st.batch.replyKey == nil
	switch {
	case st.charged:
		_ = l.keepLocked(st.undoing(), true) // if it is dropped, the charge stands
	case st.err == nil:
		l.store.memory.remember(st, false)
		st.tellRecorded()
	case unknown && st.verb == store.Take && st.leased():
		_ = l.keepLocked(st.refunding(st.receipt), true) // if it is dropped, the lease lapses
	case isFinal(st.err), unknown && !st.leased():
	case errors.Is(st.err, errFull) && st.verb == store.Add:
		l.parkLocked(st.task)
	case st.verb == store.Settle || st.verb == store.Add:
		if errors.Is(st.err, errLost) {
			st.restoring = true
			l.store.auditSoon()
		}
		_ = l.keepLocked(st.task, false) // its caller has had an error already
	}
	if st.fromBacklog {
		l.backlog.discharge(st.id)
	}
}

// owes reports whether Redis may lack something that the lane knows.
func (l *lane) owes() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.doubts) > 0 || len(l.backlog.owing) > 0
}

func (l *lane) startRepairLocked() {
	if !l.repairing {
		l.repairing = true
		go l.repair()
	}
}

// repair runs for as long as the lane is behind, or has tasks to send.
func (l *lane) repair() {
	for {
		wasBehind := l.isBehind()
		err := l.catchUp(wasBehind)
		if l.finishRound(wasBehind, err) {
			return
		}
		if err == nil {
			continue
		}
		if cluster, is := l.store.client.(*redis.ClusterClient); is && isOutage(err) {
			cluster.ReloadState(context.Background()) // a replica may have taken over
		}
		time.Sleep(repairPause)
	}
}

// catchUp settles the doubts and sends the backlog. For a lane that is behind,
// it fails unless Redis also answers in time.
func (l *lane) catchUp(behind bool) error {
	l.mu.Lock()
	doubts, open, owed := slices.Clone(l.doubts), l.outage != nil, l.backlog.ready()
	l.mu.Unlock()
	for _, b := range doubts {
		if err := l.settleDoubt(b); err != nil {
			return err
		}
	}
	if open {
		for ; owed > 0; owed -= backlogBatch {
			if err := l.sendBacklog(); err != nil {
				return err
			}
		}
	}
	if open || (behind && len(doubts) == 0) {
		if err := l.probe(); err != nil {
			return err
		}
	}
	if open {
		// Callers now wait instead of deciding by themselves, so the backlog stops growing.
		l.mu.Lock()
		l.holdCallersLocked()
		l.mu.Unlock()
	}
	// Whatever is left after half their wait follows them, rather than make them fail.
	for began := time.Now(); ; {
		if err := l.sendBacklog(); err != nil {
			return err
		}
		l.mu.Lock()
		owed = l.backlog.ready()
		l.mu.Unlock()
		if owed == 0 || time.Since(began) > l.store.timeout/4 {
			return nil
		}
	}
}

// finishRound acts on the outcome of catchUp, and reports whether the repair is over.
func (l *lane) finishRound(wasBehind bool, err error) (over bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, redis.ErrClosed):
		l.doubts = nil
		l.dropBacklogLocked()
		l.resumeLocked()
	case err == nil:
		if wasBehind && l.outage == nil && len(l.doubts) == 0 {
			l.resumeLocked()
			go l.store.leases.sendUnsent()
		}
	case !l.behind() && !isOutage(err) && len(l.doubts) == 0: // a slot is moving
	case len(l.doubts) == 0 && len(l.backlog.owing) == 0 && time.Since(l.asked) > max(repairIdle, l.store.timeout):
		l.resumeLocked()
	default:
		if !l.behind() {
			l.behindSince = sinceStart()
		}
		l.cause = err
		l.openLocked()
	}
	l.repairing = l.behind() || l.backlog.ready() > 0
	return !l.repairing
}

// patiently waits for a call on a goroutine of its own, because the client may ignore the context.
func patiently[T any](s *Store, call func(context.Context) T) (result T, err error) {
	patience := max(repairPatience, connectShare*s.timeout)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	done := make(chan T, 1)
	go func() { done <- call(ctx) }()
	select {
	case result = <-done:
		return result, nil
	case <-ctx.Done():
		return result, fmt.Errorf("no answer from Redis in %v: %w", patience, os.ErrDeadlineExceeded)
	}
}

func (l *lane) settleDoubt(b *batch) error {
	failure, err := patiently(l.store, func(ctx context.Context) error {
		fate, err := l.store.callOff(ctx, b)
		if err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.learnLocked(b, &fate)
		}
		return err
	})
	return errors.Join(failure, err)
}

// sendNow sends a batch of the repair's own, which no caller waits for.
func (l *lane) sendNow(b *batch) error {
	l.mu.Lock()
	l.launchLocked(b)
	l.mu.Unlock()
	type outcome struct {
		answer
		inDoubt bool
	}
	result, err := patiently(l.store, func(ctx context.Context) outcome {
		a, inDoubt := l.store.send(ctx, l.store.client, b)
		return outcome{a, inDoubt}
	})
	if err != nil {
		result = outcome{answer{err: err}, b.payload.withdraw()}
	}
	if isCrossSlot(result.err) {
		l.store.sharded.Store(true)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.concludeLocked(b, result.answer, result.inDoubt)
	return result.err
}

// sendBacklog sends one batch of the backlog. What Redis does not carry out goes back there.
func (l *lane) sendBacklog() error {
	steps := l.takeBacklog(backlogBatch)
	if len(steps) == 0 {
		return nil
	}
	l.store.memory.attach(steps)
	b := l.newBatch()
	for i := range steps {
		b.add(steps[i : i+1])
	}
	b.orphans = steps
	return l.sendNow(b)
}

// probe fails unless Redis answers within the timeout.
func (l *lane) probe() error {
	b := l.newBatch()
	b.add([]step{probeStep(l.tag)})
	if err := l.sendNow(b); err != nil {
		return err
	}
	if took := time.Since(b.left); took > l.store.timeout {
		return fmt.Errorf("an answer from Redis took %v, and may take %v: %w", took.Round(time.Millisecond), l.store.timeout, os.ErrDeadlineExceeded)
	}
	return nil
}
