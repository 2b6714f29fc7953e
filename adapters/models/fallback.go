package models

import (
	"context"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// restPeriod is how long a model is left alone after an outage.
const restPeriod = 30 * time.Second

// rest keeps requests from each waiting for a model that is down.
type rest struct {
	mu sync.Mutex
	// until is zero while the model is up.
	until time.Time
}

// skip reports whether to leave the model alone. When the time is up, one request gets to try it.
func (r *rest) skip() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.until.IsZero() {
		return false
	}
	now := time.Now()
	if now.Before(r.until) {
		return true
	}
	r.until = now.Add(restPeriod)
	return false
}

// set reports whether the model was down before.
func (r *rest) set(until time.Time) (wasDown bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wasDown, r.until = !r.until.IsZero(), until
	return wasDown
}

func (m *Model) streamWithFallback(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
	if m.rest.skip() {
		reply, err := m.fallback.Stream(ctx, request, onText)
		if !wire.IsOutage(err) {
			return reply, err
		}
		return m.streamPrimary(ctx, request, onText)
	}
	reply, err := m.streamPrimary(ctx, request, onText)
	if !wire.IsOutage(err) {
		return reply, err
	}
	return m.fallback.Stream(ctx, request, onText)
}

func (m *Model) streamPrimary(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
	reply, err := m.primary.Stream(ctx, request, onText)
	switch {
	case wire.IsOutage(err):
		if !m.rest.set(time.Now().Add(restPeriod)) {
			m.log.WarnContext(ctx, "the model is down, so its fallback answers", "model", m.name, "fallback", m.fallback.name, "error", err)
		}
	case err == nil:
		if m.rest.set(time.Time{}) {
			m.log.InfoContext(ctx, "the model is back", "model", m.name)
		}
	}
	return reply, err
}
