package decide

import (
	"context"
	"time"
	"weak"
)

// pingPause is how long the store may go unasked. A change is noticed within two pauses and a timeout.
const pingPause = 3 * time.Second

// pingLater keeps StoreStatus true while there is no traffic. It goes by the system's
// clock, as the store's failures do, and does not keep alive an engine that nobody closed.
func (d *Decider) pingLater() {
	self := weak.Make(d)
	h := &d.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if d.closed.Load() {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(pingPause, func() {
		defer cancel()
		if alive := self.Value(); alive != nil {
			alive.ping(ctx)
			alive.pingLater()
		}
	})
	h.stopPing = func() {
		timer.Stop()
		cancel()
	}
}

func (d *Decider) ping(ctx context.Context) {
	// Traffic may bring only new keys, which show no loss. So it spares every other ping at most.
	h := &d.health
	h.spared = h.asked.Swap(false) && !h.spared
	if h.spared {
		return
	}
	err := d.do(ctx, nil, d.Clock.Now())
	if ctx.Err() == nil {
		d.noteStoreHealth(err)
	}
}

func (d *Decider) stopPinging() {
	h := &d.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopPing != nil {
		h.stopPing()
	}
}
