package body

import (
	"net/netip"
	"sync"
	"time"
)

// mostInAll is how many bytes the unfinished bodies of the whole process may hold.
const mostInAll = 256 << 20

// unfinished is the memory of all bodies that are still being read.
var unfinished = memory{byClient: make(map[netip.Prefix]int64)}

// memory shares out bytes so that no client can take them all: a client may hold no more
// than it leaves free. One alone gets half, the next half of the rest, and so on.
type memory struct {
	mu       sync.Mutex
	used     int64
	byClient map[netip.Prefix]int64
	// freed is closed when bytes are given back. It is nil while nobody waits.
	freed chan struct{}
}

// share is what one body has taken of the memory.
type share struct {
	client netip.Prefix
	// total is the size of the memory for this body. It is more than mostInAll
	// only under a max_body so high that a single body could never fit.
	total int64
	held  int64
}

func newShare(client netip.Addr, limit int64) share {
	bits := min(client.BitLen(), 64) // one IPv6 caller has a whole /64
	prefix, _ := client.Prefix(bits)
	return share{client: prefix, total: max(mostInAll, 2*(limit+1+chunkSize))}
}

// grow takes n more bytes if there is room. If not, it returns a channel that is closed when there may be.
func (s *share) grow(n int64) (retry <-chan struct{}) { return s.growTowards(n, n) }

// growTowards is grow for a body that will need more after this step, needed bytes in all. There must
// be room for them too. Otherwise many uploads could each take a part, and all wait for the rest.
func (s *share) growTowards(n, needed int64) (retry <-chan struct{}) {
	m := &unfinished
	m.mu.Lock()
	defer m.mu.Unlock()
	left := s.total - m.used - needed
	if m.byClient[s.client]+needed > left {
		if m.freed == nil {
			m.freed = make(chan struct{})
		}
		return m.freed
	}
	m.used += n
	m.byClient[s.client] += n
	s.held += n
	return nil
}

// longestWaitForRoom bounds each wait of a body for memory.
const longestWaitForRoom = 10 * time.Second

// await is growTowards, but waits for room. It reports whether it got it.
func (s *share) await(n, needed int64) bool {
	retry := s.growTowards(n, needed)
	if retry == nil {
		return true
	}
	timeout := time.NewTimer(longestWaitForRoom)
	defer timeout.Stop()
	for retry != nil {
		select {
		case <-retry:
			retry = s.growTowards(n, needed)
		case <-timeout.C:
			return false
		}
	}
	return true
}

// release gives back all that the share holds.
func (s *share) release() {
	if s.held == 0 {
		return
	}
	m := &unfinished
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used -= s.held
	m.byClient[s.client] -= s.held
	if m.byClient[s.client] == 0 {
		delete(m.byClient, s.client)
	}
	s.held = 0
	if m.freed != nil {
		close(m.freed)
		m.freed = nil
	}
}
