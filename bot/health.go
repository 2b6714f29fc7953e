package bot

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	healthPrefix = "replica "
	// HealthInterval is how often a replica reports. One that has missed three reports is gone.
	HealthInterval = 10 * time.Second
)

// Health says how this replica stands now.
func (b *Bot) Health() Health {
	b.mu.Lock()
	threads := len(b.sessions)
	b.mu.Unlock()
	health := Health{
		Replica: b.options.Replica, Started: b.started, At: time.Now(), Threads: threads, Busy: b.pool.inUse(), Workers: b.pool.size,
		Store: b.storeHealthy.Load(), Platforms: map[string]bool{},
	}
	for name, p := range b.platforms {
		health.Platforms[name] = p.Connected()
	}
	for _, server := range b.options.Tools.Catalog().Servers {
		health.Servers = append(health.Servers, ServerHealth{server.Name, server.Status, b.options.Secrets.Scrub(server.Problem), len(server.Tools)})
	}
	return health
}

// reportHealth keeps this replica's Health in the store until ctx ends.
func (b *Bot) reportHealth(ctx context.Context) {
	if b.options.Replica == "" {
		return
	}
	key := healthPrefix + b.options.Replica
	for wait := time.Second; pause(ctx, wait); wait = HealthInterval {
		_ = b.store.Put(ctx, key, encode(b.Health())) // the claimer reports a store that is down
	}
	_ = b.store.Put(b.life, key, nil)
}

// Replicas gives the latest report of each replica that did not shut down cleanly, by name. A crashed
// one stays listed for a day.
func Replicas(ctx context.Context, store Archive) (replicas []Health, err error) {
	for entry, err := range store.Values(ctx, healthPrefix) {
		var health Health
		if err == nil {
			err = json.Unmarshal(entry.Value, &health)
		}
		if err != nil {
			return nil, fmt.Errorf("read the replicas' health: %w", err)
		}
		replicas = append(replicas, health)
	}
	slices.SortFunc(replicas, func(a, b Health) int { return strings.Compare(a.Replica, b.Replica) })
	return replicas, nil
}

func (b *Bot) forgetDeadReplicas(ctx context.Context) {
	replicas, _ := Replicas(ctx, b.store) // the next sweep tries again
	for _, replica := range replicas {
		if time.Since(replica.At) > 24*time.Hour {
			_ = b.store.Put(ctx, healthPrefix+replica.Replica, nil)
		}
	}
}
