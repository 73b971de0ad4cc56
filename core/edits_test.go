package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

var editedKey = core.Coalesce(core.Trim(core.User()), core.IP())

func monthly(name, previously string, key core.Expr) core.Policy {
	return core.Policy{Name: name, Previously: previously, Key: key, Algorithm: core.FixedWindow{Limit: 100, Calendar: core.Month}}
}

// annHas sends a request of hers, and checks her use of a policy with it.
func (r *rig) annHas(policy string, used int64) {
	r.t.Helper()
	r.expect(request{user: "ann"}, 200)
	equal(r.t, "use of "+policy, must(must(r.Budget(policy, core.Caller{User: "ann"})).Stats()).Used, used)
}

// deployer starts engines that share one Redis.
func deployer(t *testing.T, server *redistest.Server) func(...core.Policy) *rig {
	return func(policies ...core.Policy) *rig {
		return newRig(t, everywhere(policies...), core.WithStore(redisstore.New(server.Client(), "shop", redisstore.WithTimeout(patience))))
	}
}

func TestReloadsKeepCountsThroughEdits(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		r := newRig(t, everywhere(monthly("p", "", core.User())), fresh())
		job := r.limiter()
		job.Try(ctx, "job", 7)
		r.annHas("p", 1)
		r.reload(everywhere(monthly("p", "", editedKey)))
		r.annHas("p", 2)
		r.reload(everywhere(monthly("q", "p", core.User())))
		r.annHas("q", 3)
		equal(t, "a Limiter's use", must(job.Stats(ctx, "job")).Used, 7)
		r.reload(everywhere(monthly("q", "", core.User()), monthly("p", "", core.User())))
		r.annHas("p", 1)
		r.annHas("q", 5)
	})
}

func TestPermitOutlivesARenaming(t *testing.T) {
	onEachStore(t, func(t *testing.T, fresh func() core.Option) {
		slot := core.Policy{Name: "p", Algorithm: core.Concurrency{Limit: 1}, Key: core.IP(), Queue: core.Queue{Limit: 1}}
		r := newRig(t, everywhere(slot), fresh())
		holder := r.expect(request{}, 200)
		slot.Name, slot.Previously, slot.Queue = "q", "p", core.Queue{}
		r.reload(everywhere(slot))
		r.expect(request{}, 429)
		holder.finish(200)
		r.expect(request{}, 200)
	})
}

func TestDeploysKeepCountsThroughEdits(t *testing.T) {
	deploy := deployer(t, redistest.Start(t))
	first := deploy(monthly("p", "", core.User()))
	first.annHas("p", 1)
	deploy(monthly("p", "", editedKey)).annHas("p", 2)
	deploy(monthly("q", "p", editedKey)).annHas("q", 3)
	first.annHas("p", 4)
	deploy(monthly("q", "", core.User())).annHas("q", 5)
	deploy(monthly("p", "q", core.User())).annHas("p", 6)
	deploy(monthly("q", "p", core.User())).annHas("q", 7)

	both := deploy(monthly("p", "", core.User()), monthly("q", "", core.User()))
	both.annHas("p", 1)
	both.annHas("q", 9)
	deploy(monthly("q", "p", core.User())).annHas("q", 10)
}

func TestForgottenPreviouslyCanBeAddedLater(t *testing.T) {
	deploy := deployer(t, redistest.Start(t))
	old := deploy(monthly("p", "", core.User()))
	old.expect(request{user: "ann"}, 200, 200, 200)
	deploy(monthly("q", "", core.User())).annHas("q", 1)
	deploy(monthly("q", "p", core.User())).annHas("q", 4)
}

func TestRenamingFindsCountsThatHaveNoRecord(t *testing.T) {
	server := redistest.Start(t)
	deploy := deployer(t, server)
	deploy(monthly("p", "", core.User())).annHas("p", 1)
	equal(t, "records deleted", server.Do("DEL", recordsKey).Val(), any(int64(1)))
	deploy(monthly("q", "p", core.User())).annHas("q", 2)
}

func TestFoldFindsTheCountsOfLowerAndTrimWithoutARecord(t *testing.T) {
	server := redistest.Start(t)
	deploy := deployer(t, server)
	deploy(monthly("p", "", core.Coalesce(core.Lower(core.Trim(core.User())), core.IP()))).annHas("p", 1)
	equal(t, "records deleted", server.Do("DEL", recordsKey).Val(), any(int64(1)))
	deploy(monthly("p", "", core.Coalesce(core.Fold(core.User()), core.IP()))).annHas("p", 2)
}

const recordsKey = "penstock:v1:shop:{mi}:list:policies"

func TestLostRecordsArePutBack(t *testing.T) {
	server := redistest.Start(t)
	deploy := deployer(t, server)
	deploy(monthly("p", "", core.User())).annHas("p", 1)
	running := deploy(monthly("p", "", editedKey))
	server.Do("DEL", recordsKey)
	running.annHas("p", 2)
	redistest.Eventually(t, "the records are back", func() bool { return server.Do("PTTL", recordsKey).Val().(int64) > 0 })
	deploy(monthly("p", "", editedKey)).annHas("p", 3)
}

func TestEngineThatStartsInAnOutageFindsTheCounts(t *testing.T) {
	server := redistest.Start(t)
	deployer(t, server)(monthly("p", "", core.User())).expect(request{user: "ann"}, 200, 200, 200)
	proxy := server.Proxy()
	proxy.Down()
	edited := monthly("p", "", editedKey)
	edited.OnStoreError = core.FailReject
	r := newRig(t, everywhere(edited), core.WithStore(redisstore.New(proxy.Client(), "shop", redisstore.WithTimeout(patience))))
	r.expect(request{user: "ann"}, 503)
	proxy.Up()
	var first *call
	redistest.Eventually(t, "a request passes", func() bool {
		first = r.send(request{user: "ann"})
		return first.status() == 200
	})
	equal(t, "remaining", first.header("X-Ratelimit-Remaining"), "96")
}

func TestReloadThatWouldWipeAQuotaIsRefused(t *testing.T) {
	quota, short := monthly("p", "", core.User()), core.Policy{Name: "short", Algorithm: perMinute(9)}
	sliding := core.Policy{Name: "p", Algorithm: core.SlidingWindow{Limit: 100, Window: 30 * 24 * time.Hour}}
	r := newRig(t, everywhere(quota), core.InMemory())
	r.annHas("p", 1)
	for want, cfg := range map[string]core.Config{
		`add previously = "p"`:       everywhere(monthly("q", "", core.User())),
		"Keep the algorithm":         everywhere(sliding),
		`There still is a policy "p`: everywhere(quota, monthly("q", "p", core.User())),
		"Only one can":               everywhere(monthly("q", "p", core.User()), monthly("r", "p", core.User())),
	} {
		if err := r.Reload(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	r.annHas("p", 2)
	r.reload(everywhere(short))
	r.reload(everywhere(sliding))
	r.annHas("p", 1)
}
