package redisstore

import "time"

// A caller who waits for the batch in flight pays for two round trips. Beside Redis that is worth it,
// as larger batches save more time than the wait takes. Further away it is not, unless Redis is busy.

const (
	// farAway is the round trip from which the wait is not worth it.
	farAway = 300 * time.Microsecond
	// farFlights is how many batches that are not full may then be on their way at once.
	farFlights = 3
	// smallBatch is the most entries with which a batch's time is mostly the journey.
	smallBatch = fullBatch / 4
)

// distance is what a lane knows of its round trips. The zero value takes Redis to be near.
type distance struct {
	// shortest is the round trip when nothing holds it up. It creeps upwards, in case Redis has moved.
	shortest time.Duration
	// isBusy says that the latest batch took much longer, so that Redis or this process has no time to spare.
	isBusy bool
}

// note takes in the round trip of a batch with that many entries.
func (d *distance) note(took time.Duration, entries int) {
	switch {
	case entries > smallBatch:
	case d.shortest == 0:
		d.shortest = took
	default:
		d.shortest = min(took, d.shortest+d.shortest/64)
	}
	d.isBusy = took > 2*d.shortest || entries >= fullBatch
}

// flights is the number of batches on their way from which the next has to be full, or wait.
func (d *distance) flights() int {
	if d.shortest < farAway || d.isBusy {
		return 1
	}
	return farFlights
}
