package redisstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
)

var (
	errNotSent    = errors.New("not sent, as Redis is failing")
	errNotCarried = errors.New("the batch was called off before Redis came to it")
	errClockSkew  = errors.New("the server's clock keeps jumping by more than a calendar period")
	errLost       = errors.New("the server keeps losing a key")
	errFull       = errors.New("the server has reached maxmemory, and has no room for a new key")
	errBacklog    = fmt.Errorf("%d changes already wait for Redis, so this one is dropped", maxBacklog)
)

func notSent(cause error) error { return fmt.Errorf("%w: %w", errNotSent, cause) }

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

func isReply(err error) bool {
	_, is := errors.AsType[redis.Error](err)
	return is
}

// isUnreachable tells silence and broken connections from errors that Redis or the client reports at once.
func isUnreachable(err error) bool {
	return err != nil && !isReply(err) && !errors.Is(err, errClockSkew) && !errors.Is(err, errNotCarried) && !errors.Is(err, redis.ErrClosed)
}

// isFinal reports an error that sending the same tasks again would not mend:
// the client is closed, or the script failed halfway, as on another program's key.
func isFinal(err error) bool {
	return errors.Is(err, redis.ErrClosed) || (isReply(err) && strings.Contains(err.Error(), "user_script"))
}

func isCrossSlot(err error) bool { return redis.HasErrorPrefix(err, "CROSSSLOT") }

// isOutage reports an error that the next batch would meet too.
func isOutage(err error) bool {
	return isUnreachable(err) || (isReply(err) && !isFinal(err) && !isCrossSlot(err) && !redis.IsTryAgainError(err))
}
