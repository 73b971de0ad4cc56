package redisstore

import (
	"context"
	"errors"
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
		reply, err := l.store.call(ctx, l.store.client, b)
		watch.Stop()
		cancel()
		b = l.land(b, reply, err)
	}
}

// watch fails b when the timeout has passed. It waits in slices, and after each
// goes to the back of the scheduler's queue, so that time in which this process
// was too busy to read a reply is not held against Redis.
func (l *lane) watch(b *batch, abandon func()) *time.Timer {
	timeout := l.store.timeout
	return time.AfterFunc(timeout/timeoutSlices, func() {
		for range timeoutSlices - 1 {
			select {
			case <-b.landed:
				return
			case <-time.After(timeout / timeoutSlices):
				runtime.Gosched()
			}
		}
		next := l.land(b, nil, fmt.Errorf("no answer from Redis in %v: %w", timeout, os.ErrDeadlineExceeded))
		abandon()
		l.fly(next)
	})
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// sharedDeadline holds a context that ends about a timeout from now. Calls share it,
// as a new timer for each would wake another thread.
type sharedDeadline struct {
	ctx    context.Context
	cancel context.CancelFunc
	made   time.Time
}

func (d *sharedDeadline) contextLocked(now time.Time, timeout time.Duration) context.Context {
	if spare := timeout / timeoutSlices; now.Sub(d.made) > spare {
		if d.cancel != nil {
			d.cancel()
		}
		d.ctx, d.cancel = context.WithDeadline(context.Background(), now.Add(timeout+spare))
		d.made = now
	}
	return d.ctx
}

func (s *Store) canCarry() bool {
	_, plain := s.client.(*redis.Client)
	return plain && !s.sharded.Load()
}

// carry sends b from its caller's goroutine, which spares a lone caller two
// switches of thread. The deadline is then the socket's, which makes no allowance
// for a busy process, so only a calm lane does this.
func (l *lane) carry(ctx context.Context, b *batch) (next *batch) {
	reply, err := l.store.call(ctx, l.store.client.(*redis.Client).WithTimeout(l.store.timeout), b)
	return l.land(b, reply, err)
}
