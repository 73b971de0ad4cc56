package redisstore

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/redis/go-redis/v9"
)

// timeoutSlices is explained at watch.
const timeoutSlices = 10

// fly sends b, and then whichever batch is ready when it lands. The client may
// ignore contexts, so callers do not wait for it, only for the landing.
func (l *lane) fly(b *batch) {
	for b != nil {
		ctx, cancel := context.WithCancel(context.Background())
		watch := l.watch(b, cancel)
		a, inDoubt := l.store.send(ctx, l.store.client, b)
		watch.Stop()
		cancel()
		b = l.land(b, a, inDoubt)
	}
}

// watch fails b if Redis has not answered within the timeout from when it was written,
// or if it finds no connection in several. It waits in slices, and after each goes to
// the back of the scheduler's queue, so that time in which this process was too busy
// to read a reply is not held against Redis.
func (l *lane) watch(b *batch, abandon func()) *time.Timer {
	timeout := l.store.timeout
	return time.AfterFunc(timeout/timeoutSlices, func() {
		sends := b.payload.sends.Load()
		for slices := 1; slices < timeoutSlices || (!b.payload.onWire.Load() && slices < connectShare*timeoutSlices); slices++ {
			select {
			case <-b.landed:
				return
			case <-time.After(timeout / timeoutSlices):
				runtime.Gosched()
			}
			if latest := b.payload.sends.Load(); latest != sends {
				sends, slices = latest, 0
			}
		}
		silence := fmt.Errorf("no answer from Redis in %v: %w", timeout, os.ErrDeadlineExceeded)
		next := l.land(b, answer{err: silence}, b.payload.withdraw())
		abandon()
		l.fly(next)
	})
}

// carrier is a client whose sockets have the store's timeout, and a context that ends
// when a connection should have been made. Calls share them for a moment: a timer for each
// would wake another thread, and a copy of the client for each would cost more than the
// rest of the call. The next copy picks up any hook that the client has been given since.
type carrier struct {
	client *redis.Client
	ctx    context.Context
	cancel context.CancelFunc
	made   time.Time
}

func (l *lane) carrierLocked(now time.Time) *carrier {
	timeout := l.store.timeout
	spare := timeout / timeoutSlices
	if l.carrier != nil {
		if now.Sub(l.carrier.made) <= spare {
			return l.carrier
		}
		l.carrier.cancel()
	}
	l.carrier = &carrier{client: l.store.client.(*redis.Client).WithTimeout(timeout), made: now}
	l.carrier.ctx, l.carrier.cancel = context.WithDeadline(context.Background(), now.Add(connectShare*timeout+spare))
	return l.carrier
}

// canCarry is false for a caller who may leave early, since nothing interrupts a read from the socket.
func (s *Store) canCarry(ctx context.Context) bool {
	_, plain := s.client.(*redis.Client)
	return plain && !s.sharded.Load() && ctx.Done() == nil
}

// carry sends b from its caller's goroutine, which spares a lone caller two
// switches of thread. The deadline is then the socket's, which makes no allowance
// for a busy process, so only a calm lane does this.
func (l *lane) carry(c *carrier, b *batch) (next *batch) {
	a, inDoubt := l.store.send(c.ctx, c.client, b)
	return l.land(b, a, inDoubt)
}
