package redisstore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/internal/redistest"
)

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	set := redistest.StartSentinel(t)
	expectNothingLost(t, set.Primary, set.Replica, func() redis.UniversalClient { return set.Client() }, func() {})
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	replica := cluster.AddReplica(0)
	expectNothingLost(t, cluster.Nodes[0], replica, func() redis.UniversalClient { return cluster.Client() }, func() {
		replica.Do("cluster", "failover", "takeover")
	})
}

// expectNothingLost kills a primary whose replica lacks its latest writes.
func expectNothingLost(t *testing.T, primary, replica *redistest.Server, connect func() redis.UniversalClient, promote func()) {
	f := &fleet{t: t}
	in := f.startOn(connect(), quota(slowAlgorithms(10)["fixed"]))
	const callers = 30 // so that on Cluster some are on every node
	each := func(group string, n int) (admitted int) {
		for i := range callers {
			admitted += in.admit(fmt.Sprint(group, i), n)
		}
		return admitted
	}
	each("spent", 4)
	each("busy", 2)
	in.drain()
	watcher, follower := primary.Client(), replica.Client()
	redistest.Eventually(t, "the replica has the keys", func() bool {
		return follower.DBSize(t.Context()).Val() == watcher.DBSize(t.Context()).Val()
	})
	replica.Freeze()
	primary.Do("client", "kill", "type", "replica")
	each("spent", 6)
	each("busy", 3)
	in.drain()
	primary.Kill()
	replica.Thaw()

	expect(t, "admitted of the used up, with no primary", each("spent", 2), 0)
	expect(t, "admitted of the others", each("busy", 2), 2*callers)
	promote()
	redistest.Eventually(t, "the replica takes over", func() bool {
		return strings.Contains(follower.Info(t.Context(), "replication").Val(), "role:master")
	})
	in.drain()
	in.forgetRefusals()
	expect(t, "admitted of the used up, on the new primary", each("spent", 2), 0)
	newcomer := f.startOn(connect(), quota(slowAlgorithms(10)["fixed"]))
	for i := range callers {
		expect(t, "use", fmt.Sprint(newcomer.used(fmt.Sprint("spent", i)), newcomer.used(fmt.Sprint("busy", i))), "10 7")
	}
}
