package identity

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
)

// accounts is an operator's service whose answers a test can change.
type accounts struct {
	*Lookup
	answer    atomic.Value // an http.HandlerFunc
	questions atomic.Int64
}

func newAccounts(t *testing.T) *accounts {
	a := &accounts{Lookup: NewLookup(t.Context(), LookupConfig{URL: "http://accounts.invalid/", Headers: []string{"X-Api-Key"}, TTL: time.Minute}, quiet)}
	a.client.Transport = inProcess(func(w http.ResponseWriter, r *http.Request) {
		a.questions.Add(1)
		a.answer.Load().(http.HandlerFunc)(w, r)
	})
	return a
}

func (a *accounts) says(status int, body string, after time.Duration) {
	a.answer.Store(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(after):
		case <-r.Context().Done():
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
}

func (a *accounts) owner(key string) core.Identity {
	return a.identify(&http.Request{Header: http.Header{"X-Api-Key": {key}}})
}

func TestShapesOfAnAnswer(t *testing.T) {
	a := newAccounts(t)
	for body, want := range map[string]string{
		`{"user": "ann", "claims": {"plan": "pro"}}`: "ann pro",
		`{"user": 1152921504606846977}`:              "1152921504606846977 <nil>",
		`{"user": "ann", "plan": "pro"}`:             "ann pro",
		"\ufeff" + `{"sub": "ann", "plan": "pro"}`:   "ann pro",
		`{"claims": {"plan": "pro"}}`:                " pro",
	} {
		a.says(http.StatusOK, body, 0)
		got := a.owner(body)
		equal(t, body, fmt.Sprintf("%s %v", got.User, got.Claims["plan"]), want)
	}
}

func TestABurstAsksOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccounts(t)
		a.says(http.StatusOK, `{"user": "ann"}`, time.Second)
		var burst sync.WaitGroup
		for range 50 {
			burst.Go(func() { equal(t, "the owner", a.owner("key").User, "ann") })
		}
		burst.Wait()
		equal(t, "questions", a.questions.Load(), 1)

		a.says(http.StatusOK, `{"user": "bob"}`, 0)
		time.Sleep(time.Minute - time.Millisecond)
		equal(t, "within the minute", a.owner("key").User, "ann")
		time.Sleep(time.Millisecond)
		equal(t, "after it", a.owner("key").User, "bob")

		a.says(http.StatusUnauthorized, "", 0)
		time.Sleep(time.Minute)
		equal(t, "once it is revoked", a.owner("key").User, "")
		a.says(http.StatusBadGateway, "", 0)
		time.Sleep(time.Minute)
		equal(t, "a revoked key in an outage", a.owner("key").User, "")
	})
}

func TestKnownKeysOutlastAnOutage(t *testing.T) {
	for name, fail := range map[string]func(*accounts){
		"an error":    func(a *accounts) { a.says(http.StatusInternalServerError, `{"user": "bob"}`, 0) },
		"overload":    func(a *accounts) { a.says(http.StatusTooManyRequests, "", 0) },
		"a web page":  func(a *accounts) { a.says(http.StatusOK, "<html>", 0) },
		"other JSON":  func(a *accounts) { a.says(http.StatusOK, `{"error": "no database"}`, 0) },
		"a long text": func(a *accounts) { a.says(http.StatusOK, `{"user": "bob"}`+strings.Repeat(" ", maxAnswerBytes), 0) },
		"silence":     func(a *accounts) { a.says(http.StatusOK, `{"user": "bob"}`, time.Hour) },
	} {
		synctest.Test(t, func(t *testing.T) {
			a := newAccounts(t)
			a.says(http.StatusOK, `{"user": "ann"}`, 0)
			a.owner("key")
			fail(a)
			time.Sleep(time.Hour)
			equal(t, name+": a known key", a.owner("key").User, "ann")
			equal(t, name+": a new key", a.owner("new").User, "")
			equal(t, name+": failing", a.Failing(), true)

			time.Sleep(time.Hour)
			began := time.Now()
			equal(t, name+": an hour later", a.owner("key").User, "ann")
			equal(t, name+": its wait", time.Since(began), 0)

			synctest.Wait()
			a.says(http.StatusOK, `{"user": "bob"}`, 0)
			time.Sleep(lookupTimeout + lookupPause)
			a.owner("key")
			synctest.Wait()
			equal(t, name+": once it is back", a.owner("key").User, "bob")
		})
	}
}

func TestInventedKeysPushOutNoRealOne(t *testing.T) {
	a := newAccounts(t)
	a.says(http.StatusOK, `{"user": "ann"}`, 0)
	a.owner("key")
	a.says(http.StatusNotFound, "", 0)
	for i := range 2 * badKept {
		a.owner(fmt.Sprint("invented", i))
	}
	equal(t, "answers kept", a.known.Len()+a.unknown.Len(), 1+badKept)
	equal(t, "the real key", a.owner("key").User, "ann")
}
