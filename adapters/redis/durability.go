package redis

import (
	"context"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// waitTimeout outlasts the two seconds that "appendfsync everysec" can take. Two such waits must
	// fit in go-redis's read timeout of five.
	waitTimeout = 2400 * time.Millisecond
	// durabilityLife is how long a server's replicas and settings are taken to stay as they were.
	durabilityLife = 5 * time.Second
)

// durability is what a durable write to one server waits for.
type durability struct {
	// replicas makes, with the primary, a majority of the servers that are online.
	replicas int
	disk     bool
	expires  time.Time
}

func durabilityOf(info serverInfo) *durability {
	return &durability{
		replicas: (info.onlineReplicas() + 1) / 2,
		disk:     info.appendOnly() && info.atLeast(7, 2),
		expires:  time.Now().Add(durabilityLife),
	}
}

// currentDurability follows replicas as they come and go. One caller asks while the others carry on.
func (s *server) currentDurability(ctx context.Context) (*durability, error) {
	known := s.durability.Load()
	if known != nil {
		now := time.Now()
		if now.Before(known.expires) {
			return known, nil
		}
		if !s.durability.CompareAndSwap(known, known.until(now.Add(durabilityLife))) {
			return s.durability.Load(), nil
		}
	}
	info, err := s.info(ctx)
	if err != nil {
		s.doubtDurability()
		return nil, err
	}
	current := durabilityOf(info)
	if known != nil && (current.replicas != known.replicas || current.disk != known.disk) {
		s.log.WarnContext(ctx, "what writes to Redis wait for has changed",
			"replicas", current.replicas, "replicas_before", known.replicas, "disk", current.disk)
	}
	s.durability.Store(current)
	return current, nil
}

// doubtDurability makes the next durable write ask the server again.
func (s *server) doubtDurability() {
	if known := s.durability.Load(); known != nil {
		s.durability.CompareAndSwap(known, known.until(time.Time{}))
	}
}

func (d durability) until(expires time.Time) *durability {
	d.expires = expires
	return &d
}

// queueWaits ends a pipeline with the waits, which count only on the connection that wrote.
// confirm says, once the pipeline has run, whether they were met.
func (d *durability) queueWaits(ctx context.Context, pipeline goredis.Pipeliner) (confirm func() error) {
	var replicas, disk *goredis.Cmd
	if d.replicas > 0 {
		replicas = pipeline.Do(ctx, "wait", d.replicas, waitTimeout.Milliseconds())
	}
	if d.disk {
		disk = pipeline.Do(ctx, "waitaof", 1, 0, waitTimeout.Milliseconds())
	}
	return func() error {
		if replicas != nil {
			count, err := replicas.Int()
			if err != nil {
				return fmt.Errorf("wait for Redis's replicas: %w", err)
			}
			if count < d.replicas {
				return fmt.Errorf("only %d of %d Redis replicas confirmed the write within %v", count, d.replicas, waitTimeout)
			}
		}
		if disk != nil {
			counts, err := disk.Result()
			if err != nil {
				return fmt.Errorf("wait for Redis's disk: %w", err)
			}
			if (reply{counts}).at(0).number() < 1 {
				return fmt.Errorf("the write did not reach Redis's disk within %v; check appendfsync", waitTimeout)
			}
		}
		return nil
	}
}
