package redistest

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Cluster is three primaries, each with a third of the slots, in order.
type Cluster struct {
	Nodes []*Server
}

// StartCluster starts a Cluster and waits until every node serves.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	const nodes, slots = 3, 16384
	c := &Cluster{}
	for i := range nodes {
		node := Start(t, "cluster-enabled yes", "cluster-node-timeout 60000")
		node.Do("cluster", "set-config-epoch", i+1)
		node.Do("cluster", "addslotsrange", i*slots/nodes, (i+1)*slots/nodes-1)
		host, port, _ := net.SplitHostPort(node.Addr)
		bus := node.Client().ConfigGet(context.Background(), "cluster-port").Val()["cluster-port"]
		for _, earlier := range c.Nodes {
			earlier.Do("cluster", "meet", host, port, bus)
		}
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		client := node.Client()
		Eventually(t, "the cluster forms", func() bool {
			return strings.Contains(client.ClusterInfo(context.Background()).Val(), "cluster_state:ok")
		})
	}
	return c
}

// AddReplica gives one of the nodes a replica, and waits until that follows it and every node knows.
func (c *Cluster) AddReplica(node int) *Server {
	primary, ctx := c.Nodes[node], context.Background()
	t := primary.t
	t.Helper()
	primary.Do("config", "set", "repl-diskless-sync-delay", 0)
	replica := Start(t, "cluster-enabled yes", "cluster-node-timeout 60000")
	host, port, _ := net.SplitHostPort(replica.Addr)
	client, id := replica.Client(), primary.Do("cluster", "myid").Val().(string)
	for _, other := range c.Nodes {
		other.Do("cluster", "meet", host, port, client.ConfigGet(ctx, "cluster-port").Val()["cluster-port"])
	}
	Eventually(t, "the replica knows its primary", func() bool { return client.ClusterReplicate(ctx, id).Err() == nil })
	Eventually(t, "the replica follows", func() bool {
		return strings.Contains(client.Info(ctx, "replication").Val(), "master_link_status:up")
	})
	for _, other := range c.Nodes {
		watcher := other.Client()
		Eventually(t, "the cluster knows the replica", func() bool {
			replicas, _ := watcher.Do(ctx, "cluster", "replicas", id).Slice() // a failure is tried again
			return len(replicas) == 1
		})
	}
	return replica
}

// URL is the Cluster's address as redisstore.Connect takes it.
func (c *Cluster) URL() string {
	return c.Nodes[0].URL() + "?addr=" + c.Nodes[1].Addr + "&addr=" + c.Nodes[2].Addr
}

// Client returns a new client, which is closed when the test ends.
func (c *Cluster) Client() *redis.ClusterClient {
	addrs := []string{c.Nodes[0].Addr, c.Nodes[1].Addr, c.Nodes[2].Addr}
	return closing(c.Nodes[0].t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs}))
}

// SentinelSet is a primary, its replica, and a sentinel that promotes the
// replica when the primary has been silent for a second.
type SentinelSet struct {
	Primary, Replica, Sentinel *Server
}

const primaryName = "primary"

// StartSentinel starts a SentinelSet and waits until it could fail over.
func StartSentinel(t testing.TB) *SentinelSet {
	t.Helper()
	ctx := context.Background()
	primary := Start(t, "repl-diskless-sync-delay 0")
	hostAndPort := strings.Replace(primary.Addr, ":", " ", 1)
	replica := Start(t, "replicaof "+hostAndPort)
	replicaClient := replica.Client()
	Eventually(t, "the replica follows", func() bool {
		return strings.Contains(replicaClient.Info(ctx, "replication").Val(), "master_link_status:up")
	})
	sentinel := start(t, []string{
		"sentinel monitor " + primaryName + " " + hostAndPort + " 1",
		"sentinel down-after-milliseconds " + primaryName + " 1000",
		"sentinel failover-timeout " + primaryName + " 3000",
	}, "--sentinel")
	watcher := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr})
	defer watcher.Close()
	Eventually(t, "the sentinel knows the replica", func() bool {
		replicas := watcher.Replicas(ctx, primaryName).Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	return &SentinelSet{Primary: primary, Replica: replica, Sentinel: sentinel}
}

// URL is the set's address as redisstore.Connect takes it.
func (s *SentinelSet) URL() string { return s.Sentinel.URL() + "?master_name=" + primaryName }

// Client returns a new client, which is closed when the test ends.
func (s *SentinelSet) Client() *redis.Client {
	options := &redis.FailoverOptions{MasterName: primaryName, SentinelAddrs: []string{s.Sentinel.Addr}}
	return closing(s.Sentinel.t, redis.NewFailoverClient(options))
}
