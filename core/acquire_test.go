package core_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
	"github.com/penstock-go/penstock/dsl"
)

const jobsFile = `
headers     = "none"
exempt_when = user == "root"

policy "plan" {
  algorithm = "fixed_window"
  limit     = 5
  window    = "1m"

  tier "pro" {
    when  = claim("plan") == "pro"
    limit = 50
  }
  tier "staff" {
    when   = claim("plan") == "staff"
    exempt = true
  }
}
policy "by_key" {
  algorithm = "fixed_window"
  limit     = 3
  window    = "1h"
  key       = header("X-Api-Key")
}
policy "slots" {
  algorithm = "concurrency"
  limit     = 1
  key       = user
}
policy "writes" {
  algorithm = "fixed_window"
  limit     = 1
  window    = "1m"
  when      = method == "POST"
}
policy "paced" {
  algorithm = "token_bucket"
  limit     = 1
  refill    = 1
  period    = "10s"
  queue { limit = 5 }
}
route "/plan" { policies = [policy.plan] }
route "/key" { policies = [policy.by_key] }
`

func jobsConfig() core.Config { return must(dsl.Parse([]byte(jobsFile), "jobs.hcl")) }

var annsJob = core.Caller{User: "ann", Values: map[string]string{`header("x-api-key")`: "k1"}}

func (r *rig) admits(q *request) bool {
	return r.mount.Decide(new(driver.Exchange), q) == driver.Admitted
}

func expectRefusal(t *testing.T, err error, want core.RefusedError) {
	t.Helper()
	if got, ok := errors.AsType[*core.RefusedError](err); !ok || *got != want {
		t.Fatalf("got %v, want %v", err, &want)
	}
}

func TestAcquireSharesBudgetsWithRequests(t *testing.T) {
	r := newRig(t, jobsConfig())
	byUser, byKey := &request{target: "/plan", user: "ann"}, &request{target: "/key", header: map[string][]string{"X-Api-Key": {"k1"}}}
	r.admits(byUser)
	r.clock.Advance(10 * time.Second)

	lease := must(r.Acquire(ctx, annsJob, 1, "plan", "plan"))
	if lease.Limit() != 5 || lease.Remaining() != 3 || !lease.ResetAt().Equal(start.Add(time.Minute)) {
		t.Errorf("got %d of %d until %v", lease.Remaining(), lease.Limit(), lease.ResetAt())
	}
	must(r.Acquire(ctx, annsJob, 3, "plan", "by_key"))
	if r.admits(byUser) || r.admits(byKey) {
		t.Error("a request passed though the jobs had used its budget up")
	}
}

func TestAcquireIsAllOrNothing(t *testing.T) {
	r := newRig(t, jobsConfig())
	if lease := must(r.Acquire(ctx, annsJob, 2, "plan", "by_key")); lease.Limit() != 3 {
		t.Errorf("the lease describes a limit of %d, not the tighter one", lease.Limit())
	}
	lease, err := r.Acquire(ctx, annsJob, 2, "plan", "by_key")
	expectRefusal(t, err, core.RefusedError{Policy: "by_key", Reason: core.LimitReached, RetryAfter: time.Hour})
	if lease.Allowed() || lease.Remaining() != 1 {
		t.Errorf("the refused lease has %d left", lease.Remaining())
	}
	must(r.Acquire(ctx, annsJob, 3, "plan"))
}

func TestAcquireKnowsTiersAndExemptions(t *testing.T) {
	r := newRig(t, jobsConfig())
	for want, callers := range map[int64][]core.Caller{
		50: {{User: "bo", Claims: map[string]any{"plan": "pro"}}, {User: "cy", Values: map[string]string{`claim("plan")`: "pro"}}},
		0:  {{User: "di", Claims: map[string]any{"plan": "staff"}}, {User: "root"}},
	} {
		for _, caller := range callers {
			if lease, err := r.Acquire(ctx, caller, 40, "plan"); err != nil || lease.Limit() != want {
				t.Errorf("%v: got the limit %d and %v, want %d", caller, lease.Limit(), err, want)
			}
		}
	}
}

func TestALeaseOfSeveralPoliciesIsSettledAndReleased(t *testing.T) {
	r := newRig(t, jobsConfig())
	lease := must(r.Acquire(ctx, annsJob, 1, "plan", "slots"))
	if err := errors.Join(lease.Settle(4), lease.Settle(0)); err != nil {
		t.Fatal(err)
	}
	_, err := r.Acquire(ctx, annsJob, 1, "plan", "slots")
	expectRefusal(t, err, core.RefusedError{Policy: "slots", Reason: core.LimitReached, RetryAfter: time.Second})
	lease.Release()
	if left := must(r.Acquire(ctx, annsJob, 1, "plan", "slots")).Remaining(); left != 0 {
		t.Errorf("%d permits are left", left)
	}
}

func TestAcquireNamesMistakes(t *testing.T) {
	r := newRig(t, jobsConfig())
	for want, call := range map[string]struct {
		caller   core.Caller
		n        int64
		policies []string
	}{
		"at least 1":       {annsJob, 0, []string{"plan"}},
		"name of a policy": {annsJob, 1, nil},
		`"plann"`:          {annsJob, 1, []string{"plan", "plann"}},
		"give the values":  {core.Caller{User: "ann"}, 1, []string{"plan", "by_key"}},
		"give method":      {annsJob, 1, []string{"writes"}},
		"not an address":   {core.Caller{IP: "home"}, 1, []string{"plan"}},
		"cannot be read":   {core.Caller{User: "ann", Claims: map[string]any{"plan": struct{}{}}}, 1, []string{"plan"}},
	} {
		if lease, err := r.Acquire(ctx, call.caller, call.n, call.policies...); lease.Allowed() || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	must(r.Acquire(ctx, annsJob, 5, "plan"))
}

func TestAcquireSharesALimitersKey(t *testing.T) {
	r := newRig(t, jobsConfig())
	must(r.Acquire(ctx, core.Caller{LimiterKey: "import"}, 2, "plan", "by_key"))
	if left := must(r.Limiter("plan")).Try(ctx, "import", 1).Remaining(); left != 2 {
		t.Errorf("%d permits are left", left)
	}
}

func TestObserversSeeAJobsCaller(t *testing.T) {
	var keys [][]core.KeyPart
	r := newRig(t, jobsConfig(), core.WithObserver(core.Observer{Decided: func(d core.Decision) { keys = append(keys, d.Key()) }}))
	must(r.Acquire(ctx, annsJob, 1, "by_key"))
	if want := must(r.Budget("by_key", annsJob)).Key(); !reflect.DeepEqual(keys, [][]core.KeyPart{want}) {
		t.Errorf("got %v, want %v", keys, want)
	}
}

func TestAJobIsUsageAndFollowsAnOverride(t *testing.T) {
	var used int64
	r := newRig(t, jobsConfig(), core.OnUsage(func(u core.Usage) { used += u.Cost }))
	if err := must(r.Budget("plan", core.Caller{User: "ann"})).Override(9, start.Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	lease := must(r.Acquire(ctx, annsJob, 8, "plan"))
	if err := lease.Settle(6); err != nil || lease.Limit() != 9 || used != 6 {
		t.Errorf("got the limit %d, the usage %d and %v", lease.Limit(), used, err)
	}
}

func TestAcquireWaitsInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := must(core.New(jobsConfig()))
		defer engine.Close()
		takes := func(ctx context.Context, want time.Duration) error {
			t.Helper()
			begun := time.Now()
			_, err := engine.Acquire(ctx, annsJob, 1, "paced", "plan")
			if took := time.Since(begun); took != want {
				t.Errorf("it took %v, want %v", took, want)
			}
			return err
		}
		budget := must(engine.Budget("paced", core.Caller{User: "ann"}))
		if err := errors.Join(takes(ctx, 0), takes(ctx, 10*time.Second), budget.Block(30*time.Second), takes(ctx, 30*time.Second)); err != nil {
			t.Error(err)
		}
		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if err := errors.Join(takes(short, time.Second), budget.Block(time.Hour)); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		expectRefusal(t, takes(ctx, 0), core.RefusedError{Policy: "paced", Reason: core.Banned, RetryAfter: time.Hour})
	})
}
