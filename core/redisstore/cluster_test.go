package redisstore

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// keysWithTag returns n caller's keys that share a hash tag.
func keysWithTag(tag uint8, n int) (keys []string) {
	for i := 0; len(keys) < n; i++ {
		if key := fmt.Sprint("user", i); identify("", []byte(key)).tag == tag {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *redistest.Cluster)
	}{
		{"keys spread", testSpread},
		{"all or nothing across slots", testAcrossSlots},
		{"cut reply", testClusterCutReply},
		{"frozen node", testFrozenNode},
		{"slot migration", testMigration},
	} {
		for _, node := range cluster.Nodes {
			node.Do("flushall")
		}
		t.Run(test.name, func(t *testing.T) { test.run(t, cluster) })
	}
}

func testSpread(t *testing.T, cluster *redistest.Cluster) {
	client := cluster.Client()
	for i, tag := range tags {
		expect(t, "the share of slots that holds tag "+tag, client.ClusterKeySlot(t.Context(), tag).Val()/512, int64(i))
	}
	s, tap := patient(client, "{test}"), tapped(client)
	s.leases.length = time.Hour // or renewals would be counted
	for i := range 900 {
		do(t, s, take(hourly, fmt.Sprint(i), 1), take(permits, fmt.Sprint(i), 1))
	}
	expect(t, "round trips for two policies on one caller", tap.calls.Load(), 900)
	for _, node := range cluster.Nodes {
		if keys := node.Client().DBSize(t.Context()).Val(); keys < 480 {
			t.Errorf("%s has %d of 1800 keys", node.Addr, keys)
		}
	}
}

func testAcrossSlots(t *testing.T, cluster *redistest.Cluster) {
	client := cluster.Client()
	s := patient(client, "test")
	first, last := keysWithTag(0, 1)[0], keysWithTag(31, 1)[0]
	sliding := &store.Rule{Budget: "sliding", Kind: store.SlidingWindow, Window: hourly.Window, Segments: 6}
	bucket := &store.Rule{Budget: "bucket", Kind: store.TokenBucket, Window: hourly.Window, Refill: 1, SlowestRefill: 1}
	call := func() []*store.Op {
		return []*store.Op{take(hourly, last, 10), take(permits, first, 50), take(sliding, first, 50), take(bucket, first, 50)}
	}
	var admitted atomic.Int64
	var wg sync.WaitGroup
	for range 40 {
		wg.Go(func() {
			if ops := call(); try(s, ops...) == nil && ops[0].Fits {
				admitted.Add(1)
			}
		})
	}
	wg.Wait()
	expect(t, "admitted", admitted.Load(), 10)
	ops := call()
	do(t, patient(client, "test"), ops...)
	for _, op := range ops {
		expect(t, op.Rule.Budget+" fits", op.Fits, op.Rule != hourly)
		expect(t, op.Rule.Budget+" reports", op.Used, 10)
		expect(t, op.Rule.Budget+" holds", used(t, client, op.Rule, string(op.Key)), 10)
	}
}

func testClusterCutReply(t *testing.T, cluster *redistest.Cluster) {
	var line line
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr}, Dialer: line.dial, MaxRetries: 5})
	defer client.Close()
	expectOneChargeForACutReply(t, client, &line)
}

func testFrozenNode(t *testing.T, cluster *redistest.Cluster) {
	client := cluster.Client()
	s := New(client, "test", WithTimeout(300*time.Millisecond))
	for tag := range uint8(len(tags)) {
		insist(t, s, take(hourly, keysWithTag(tag, 1)[0], 1000))
	}
	cluster.Nodes[0].Freeze()
	thaw := sync.OnceFunc(cluster.Nodes[0].Thaw)
	defer thaw()
	waits := 0
	for i := range 100 {
		waits += expectFailure(t, s, take(hourly, keysWithTag(uint8(i%10), 1)[0], 1000))
	}
	if waits > 4 {
		t.Errorf("%d requests waited for the frozen node", waits)
	}
	healthy := keysWithTag(31, 1)[0]
	before := insist(t, s, take(hourly, healthy, 1000)).Used
	expectFailure(t, s, take(hourly, healthy, 1000), take(permits, keysWithTag(0, 1)[0], 1))
	expect(t, "use on a healthy node after a call that failed on the other", used(t, client, hourly, healthy), before)
	thaw()
	insist(t, s, take(hourly, keysWithTag(0, 1)[0], 1000))
}

func testMigration(t *testing.T, cluster *redistest.Cluster) {
	client, from, to := cluster.Client(), cluster.Nodes[0], cluster.Nodes[1]
	s, keys := patient(client, "test"), keysWithTag(0, 20)
	slot := client.ClusterKeySlot(t.Context(), tags[0]).Val()
	fromID, toID := from.Do("cluster", "myid").Val(), to.Do("cluster", "myid").Val()
	move := func(n int) {
		host, port, _ := net.SplitHostPort(to.Addr)
		names, err := from.Do("cluster", "getkeysinslot", slot, n).Slice()
		must(t, err)
		from.Do(append([]any{"migrate", host, port, "", 0, 20_000, "keys"}, names...)...)
	}
	round := func(keys []string) {
		var wg sync.WaitGroup
		for _, key := range keys {
			wg.Go(func() {
				held := take(permits, key, 1)
				err := try(s, take(hourly, key, 3), held)
				if err == nil && held.Used == 1 {
					err = try(s, then(held, store.Settle, 0))
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
	}
	round(keys[:10])
	to.Do("script", "flush")
	to.Do("cluster", "setslot", slot, "importing", fromID)
	from.Do("cluster", "setslot", slot, "migrating", toID)
	move(5)
	round(keys) // some here, some there, some new
	round(keys)
	round(keys[:10]) // refused by one policy
	move(100)
	for _, node := range []*redistest.Server{to, from} {
		node.Do("cluster", "setslot", slot, "node", toID)
	}
	round(keys[10:])
	for _, key := range keys {
		expect(t, "use of "+key, used(t, client, hourly, key), 3)
		expect(t, "permits of "+key, used(t, client, permits, key), 0)
	}
}

func TestClusterBehindOneAddress(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "cluster-enabled yes")
	server.Do("cluster", "addslotsrange", 0, 16383)
	client := server.Client()
	redistest.Eventually(t, "the node serves", func() bool {
		return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	})
	op := do(t, patient(client, "test"), take(hourly, keysWithTag(1, 1)[0], 1), take(permits, keysWithTag(2, 1)[0], 1))
	expect(t, "use", op.Used, 1)
}
