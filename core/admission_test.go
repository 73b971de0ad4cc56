package core_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

func TestAdmissionTellsAMistakeFromAnExemption(t *testing.T) {
	tokens := func(name string) core.Policy {
		return core.Policy{Name: name, Algorithm: perMinute(10), Estimate: core.Int(5), When: core.NotEqual(core.User(), core.Text("staff"))}
	}
	r := newRig(t, core.Config{
		Policies: []core.Policy{tokens("bound"), tokens("unbound"), {Name: "plain", Algorithm: perMinute(10)}},
		Routes:   []core.Route{{Pattern: "/*", Policies: []string{"bound", "plain"}}, {Pattern: "/free", Exempt: true}},
	})
	equal(t, "ruled out", r.send(request{user: "staff"}).Admission().Settle("bound", 1), nil)
	equal(t, "exempt", r.send(request{target: "/free"}).Admission().Settle("bound", 1), nil)
	a := r.send(request{}).Admission()
	equal(t, "not bound", errors.Is(a.Reset("unbound"), core.ErrNotCounted), true)
	for says, err := range map[string]error{
		"no policy":     a.Settle("typo", 1),
		"no estimate":   a.Settle("plain", 1),
		"negative":      a.Settle("bound", -1),
		"WithAdmission": (*core.Admission)(nil).Settle("bound", 1),
	} {
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}

func TestAdmissionCoversEarlierMounts(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		cfg := everywhere(core.Policy{Name: "plain", Algorithm: perMinute(10)})
		cfg.Policies = append(cfg.Policies, core.Policy{Name: "login", Algorithm: perMinute(10), CountStatus: []string{"401"}})
		r := newRig(t, cfg, fresh())
		require := must(driver.NewMount(r.Engine, driver.MountConfig{Require: "login"}))
		outer, inner := r.send(request{}), new(driver.Exchange)
		var trail driver.Trail
		outer.SaveTrail(&trail)
		inner.Resume(&trail)
		outer.Reset()
		r.mount.Decide(&outer.Exchange, &request{user: "someone else"})
		equal(t, "outcome", require.Decide(inner, &request{}), driver.Admitted)
		equal(t, "policies", strings.Join(must(inner.Admission().Policies()), " "), "plain login")
		equal(t, "use", must(inner.Admission().Usage("plain")).Used, 1)
	})
}

func TestObserverThatPanicsLeaksNoPermit(t *testing.T) {
	r := newRig(t, everywhere(core.Policy{Algorithm: core.Concurrency{Limit: 1}, Key: core.IP()}))
	stop := r.Observe(core.Observer{Decided: func(core.Decision) { panic("observer") }})
	func() {
		defer func() { equal(t, "panic", recover(), "observer") }()
		r.send(request{})
	}()
	stop()
	r.expect(request{}, 200)
}
