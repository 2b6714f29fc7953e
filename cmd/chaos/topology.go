//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/redis/redistest"
)

// openSentinel starts a primary, two replicas and a sentinel.
func (w *world) openSentinel(ctx context.Context) (url string, err error) {
	args := slices.Concat(durable, []string{"--min-replicas-to-write", "1", "--repl-diskless-sync-delay", "0"})
	nodes := make([]*node, 3)
	for i := range nodes {
		if nodes[i], err = w.addNode(ctx, args...); err == nil && i > 0 {
			err = nodes[i].Do(ctx, "replicaof", loopback, nodes[0].port).Err()
		}
		if err != nil {
			return "", err
		}
	}
	primary := nodes[0]
	replicated := func() bool { return strings.Count(primary.Info(ctx, "replication").Val(), "state=online") == 2 }
	if err := until(ctx, "replication", replicated); err != nil {
		return "", err
	}
	sentinel, err := w.addNode(ctx, "--sentinel")
	if err != nil {
		return "", err
	}
	if err := errors.Join(
		sentinel.Do(ctx, "sentinel", "monitor", "main", loopback, primary.port, 1).Err(),
		sentinel.Do(ctx, "sentinel", "set", "main", "down-after-milliseconds", 1500, "failover-timeout", 5000).Err(),
	); err != nil {
		return "", err
	}
	// findPrimary reports whether the sentinel has chosen another.
	findPrimary := func() bool {
		address, _ := sentinel.Do(ctx, "sentinel", "get-master-addr-by-name", "main").StringSlice()
		at := slices.IndexFunc(nodes, func(n *node) bool { return n != primary && slices.Contains(address, n.port) })
		if at >= 0 {
			primary = nodes[at]
		}
		return at >= 0
	}
	w.linkFaults = disconnectionOf(nodes...)
	w.outages = []fault{{"Sentinel failover", func(ctx context.Context, _ *rand.Rand) error {
		findPrimary()
		killed := primary
		killed.server.Stop()
		if err := until(ctx, "a new primary", findPrimary); err != nil {
			return err
		}
		if err := killed.revive(ctx, "--replicaof", loopback, primary.port); err != nil {
			return err
		}
		return until(ctx, "replication", replicated)
	}}}
	return "redis+sentinel://" + sentinel.addr + "?master_name=main", nil
}

// openCluster starts three primaries.
func (w *world) openCluster(ctx context.Context) (url string, err error) {
	const size, slots = 3, 16384
	var nodes []*node
	for i := range size {
		bus, err := redistest.FreePort(ctx)
		if err != nil {
			return "", err
		}
		n, err := w.addNode(ctx, slices.Concat(durable, []string{"--cluster-enabled", "yes", "--cluster-port", bus})...)
		if err != nil {
			return "", err
		}
		err = errors.Join(
			n.Do(ctx, "cluster", "set-config-epoch", i+1).Err(),
			n.Do(ctx, "cluster", "addslotsrange", i*slots/size, (i+1)*slots/size-1).Err())
		for _, other := range nodes {
			err = errors.Join(err, other.Do(ctx, "cluster", "meet", loopback, n.port, bus).Err())
		}
		if err != nil {
			return "", err
		}
		nodes = append(nodes, n)
	}
	whole := func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool { return !strings.Contains(n.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	w.linkFaults = disconnectionOf(nodes...)
	w.outages = []fault{restartOf(nodes...), {"Cluster resharding", func(ctx context.Context, dice *rand.Rand) error {
		err := until(ctx, "the cluster", whole)
		for _, partition := range dice.Perm(16)[:4] {
			if err == nil {
				err = movePartition(ctx, nodes, partition)
			}
		}
		return err
	}}}
	return "redis+cluster://" + nodes[0].addr + "?addr=" + nodes[1].addr, until(ctx, "the cluster", whole)
}

// movePartition hands a partition's slot to the next node, in the steps that redis-cli takes.
func movePartition(ctx context.Context, nodes []*node, partition int) error {
	key := fmt.Sprintf("countersign:{%d}:", partition)
	owner := slices.IndexFunc(nodes, func(n *node) bool { return n.Exists(ctx, key).Err() == nil })
	if owner < 0 {
		return fmt.Errorf("no node serves partition %d", partition)
	}
	from, to := nodes[owner], nodes[(owner+1)%len(nodes)]
	slot, toID := from.ClusterKeySlot(ctx, key).Val(), to.ClusterMyID(ctx).Val()
	err := errors.Join(
		to.Do(ctx, "cluster", "setslot", slot, "importing", from.ClusterMyID(ctx).Val()).Err(),
		from.Do(ctx, "cluster", "setslot", slot, "migrating", toID).Err())
	for err == nil {
		var keys []string
		if keys, err = from.ClusterGetKeysInSlot(ctx, int(slot), 50).Result(); len(keys) == 0 {
			break
		}
		command := []any{"migrate", loopback, to.port, "", 0, patience.Milliseconds(), "keys"}
		for _, key := range keys {
			command = append(command, key)
		}
		err = from.Do(ctx, command...).Err()
		pause(ctx, 20*time.Millisecond) // so that work meets the partition in halves
	}
	for _, n := range []*node{to, from} {
		if err == nil {
			err = n.Do(ctx, "cluster", "setslot", slot, "node", toID).Err()
		}
	}
	return err
}
