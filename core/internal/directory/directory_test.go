package directory_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// flakyLists counts the entries that it takes, by list, unless it is down.
type flakyLists struct {
	mu    sync.Mutex
	down  bool
	taken map[string]int
}

func (l *flakyLists) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

func (l *flakyLists) EditLists(_ context.Context, edits []store.ListEdit) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return errors.New("down")
	}
	for _, edit := range edits {
		l.taken[edit.List]++
	}
	return nil
}

// ReadList finds an entry in every list, so that the store never seems to have lost one.
func (*flakyLists) ReadList(context.Context, string, int64) (store.List, error) {
	return store.List{Entries: []store.ListEntry{{ID: "any", TTL: time.Hour}}}, nil
}

func entry(kind directory.Kind, key string) directory.Entry {
	subject := directory.NewSubject("api", expr.AppendLimiterKey(nil, key), 1, 56)
	return directory.Entry{Subject: subject, Kind: kind, At: time.Now(), Until: time.Now().Add(time.Hour)}
}

func TestEntriesWaitOutAnOutageWithinABound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lists := &flakyLists{down: true, taken: make(map[string]int)}
		d := directory.New(lists, time.Now, func(error) {})
		defer d.Close()
		for i := range 15_000 {
			d.Share(entry(directory.Ban, fmt.Sprint(i)))
		}
		if d.ShareNow(t.Context(), entry(directory.Block, "ann")) == nil {
			t.Error("the store's failure was not reported")
		}
		time.Sleep(time.Minute)
		lists.setDown(false)
		time.Sleep(time.Minute)
		synctest.Wait()
		if bans, blocks := lists.taken["directory:ban"], lists.taken["directory:block"]; bans != 10_000 || blocks != 1 {
			t.Errorf("the store got %d bans and %d blocks, want 10000 and 1", bans, blocks)
		}
	})
}

func TestTheLaterOfABanAndABlockIsListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := directory.New(nil, time.Now, nil)
		for _, kind := range []directory.Kind{directory.Ban, directory.Block, directory.Ban} {
			time.Sleep(time.Second)
			d.Keep(entry(kind, "ann"))
			found, err := d.Find(t.Context(), directory.Fleet, []directory.Fingerprint{directory.FingerprintOf(" Ann")})
			if err != nil || len(found) != 1 || found[0].Kind != kind {
				t.Errorf("after a %v: %+v, %v", kind, found, err)
			}
		}
	})
}
