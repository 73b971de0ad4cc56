package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

// When a connection breaks or stays silent, nothing shows whether Redis has carried
// out the batch. So the script leaves each reply under a reply key, with the batch's
// number. A batch that is sent again gets that reply, and is not carried out twice.
// Once its callers have gone, callOff fetches the reply or makes sure that there will be none.

const (
	// connectShare is how many timeouts making a connection may take: TCP, TLS and the client's greetings.
	connectShare = 5
	// maxResends gets past a pool whose connections have all been closed while they were idle.
	maxResends = 200
	// longestReplyLife is the longest outage after which a batch's fate can still be learnt.
	longestReplyLife = 24 * time.Hour
	// calledOffLife is far longer than a command stays on its way.
	calledOffLife = 10 * time.Minute
)

// replyKey serves one batch at a time, so a lane has about as many as it has flights.
type replyKey struct {
	name string
	// latest is the number of the latest batch.
	latest int64
}

func (l *lane) newReplyKey() *replyKey {
	return &replyKey{name: l.store.prefix + tags[l.tag] + "}:reply:" + rand.Text()}
}

// replyLife is how long it can matter whether an order was carried out.
func (s *Store) replyLife(o *order) time.Duration {
	span := o.rule.Window
	switch {
	case o.leased():
		span = int64(s.leases.length)
	case o.verb == store.Settle && o.change > 0:
		return longestReplyLife
	case o.rule.Kind == store.TokenBucket:
		span = o.rule.Span(o.limit, 0)
	}
	return min(time.Duration(span)+time.Second, longestReplyLife)
}

// payload is a batch's last argument. The client asks for its bytes just as it writes
// the command, which is the only sign that it gives of having a connection.
type payload struct {
	text []byte
	// sends counts the times that it was written, and is below zero once it is withdrawn.
	sends atomic.Int64
	// onWire says that the present attempt has been written.
	onWire atomic.Bool
}

const withdrawn = math.MinInt32

// MarshalBinary gives a withdrawn batch the number 0, for which the script does nothing.
func (p *payload) MarshalBinary() ([]byte, error) {
	if p.sends.Add(1) < 0 {
		return appendNumbers(nil, 0), nil
	}
	p.onWire.Store(true)
	return p.text, nil
}

// String is what a client's hooks show of the payload.
func (*payload) String() string { return "(entries)" }

// withdraw keeps the batch from being written from now on, and reports whether it has been.
func (p *payload) withdraw() (sent bool) { return p.sends.Add(withdrawn) > withdrawn }

// onceCmd is never sent again by the client, whose pauses between attempts would use up the timeout.
type onceCmd struct{ *redis.StringCmd }

func (onceCmd) NoRetry() bool { return true }

func process(ctx context.Context, client redis.UniversalClient, args []any) ([]byte, error) {
	cmd := onceCmd{redis.NewStringCmd(ctx, args...)}
	err := client.Process(ctx, cmd)
	// An asynchronous client only queues the command in Process, and waits for the reply in Err.
	if err := cmp.Or(err, cmd.Err()); err != nil {
		return nil, err
	}
	return cmd.Bytes()
}

// send has Redis carry out a batch. It tries again at once if a connection turns out
// to be broken, as one is that the server closed while it was idle.
func (s *Store) send(ctx context.Context, client redis.UniversalClient, b *batch) (a answer, inDoubt bool) {
	args := s.encode(b)
	b.recycle()
	b.draft = nil

	for resends := 0; ; resends++ {
		reply, err := s.run(ctx, client, b, args)
		if err == nil {
			return s.interpret(b, reply), false
		}
		broken := isUnreachable(err) && b.payload.onWire.Load()
		inDoubt = inDoubt || broken
		mayResend := (b.replyKey != nil || !b.writes) && resends < maxResends && time.Since(b.left) < connectShare*s.timeout
		if !broken || timedOut(err) || !mayResend || b.payload.sends.Load() < 0 {
			return answer{err: err}, inDoubt
		}
	}
}

// run gives the server the script if it lacks it, and the one that needs no room if its memory is full.
func (s *Store) run(ctx context.Context, client redis.UniversalClient, b *batch, args []any) ([]byte, error) {
	for parts := b.parts; ; {
		b.payload.onWire.Store(false)
		reply, err := process(ctx, client, args)
		switch {
		case err == nil:
			return reply, nil
		case redis.HasErrorPrefix(err, "NOSCRIPT") && args[0] != "eval":
			args = slices.Concat([]any{"eval", scriptOf(parts).text}, args[2:])
		case redis.IsOOMError(err) && parts&fullPart == 0:
			parts |= fullPart
			args = slices.Concat([]any{"evalsha", scriptOf(parts).hash}, args[2:])
		case redis.HasErrorPrefix(err, "Error compiling script"):
			return nil, fmt.Errorf("the server must be Redis 7 or later, or Valkey: %w", err)
		default:
			return nil, err
		}
	}
}

// interpret turns a reply into an answer, and learns the server's clock from a prompt one.
func (s *Store) interpret(b *batch, reply []byte) answer {
	if len(reply) < replyHead || number(reply, 0) != b.number {
		return answer{err: errNotCarried}
	}
	now := time.Now()
	if len(reply) == replyHead || now.Sub(b.left) < s.timeout {
		s.skew.Store(number(reply, 1)*micro - now.UnixNano())
	}
	if len(reply) == replyHead {
		return answer{err: errClockSkew}
	}
	return b.parse(reply, now.Sub(processStart))
}

// callOffScript returns the reply of a batch. If there is none, it leaves only the number,
// so that the batch does nothing if it is still on its way.
const callOffScript = `#!lua flags=allow-oom
local latest = redis.call('MGET', KEYS[1])[1]
if latest and string.sub(latest, 1, 8) == ARGV[1] then return latest end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return ARGV[1]`

// callOff finds out what became of a batch that is in doubt.
func (s *Store) callOff(ctx context.Context, b *batch) (answer, error) {
	args := []any{"eval", callOffScript, 1, b.replyKey.name, appendNumbers(nil, b.number), calledOffLife.Milliseconds()}
	reply, err := process(ctx, s.client, args)
	if err != nil {
		return answer{}, err
	}
	return s.interpret(b, reply), nil
}
