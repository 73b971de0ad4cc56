package redisstore

import (
	"context"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// listTimeout is generous, because no request waits for a list.
	listTimeout = 2 * time.Second
	// editsPerCall keeps one script from holding up the decisions behind it.
	editsPerCall = 64
)

var (
	//go:embed lists.lua
	listsSource string
	listsScript = redis.NewScript(listsSource)

	errListReply = errors.New("redisstore: the reply is not a list")
)

var _ store.Lists = (*Store)(nil)

// listKey puts all lists in one Cluster slot, so that one call can edit several.
func (s *Store) listKey(name string) string { return s.prefix + tags[0] + "}:list:" + name }

// EditLists implements [store.Lists].
func (s *Store) EditLists(ctx context.Context, edits []store.ListEdit) error {
	for some := range slices.Chunk(edits, editsPerCall) {
		keys, args := make([]string, len(some)), []any(nil)
		for i, edit := range some {
			keys[i] = s.listKey(edit.List)
			milliseconds := int64((edit.TTL + time.Millisecond - 1) / time.Millisecond)
			args = append(args, edit.ID, edit.Value, milliseconds, edit.Capacity, edit.Evict)
		}
		reply, err := s.runListsScript(ctx, "edit", keys, args)
		if err != nil {
			return err
		}
		if len(reply) > 0 {
			return store.ErrListFull
		}
	}
	return nil
}

// ReadList implements [store.Lists].
func (s *Store) ReadList(ctx context.Context, name string, known int64) (store.List, error) {
	reply, err := s.runListsScript(ctx, "read", []string{s.listKey(name)}, []any{known})
	if err != nil {
		return store.List{}, err
	}
	const fieldsPerEntry = 3
	if len(reply)%fieldsPerEntry != 1 {
		return store.List{}, errListReply
	}
	var list store.List
	list.Version, err = strconv.ParseInt(reply[0], 10, 64)
	if err != nil {
		return store.List{}, errListReply
	}
	for fields := range slices.Chunk(reply[1:], fieldsPerEntry) {
		milliseconds, err := strconv.ParseInt(fields[2], 10, 64)
		if err != nil {
			return store.List{}, errListReply
		}
		ttl := time.Duration(milliseconds) * time.Millisecond
		list.Entries = append(list.Entries, store.ListEntry{ID: fields[0], Value: []byte(fields[1]), TTL: ttl})
	}
	return list, nil
}

// runListsScript waits on a goroutine of its own, because go-redis by default
// ignores a context that ends while it reads the reply.
func (s *Store) runListsScript(ctx context.Context, verb string, keys []string, args []any) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, max(s.timeout, listTimeout))
	defer cancel()
	done := make(chan *redis.Cmd, 1)
	go func() { done <- s.sendListsScript(ctx, verb, keys, args) }()
	select {
	case cmd := <-done:
		reply, err := cmd.StringSlice()
		if err != nil {
			return nil, fmt.Errorf("redisstore: %w", err)
		}
		return reply, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("redisstore: %w", ctx.Err())
	}
}

// sendListsScript tries again if a connection turns out to be broken. The client
// does so only a few times, and a server may have closed its whole pool.
func (s *Store) sendListsScript(ctx context.Context, verb string, keys []string, args []any) *redis.Cmd {
	for {
		first := &payload{text: []byte(verb)}
		cmd := listsScript.Run(ctx, s.client, keys, slices.Concat([]any{first}, args)...)
		broken := isUnreachable(cmd.Err()) && !timedOut(cmd.Err()) && first.onWire.Load()
		if !broken || ctx.Err() != nil {
			return cmd
		}
	}
}
