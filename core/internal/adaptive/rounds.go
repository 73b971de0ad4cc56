package adaptive

import "time"

const (
	// streamRounds is how many rounds a request must outlast to be taken for a stream.
	streamRounds = 10
	// shortestRound keeps a request of under a second from ever being one.
	shortestRound = int64(time.Second / streamRounds)
)

// rounds tells streams from work. A round lasts about as long as the requests
// that are answered in it, and only an answer ends it. So when the service slows
// down or freezes, the rounds do too, and its requests do not turn into streams.
type rounds struct {
	// ring holds the latest rounds, the present one last.
	ring [streamRounds]round
	// known is the permits that were granted before the oldest round and are still out.
	known int64
	// granted and outlasted are fading sums over the rounds that have left the ring.
	granted, outlasted float64

	answers, latencies int64 // of the present round
}

type round struct {
	start int64
	// granted is the permits granted in the round, and out those not yet back.
	granted, out int64
}

func (r *rounds) present() *round { return &r.ring[streamRounds-1] }

func (r *rounds) grant(permits int64) {
	r.present().granted += permits
	r.present().out += permits
}

// release reports whether the permits were a stream's.
func (r *rounds) release(permits, grantedAt int64) (stream bool) {
	for i := streamRounds - 1; i >= 0; i-- {
		// A round can start at the instant of a grant, before or after it.
		if round := &r.ring[i]; round.start <= grantedAt && round.out >= permits {
			round.out -= permits
			return false
		}
	}
	r.known -= permits
	return true
}

func (r *rounds) answer(latency, now int64) {
	r.answers++
	r.latencies += latency
	if now-r.present().start >= max(r.latencies/r.answers, shortestRound) {
		r.next(now)
	}
}

func (r *rounds) next(now int64) {
	const fading = 0.9
	oldest := r.ring[0]
	r.known += oldest.out
	r.granted = fading*r.granted + float64(oldest.granted)
	r.outlasted = fading*r.outlasted + float64(oldest.out)
	copy(r.ring[:], r.ring[1:])
	*r.present() = round{start: now}
	r.answers, r.latencies = 0, 0
}

// streams is the permits that streams hold. Those that began too lately to be
// known are taken to be the same share of all grants as before.
func (r *rounds) streams() float64 {
	if r.outlasted < 1 {
		return float64(r.known)
	}
	var granted, out int64
	for _, round := range r.ring {
		granted += round.granted
		out += round.out
	}
	return float64(r.known) + min(float64(granted)*r.outlasted/r.granted, float64(out))
}
