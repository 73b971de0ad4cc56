package driver

import (
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
)

// This file is for a mount that paces the program's own calls, and so has no response to write.

// Err says why a request was Refused or has Failed. It is a *core.RefusedError, a
// core.ErrStoreUnavailable, the error of Wait's context, or tells what cannot be read.
func (x *Exchange) Err() error {
	switch {
	case x.decision.Outcome == decide.Refused:
		rejection := x.Rejection()
		return &core.RefusedError{Policy: rejection.Policy, Reason: rejection.Reason, RetryAfter: rejection.RetryAfter}
	case x.reader.Err() != nil:
		return errors.New("penstock: " + x.reader.Err().Detail)
	case x.decision.Err != nil:
		return x.decision.Err
	}
	return fmt.Errorf("penstock: the request failed with the status %d", x.Status())
}

// Pause holds up everyone who uses a budget that an Admitted request was charged to, on every
// instance. It shortens no pause or block that was there first.
func (x *Exchange) Pause(d time.Duration) {
	x.mount.reading.Decider.Pause(x.charges.Current(), d.Truncate(time.Microsecond))
}
