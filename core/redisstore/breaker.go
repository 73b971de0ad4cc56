package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// maxStrikes batches in a row that get no answer open the breaker.
	maxStrikes = 2
	// probePause lies between probes, and probeWait is how long the next waits for a silent one.
	probePause = 100 * time.Millisecond
	probeWait  = time.Second
	// probeIdle without a caller ends the probing. The next caller then tries for itself.
	probeIdle = 5 * time.Second
)

// breaker spares callers the wait while a lane's server does not answer. The lane's lock guards it.
type breaker struct {
	strikes int
	// outage is a failed batch that every step gets while the breaker is open.
	outage *batch
	// asked is when the open breaker last turned a caller away.
	asked time.Time
}

// isUnreachable tells silence and broken connections from errors that come at
// once, which cost no wait and end by themselves.
func isUnreachable(err error) bool {
	return err != nil && !isReply(err) && !errors.Is(err, errClockSkew) && !errors.Is(err, redis.ErrClosed)
}

func isReply(err error) bool {
	_, is := errors.AsType[redis.Error](err)
	return is
}

func (l *lane) strikeLocked(cause error) {
	if l.strikes++; l.strikes < maxStrikes || l.outage != nil {
		return
	}
	l.outage, l.asked = newBatch(0), time.Now()
	l.outage.land(nil, notSent(cause))
	go l.recover()
}

// warnNeighbours gives a strike to the other lanes of the same Cluster node, so
// that they need not each find out by waiting.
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
		if its, _ := cluster.MasterForKey(ctx, tags[i]); its == node && neighbour != l {
			neighbour.mu.Lock()
			neighbour.strikeLocked(cause)
			neighbour.mu.Unlock()
		}
	}
}

// recover closes the breaker once the server answers in time, or nobody asks any more.
func (l *lane) recover() {
	for {
		answered := l.probe()
		l.mu.Lock()
		over := answered || time.Since(l.asked) > probeIdle
		if over {
			l.outage, l.strikes = nil, 0
		}
		l.mu.Unlock()
		if over {
			return
		}
		time.Sleep(probePause)
	}
}

// probe reads a key of the lane that does not exist. It outlasts the timeout,
// so that a slow handshake can finish and leave its connection to the next probe.
func (l *lane) probe() (answered bool) {
	s, started := l.store, time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), max(probeWait, s.timeout))
	defer cancel()
	result := make(chan error, 1)
	go func() {
		b := newBatch(fullPart)
		b.add([]step{{task: task{order: order{rule: probeRule, verb: store.Check}, id: keyID{tag: l.tag}}}})
		_, err := s.call(ctx, s.client, b)
		result <- err
	}()
	select {
	case err := <-result:
		answered = !isUnreachable(err) && time.Since(started) < s.timeout
	case <-ctx.Done():
	}
	if cluster, is := s.client.(*redis.ClusterClient); is && !answered {
		cluster.ReloadState(context.Background()) // a replica may have taken over
	}
	return answered
}

var probeRule = &store.Rule{Kind: store.FixedWindow}
