package bot

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// claimInterval bounds the wait for a thread whose signal was lost.
	claimInterval = time.Second
	claimBatch    = 128
	sweepInterval = time.Hour
)

// capacity lets threads that only deliver, or wait their turn in the pool, be held beside those that work.
func (b *Bot) capacity() int { return max(4*b.pool.size, 256) }

// room is how many more threads this replica will take on.
func (b *Bot) room() int {
	if b.isDraining() {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.capacity() - len(b.sessions)
}

// isFallingBehind reports whether renewals are late. Claiming then would take this replica's own
// threads away from it, and add to a load that it cannot carry.
func (b *Bot) isFallingBehind() bool { return time.Since(*b.renewed.Load()) > b.options.Lease*3/4 }

// claimThreads takes the threads that nobody claimed at Submit: timers, overflow, dead replicas' work.
func (b *Bot) claimThreads(ctx context.Context) {
	names := slices.Sorted(maps.Keys(b.platforms))
	for ctx.Err() == nil {
		wait := claimInterval
		if room := min(b.room(), claimBatch); room > 0 && !b.isFallingBehind() {
			now := time.Now()
			until := now.Add(b.options.Lease)
			// A claim that was cut short would strand its threads until the lease ran out.
			claimed, next, err := b.store.Claim(b.life, ClaimRequest{Platforms: names, Max: room, Now: now, Until: until})
			if wasHealthy := b.storeHealthy.Swap(err == nil); err != nil && wasHealthy {
				b.log.Error("cannot claim threads", "error", err)
			}
			for _, thread := range claimed {
				b.hold(thread, until)
			}
			if len(claimed) == room {
				continue
			}
			if !next.IsZero() {
				wait = min(wait, max(time.Until(next), 5*time.Millisecond))
			}
		}
		select {
		case <-ctx.Done():
		case <-b.claimNow:
		case <-time.After(wait):
		}
	}
}

// hold starts work on a claimed thread.
func (b *Bot) hold(thread Thread, until time.Time) {
	s := newSession(b, thread.Lease, until)
	b.mu.Lock()
	if earlier := b.sessions[thread.Lease.Thread]; earlier != nil {
		earlier.abandon()
	}
	b.sessions[thread.Lease.Thread] = s
	b.mu.Unlock()

	b.running.Go(func() {
		s.serve(thread)
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.sessions) >= b.capacity() {
			nudge(b.claimNow)
		}
		if b.sessions[s.lease.Thread] == s {
			delete(b.sessions, s.lease.Thread)
		}
	})
}

func (b *Bot) renewLeases() {
	for pause(b.life, b.options.Lease/4) {
		b.mu.Lock()
		held := slices.Collect(maps.Values(b.sessions))
		b.mu.Unlock()
		began := time.Now()
		if len(held) == 0 {
			b.renewed.Store(&began)
			continue
		}
		leases := make([]Lease, len(held))
		for i, s := range held {
			leases[i] = s.lease
		}
		until := began.Add(b.options.Lease)
		statuses, err := b.store.Renew(b.life, leases, until)
		if err != nil {
			b.log.Warn("cannot renew leases", "error", err)
			b.storeHealthy.Store(false)
			continue
		}
		b.renewed.Store(&began)
		for i, s := range held {
			s.renewed(statuses[i], until)
		}
	}
}

func (b *Bot) watchSignals() {
	err := b.store.Watch(b.life, func(signal Signal) {
		switch signal.Kind {
		case SignalDue:
			nudge(b.claimNow)
		case SignalCoolDown:
			b.coolDowns.start(signal.Route, signal.Until)
		case SignalInput:
			b.mu.Lock()
			defer b.mu.Unlock()
			if s := b.sessions[signal.Thread]; s != nil {
				nudge(s.newInput)
			}
		}
	})
	if err != nil && b.life.Err() == nil {
		b.log.Error("stopped listening for signals; threads now wake by polling", "error", err)
	}
}

func (b *Bot) sweep(ctx context.Context) {
	for wait := time.Minute; pause(ctx, wait); wait = sweepInterval {
		b.forgetDeadReplicas(ctx)
		now, idleSince := time.Now(), time.UnixMilli(0)
		if b.options.Retention > 0 {
			idleSince = now.Add(-b.options.Retention)
		}
		if deleted, err := b.store.Sweep(ctx, now, idleSince); err != nil && ctx.Err() == nil {
			b.log.Warn("cannot apply retention", "error", err)
		} else if deleted > 0 {
			b.log.Info("deleted idle threads", "threads", deleted)
		}
	}
}
