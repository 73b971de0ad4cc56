package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// testList is one list of a store, with a capacity of four.
type testList struct {
	t     *testing.T
	lists store.Lists
	name  string
	evict bool
}

func newTestList(t *testing.T, client redis.UniversalClient, evict bool) testList {
	return testList{t, redisstore.New(client, "shop", redisstore.WithTimeout(20*time.Second)), t.Name(), evict}
}

func (l testList) put(ttl time.Duration, ids ...string) error {
	var edits []store.ListEdit
	for _, id := range ids {
		entry := store.ListEntry{ID: id, Value: []byte("\x00of " + id), TTL: ttl}
		edits = append(edits, store.ListEdit{List: l.name, ListEntry: entry, Capacity: 4, Evict: l.evict})
	}
	return l.lists.EditLists(l.t.Context(), edits)
}

func (l testList) mustPut(ttl time.Duration, ids ...string) {
	l.t.Helper()
	if err := l.put(ttl, ids...); err != nil {
		l.t.Fatal(err)
	}
}

func (l testList) read(known int64) (ids string, version int64) {
	l.t.Helper()
	list, err := l.lists.ReadList(l.t.Context(), l.name, known)
	if err != nil {
		l.t.Fatal(err)
	}
	var all []string
	for _, entry := range list.Entries {
		if string(entry.Value) != "\x00of "+entry.ID || entry.TTL <= 0 || entry.TTL > time.Hour {
			l.t.Errorf("entry %+v is not what was written", entry)
		}
		all = append(all, entry.ID)
	}
	slices.Sort(all)
	return strings.Join(all, " "), list.Version
}

func (l testList) holds(want string) {
	l.t.Helper()
	if got, _ := l.read(0); got != want {
		l.t.Errorf("the list holds %q, want %q", got, want)
	}
}

func TestListsNeedOnlyTheDocumentedPermissions(t *testing.T) {
	server := redistest.Start(t)
	rules := []any{"ACL", "SETUSER", "shop", "on", ">secret", "~penstock:*"}
	for command := range strings.FieldsSeq("eval evalsha time del hget hgetall hset hdel pexpireat") {
		rules = append(rules, "+"+command)
	}
	if err := server.Do(rules...).Err(); err != nil {
		t.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "shop", Password: "secret"})
	defer client.Close()

	l := newTestList(t, client, true)
	l.mustPut(time.Hour, "a", "b", "c", "d", "a")
	l.holds("a b c d")
	l.mustPut(time.Hour, "e")
	l.holds("a c d e") // a was written again, so b was the oldest

	keys := server.Client().Keys(t.Context(), "*").Val()
	if len(keys) != 1 || server.Client().TTL(t.Context(), keys[0]).Val() <= 0 {
		t.Errorf("want one key that expires, got %q", keys)
	}
	l.mustPut(0, "a", "c", "d", "e", "never there")
	if n := server.Client().DBSize(t.Context()).Val(); n != 0 {
		t.Errorf("an empty list left %d keys", n)
	}
}

func TestAFullListKeepsWhatItHas(t *testing.T) {
	l := newTestList(t, redistest.Start(t).Client(), false)
	l.mustPut(time.Hour, "a", "b", "c")
	l.mustPut(time.Millisecond, "brief")
	redistest.Eventually(t, "the entry expires", func() bool {
		ids, _ := l.read(0)
		return ids == "a b c"
	})
	l.mustPut(time.Hour, "d", "a")
	if err := l.put(time.Hour, "e"); !errors.Is(err, store.ErrListFull) {
		t.Errorf("got %v, want ErrListFull", err)
	}
	l.holds("a b c d")
}

func TestAKnownVersionIsNotSentAgain(t *testing.T) {
	l := newTestList(t, redistest.Start(t).Client(), false)
	l.mustPut(time.Hour, "a", "b")
	_, first := l.read(0)
	if ids, version := l.read(first); ids != "" || version != first {
		t.Errorf("unchanged: got %q at %d, want nothing at %d", ids, version, first)
	}
	l.mustPut(0, "a")
	if ids, version := l.read(first); ids != "b" || version == first {
		t.Errorf("changed: got %q at %d", ids, version)
	}
}

func TestManyListsAreEditedAtOnceOnCluster(t *testing.T) {
	l := newTestList(t, redistest.StartCluster(t).Client(), false)
	var edits []store.ListEdit
	for i := range 200 {
		entry := store.ListEntry{ID: "a", Value: []byte("\x00of a"), TTL: time.Hour}
		edits = append(edits, store.ListEdit{List: fmt.Sprint(i), ListEntry: entry, Capacity: 1})
	}
	if err := l.lists.EditLists(t.Context(), edits); err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		l.name = edit.List
		l.holds("a")
	}
}

func TestAFrozenServerDoesNotHoldAListCall(t *testing.T) {
	server := redistest.Start(t)
	l := newTestList(t, server.Client(), false)
	l.mustPut(time.Hour, "a")
	server.Freeze()
	defer server.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := l.lists.ReadList(ctx, l.name, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}
