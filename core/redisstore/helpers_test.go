package redisstore

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

var (
	start = time.Date(2027, 1, 31, 23, 59, 0, 0, time.UTC)
	// serverTime lets the server's clock decide.
	serverTime time.Time

	hourly  = &store.Rule{Budget: "hourly", Kind: store.FixedWindow, Window: int64(time.Hour)}
	permits = &store.Rule{Budget: "permits", Kind: store.Concurrency}
)

func TestMain(m *testing.M) {
	logging.Disable()
	if role := os.Getenv(childRole); role != "" {
		runChild(role)
		return
	}
	m.Run()
}

// patient is a store for tests that are not about time limits, on a machine that may be busy.
func patient(client redis.UniversalClient, namespace string) *Store {
	return New(client, namespace, WithTimeout(20*time.Second))
}

func keyName(s *Store, budget, key string) string {
	return string(identify(budget, []byte(key)).appendName(nil, s.prefix))
}

func take(rule *store.Rule, key string, limit int64) *store.Op {
	return &store.Op{Rule: rule, Key: []byte(key), Limit: limit, Cost: 1}
}

// then is another operation on op's key, with its receipt.
func then(op *store.Op, verb store.Verb, actual int64) *store.Op {
	next := *op
	next.Verb, next.Actual = verb, actual
	return &next
}

func try(s *Store, ops ...*store.Op) error { return s.Do(context.Background(), ops, serverTime) }

// do returns the first of ops.
func do(t testing.TB, s *Store, ops ...*store.Op) *store.Op {
	t.Helper()
	must(t, try(s, ops...))
	return ops[0]
}

// together sends calls in one batch, in their order.
func together(t testing.TB, s *Store, calls ...[]*store.Op) {
	t.Helper()
	b, all := s.lanes[0].newBatch(), make([][]step, len(calls))
	for i, ops := range calls {
		all[i] = make([]step, len(ops))
		for j, op := range ops {
			all[i][j].prepare(op, serverTime)
		}
		b.add(all[i])
	}
	must(t, s.lanes[0].sendNow(b))
	for _, st := range slices.Concat(all...) {
		st.read(&b.answer)
		if st.deciding() {
			st.describe()
		}
		s.memory.remember(&st, false)
	}
}

// insist tries an operation that Redis has not yet been ready for.
func insist(t testing.TB, s *Store, op *store.Op) *store.Op {
	t.Helper()
	redistest.Eventually(t, "the store works", func() bool { return try(s, op) == nil })
	return op
}

// used asks Redis, not a cache, what a key has in use.
func used(t testing.TB, client redis.UniversalClient, rule *store.Rule, key string) int64 {
	t.Helper()
	return insist(t, patient(client, "test"), then(take(rule, key, 1), store.Check, 0)).Used
}

// drain waits until the store owes Redis nothing, and its lanes work again.
func drain(t testing.TB, s *Store) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(t, s.Drain(ctx))
	redistest.Eventually(t, "the store works", func() bool { return try(s) == nil })
}

func limiter(t testing.TB, s *Store, policy core.Policy) *core.Limiter {
	t.Helper()
	l, err := core.NewLimiter(policy, core.WithStore(s), core.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// tap counts a client's script calls, and can act before or after each.
type tap struct {
	calls         atomic.Int64
	before, after atomic.Pointer[func()]
}

func tapped(client redis.UniversalClient) *tap {
	tap := &tap{}
	client.AddHook(tap)
	return tap
}

func (*tap) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*tap) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (tap *tap) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	once := func(action *atomic.Pointer[func()]) {
		if f := action.Swap(nil); f != nil {
			(*f)()
		}
	}
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() != "evalsha" {
			return next(ctx, cmd)
		}
		tap.calls.Add(1)
		once(&tap.before)
		defer once(&tap.after)
		return next(ctx, cmd)
	}
}

// line dials connections that can be cut, once, at a chosen moment.
type line struct {
	cutRequest, cutReply, refuse atomic.Bool
}

func (l *line) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if l.refuse.Load() {
		return nil, &net.OpError{Op: "dial", Net: network, Err: os.ErrPermission}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &lineConn{Conn: conn, line: l}, nil
}

type lineConn struct {
	net.Conn
	line    *line
	scripts bool
}

func (c *lineConn) Write(p []byte) (int, error) {
	c.scripts = bytes.Contains(p, []byte("evalsha"))
	if c.scripts && c.line.cutRequest.Swap(false) {
		c.Close()
	}
	return c.Conn.Write(p)
}

func (c *lineConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.scripts && n > 0 && c.line.cutReply.Swap(false) {
		c.Close()
		return 0, io.EOF
	}
	return n, err
}

// counterKeys lists the keys that hold a record.
func counterKeys(t testing.TB, client *redis.Client) string {
	names := slices.DeleteFunc(client.Keys(t.Context(), "*").Val(), func(name string) bool { return strings.Count(name, ":") > 4 })
	return strings.Join(names, " ")
}
