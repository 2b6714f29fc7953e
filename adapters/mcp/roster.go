package mcp

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

// roster knows the exchanges under way on a connection.
type roster struct {
	mu   sync.Mutex
	open map[int64]*exchange
	// abandoned says until when the server may still be working on a call that a person gave up on.
	abandoned map[agent.PersonID]time.Time
}

func (r *roster) add(e *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open, r.abandoned = map[int64]*exchange{}, map[agent.PersonID]time.Time{}
	}
	r.open[e.id] = e
}

func (r *roster) remove(e *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.open, e.id); !e.answered {
		r.abandoned[e.call.Requester.ID] = time.Now().Add(max(e.connection.dialer.callTimeout(), DefaultTimeout))
	}
}

func (r *roster) find(id int64) *exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open[id]
}

// asker works out which call a legacy question belongs to when the transport does not say. The one
// that asked cannot finish before its answer, so it is the last left of those that were under way.
// It gives nil rather than guess.
func (r *roster) asker(ctx context.Context, patience time.Duration) *exchange {
	r.mu.Lock()
	suspects := slices.Collect(maps.Values(r.open))
	maps.DeleteFunc(r.abandoned, func(_ agent.PersonID, until time.Time) bool { return time.Now().After(until) })
	absent := slices.Collect(maps.Keys(r.abandoned))
	r.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ended := make(chan *exchange, len(suspects))
	for _, e := range suspects {
		go func() {
			select {
			case <-e.ended:
				ended <- e
			case <-ctx.Done():
			}
		}()
	}
	for len(suspects) > 1 {
		select {
		case gone := <-ended:
			if !gone.answered {
				return nil
			}
			suspects = slices.DeleteFunc(suspects, func(e *exchange) bool { return e == gone })
		case <-ctx.Done():
			return nil
		}
	}
	if len(suspects) == 0 || slices.ContainsFunc(absent, func(p agent.PersonID) bool { return p != suspects[0].call.Requester.ID }) {
		return nil
	}
	return suspects[0]
}
