package redisstore

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// trouble is how a lane stands after a failure. The lane's lock guards it.
//
// A lane that has failed is behind: Redis lacks what the engine grants by itself, so no
// batch leaves until repair has caught up. Callers wait for that for one timeout. Then
// the breaker opens, and they fail at once until Redis answers in time again.
type trouble struct {
	// behindSince is by sinceStart, and 0 unless the lane is behind.
	behindSince time.Duration
	// cause is the latest failure.
	cause error
	// outage is a failed batch that every step gets while the breaker is open.
	outage *batch
	// opener opens the breaker. It is set while callers wait for the repair.
	opener *time.Timer
	// asked is when a caller last met the trouble.
	asked time.Time
	// doubts are the batches that Redis may or may not have carried out.
	doubts []*batch
	// repairing says that a goroutine runs repair.
	repairing bool
}

func (t *trouble) behind() bool { return t.behindSince != 0 }

func (l *lane) isBehind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.behind()
}

// fallBehindLocked notes a failure.
func (l *lane) fallBehindLocked(cause error) {
	l.cause, l.asked = cause, time.Now()
	if timedOut(cause) {
		l.failWaitingLocked() // or they would sit through a second timeout
	}
	if !l.behind() {
		l.behindSince = sinceStart()
		l.holdCallersLocked()
	}
	l.startRepairLocked()
}

func (l *lane) failWaitingLocked() {
	for _, b := range l.waiting {
		b.failLocked(l.cause)
	}
	l.waiting = nil
}

// holdCallersLocked makes the callers of a lane that is behind wait, for at most the timeout.
func (l *lane) holdCallersLocked() {
	var opener *time.Timer
	opener = time.AfterFunc(l.store.timeout, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.opener == opener {
			l.openLocked()
		}
	})
	l.outage, l.opener = nil, opener
}

func (l *lane) stopOpenerLocked() {
	if l.opener != nil {
		l.opener.Stop()
		l.opener = nil
	}
}

// openLocked opens the breaker of a lane that is behind.
func (l *lane) openLocked() {
	l.stopOpenerLocked()
	l.failWaitingLocked()
	if l.outage == nil && isUnreachable(l.cause) && l.store.sharded.Load() {
		go l.warnNeighbours(l.cause)
	}
	l.outage = &batch{lane: l, landed: make(chan struct{})}
	l.outage.failLocked(l.cause)
}

// resumeLocked lets batches leave again.
func (l *lane) resumeLocked() {
	l.stopOpenerLocked()
	l.behindSince, l.outage = 0, nil
	for b := l.departLocked(); b != nil; b = l.departLocked() {
		go l.fly(b)
	}
}

// warnNeighbours has the other lanes of the same Cluster node probe it, so that
// their callers need not each find out by waiting.
func (l *lane) warnNeighbours(cause error) {
	cluster, is := l.store.client.(*redis.ClusterClient)
	if !is {
		return
	}
	// The client answers from the map of slots that it has. If it has none,
	// no lane can be served, and all come out as nil.
	ctx, cancel := context.WithTimeout(context.Background(), l.store.timeout)
	defer cancel()
	node, _ := cluster.MasterForKey(ctx, tags[l.tag])
	for i := range l.store.lanes {
		neighbour := &l.store.lanes[i]
		its, _ := cluster.MasterForKey(ctx, tags[i])
		neighbour.mu.Lock()
		if its == node && !neighbour.behind() {
			neighbour.fallBehindLocked(cause)
		}
		neighbour.mu.Unlock()
	}
}
