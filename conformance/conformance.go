// Package conformance is the test suite that every adapter and every store passes.
//
// Each case loads a policy file, has a [Harness] build a small app around the
// engine, serves it on loopback, and sends it raw HTTP requests under a manual
// clock. To test an adapter, write a Harness for its framework:
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, conformance.Harness{Build: build})
//	}
//
// To test a store, set Harness.Store as well. The conformance_test.go of each
// adapter in this module is a model, and [NetHTTP] does most of the work for
// middleware of the form func(http.Handler) http.Handler.
package conformance

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// Harness connects the suite to one adapter and, optionally, one store.
type Harness struct {
	// Build makes the app in the adapter's framework. It lets a panic of the
	// adapter's set-up through. Cases call it in parallel.
	Build func(App) Server
	// Store returns a store that holds nothing yet, and shares nothing with
	// those returned before. If it is nil, the engines count in memory.
	Store func() store.Store
	// Patience bounds each wait for the server: 20 seconds by default. Only a
	// failing case waits that long.
	Patience time.Duration
}

// Server serves until its listener is closed, as *http.Server does.
type Server interface {
	Serve(net.Listener) error
}

// Run runs the cases as parallel subtests: all of them, or those whose names
// start with one of the prefixes.
func Run(t *testing.T, h Harness, prefixes ...string) {
	t.Helper()
	cases := Cases(prefixes...)
	if len(cases) == 0 {
		t.Fatalf("conformance: no case has a name that starts with any of %q", prefixes)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if err := c.Check(h); errors.Is(err, errors.ErrUnsupported) {
				t.Skip(err)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

// Case is one behaviour that the suite checks.
type Case struct {
	// Name is a group and a sentence, as in "queues/a waiter times out".
	Name string
	run  func(*world)
}

// Cases returns all the cases, or those whose names start with one of the prefixes.
func Cases(prefixes ...string) (cases []Case) {
	for _, group := range []struct {
		name  string
		cases []Case
	}{
		{"algorithms", algorithmCases}, {"callers", callerCases}, {"routes", routeCases}, {"spellings", spellingCases},
		{"queues", queueCases}, {"permits", permitCases}, {"headers", headerCases}, {"rejections", rejectionCases},
		{"mounts", mountCases}, {"plans", planCases}, {"logins", loginCases}, {"bodies", bodyCases},
		{"costs", costCases}, {"calendars", calendarCases}, {"changes", changeCases}, {"stores", storeCases},
		{"rpc", rpcCases}, {"billing", billingCases},
		{"browsers", browserCases}, {"methods", methodCases}, {"values", valueCases},
	} {
		for _, c := range group.cases {
			c.Name = group.name + "/" + c.Name
			if len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(c.Name, p) }) {
				cases = append(cases, c)
			}
		}
	}
	return cases
}

// Check runs the case and returns its first failure. The error is an
// [errors.ErrUnsupported] if the case needs what the harness does not have.
func (c Case) Check(h Harness) (err error) {
	w := newWorld(h)
	defer w.close()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
			if w.lacksHeaderAdder.Load() {
				err = fmt.Errorf("%w: the harness's Call is no HeaderAdder", errors.ErrUnsupported)
			}
		default:
			panic(r)
		}
	}()
	c.run(w)
	w.endsClean()
	return nil
}
