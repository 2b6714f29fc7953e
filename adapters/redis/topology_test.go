package redis

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

func TestSentinel(t *testing.T) {
	t.Parallel()
	primary, replica := startReplicated(t)
	ctx := t.Context()
	for _, server := range []*redistest.Server{primary, replica} {
		must(t, admin(t, server).Do(ctx, "acl", "setuser", "bot", "on", ">for-redis", "~*", "&*", "+@all").Err())
	}
	sentinel := redistest.Start(t, "--sentinel")
	control := goredis.NewSentinelClient(&goredis.Options{Addr: sentinel.Addr})
	defer control.Close()
	must(t, admin(t, sentinel).Do(ctx, "acl", "setuser", "watcher", "on", ">for-sentinel", "&*", "+@all").Err())
	host, port, _ := net.SplitHostPort(primary.Addr)
	must(t, control.Monitor(ctx, "main", host, port, "1").Err())
	url := "redis+sentinel://bot:for-redis@" + sentinel.Addr + "?master_name=main&sentinel_username=watcher&sentinel_password=for-sentinel"

	t.Run("Conformance", func(t *testing.T) { conform(t, url, primary) })

	t.Run("AFailoverKeepsWhatWasAcknowledged", func(t *testing.T) {
		must(t, admin(t, primary).FlushAll(ctx).Err())
		store := open(t, url)
		lease, wantSignal := hold(t, store), watch(t, store)
		until(t, "the sentinel starts a failover", func() bool { return control.Failover(ctx, "main").Err() == nil })
		primary.Stop()
		until(t, "the new primary takes a write", func() bool {
			_, err := store.Commit(ctx, lease, bot.Change{Version: 1, Durable: true})
			return err == nil
		})
		wantSignal(bot.Signal{Kind: bot.SignalDue})
		if inputs, err := store.Inbox(ctx, lease, 0); len(inputs) != 1 {
			t.Errorf("got %v, %v", inputs, err)
		}
	})
}

// joinCluster starts a node that serves no slots, and introduces it to the others.
func joinCluster(t *testing.T, others []*redistest.Server) *redistest.Server {
	bus, ctx := freePort(t), t.Context()
	node := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync-delay", "0")
	must(t, admin(t, node).Do(ctx, "cluster", "set-config-epoch", len(others)+1).Err())
	host, port, _ := net.SplitHostPort(node.Addr)
	for _, other := range others {
		must(t, admin(t, other).Do(ctx, "cluster", "meet", host, port, bus).Err())
	}
	return node
}

func startCluster(t *testing.T) (nodes []*redistest.Server) {
	const size, slots = 3, 16384
	ctx := t.Context()
	for i := range size {
		nodes = append(nodes, joinCluster(t, nodes))
		must(t, admin(t, nodes[i]).Do(ctx, "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1).Err())
	}
	for _, node := range nodes {
		client := admin(t, node)
		until(t, "the cluster is up", func() bool { return strings.Contains(client.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return nodes
}

func TestAClusterFailoverKeepsWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	nodes, ctx := startCluster(t), t.Context()
	owner, err := open(t, "redis+cluster://"+nodes[0].Addr).serverOf(ctx, partitionOf(thread))
	must(t, err)
	primary := nodes[slices.IndexFunc(nodes, func(node *redistest.Server) bool { return node.Addr == owner.client.Options().Addr })]
	replica, primaryID := admin(t, joinCluster(t, nodes)), owner.client.ClusterMyID(ctx).Val()
	until(t, "the new node knows its primary", func() bool { return replica.ClusterReplicate(ctx, primaryID).Err() == nil })
	untilReplicated(t, owner.client, partitionOf(thread).prefix()+"probe")
	for _, node := range nodes {
		client := admin(t, node)
		until(t, "every voter knows the replica", func() bool { return len(reply{client.Do(ctx, "cluster", "replicas", primaryID).Val()}.list()) == 1 })
	}

	// The store is told only of the node that will fail.
	store := open(t, "redis+cluster://"+primary.Addr)
	lease, change := hold(t, store), bot.Change{Version: 1, Audit: []bot.AuditRow{{At: time.Now()}}, Durable: true}
	_, err = store.Commit(ctx, lease, change)
	must(t, err)
	err = store.Export(ctx, func(record backup.Record) error {
		if record.AuditHead == nil || record.AuditHead.Chain != partitions-1 {
			return nil
		}
		for _, node := range nodes {
			must(t, admin(t, node).ConfigSet(ctx, "cluster-node-timeout", "2000").Err())
		}
		must(t, replica.ConfigSet(ctx, "cluster-node-timeout", "2000").Err())
		primary.Stop()
		until(t, "the new primary takes a repeat of the commit", func() bool {
			_, err := store.Commit(ctx, lease, change)
			return err == nil
		})
		until(t, "every partition answers", func() bool {
			_, err := store.AuditHeads(ctx)
			return err == nil
		})
		return nil
	})
	wantError(t, err, "failover") // a backup that spans one may have missed keys

	if receipt, err := store.Submit(ctx, mention("first")); err != nil || receipt.Accepted {
		t.Errorf("a duplicate gave %v, %v", receipt, err)
	}
	if inputs, err := store.Inbox(ctx, lease, 0); len(inputs) != 1 {
		t.Errorf("got %v, %v", inputs, err)
	}
	if heads, err := store.AuditHeads(ctx); err != nil || heads[partitionOf(thread)].Seq != 1 {
		t.Errorf("got audit heads %v, %v", heads, err)
	}
	wantSignal, ours := watch(t, store), bot.Signal{Kind: bot.SignalCoolDown, Route: "after"}
	must(t, store.Broadcast(ctx, ours))
	wantSignal(ours)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	url, ctx := "redis+cluster://"+nodes[0].Addr, t.Context()

	t.Run("Conformance", func(t *testing.T) { conform(t, url, nodes...) })

	t.Run("AMovingPartitionIsNeverUsedInHalves", func(t *testing.T) {
		for _, node := range nodes {
			must(t, admin(t, node).FlushAll(ctx).Err())
		}
		store, p := open(t, url), partitionOf(thread)
		lease := hold(t, store)
		owner, err := store.serverOf(ctx, p)
		must(t, err)
		from, target := owner.client, nodes[0]
		if target.Addr == from.Options().Addr {
			target = nodes[1]
		}
		to := admin(t, target)
		slot, toID := from.ClusterKeySlot(ctx, p.prefix()).Val(), to.ClusterMyID(ctx).Val()
		must(t, to.Do(ctx, "cluster", "setslot", slot, "importing", from.ClusterMyID(ctx).Val()).Err())
		must(t, from.Do(ctx, "cluster", "setslot", slot, "migrating", toID).Err())
		host, port, _ := net.SplitHostPort(target.Addr)
		move := func(key string) { must(t, from.Migrate(ctx, host, port, key, 0, patience).Err()) }

		move(p.thread(thread))
		_, err = store.Submit(ctx, mention("second"))
		wantError(t, err, "ASK")

		for _, key := range from.ClusterGetKeysInSlot(ctx, int(slot), 100).Val() {
			move(key)
		}
		for _, node := range []*goredis.Client{to, from} {
			must(t, node.Do(ctx, "cluster", "setslot", slot, "node", toID).Err())
		}
		until(t, "the new owner takes a write", func() bool {
			_, err := store.Submit(ctx, mention("second"))
			return err == nil
		})
		if inputs, err := store.Inbox(ctx, lease, 0); len(inputs) != 2 {
			t.Errorf("got %v, %v", inputs, err)
		}
	})
}
