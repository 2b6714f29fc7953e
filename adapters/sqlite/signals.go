package sqlite

import (
	"context"
	"sync"

	"github.com/countersign/countersign/bot"
)

// watchers are the calls of Watch under way. Handlers run one at a time, as they do on Redis.
type watchers struct {
	mu       sync.Mutex
	handlers map[*func(bot.Signal)]struct{}
}

func (w *watchers) add(handle func(bot.Signal)) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handlers == nil {
		w.handlers = map[*func(bot.Signal)]struct{}{}
	}
	w.handlers[&handle] = struct{}{}
	handle(bot.Signal{Kind: bot.SignalDue})
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.handlers, &handle)
	}
}

func (w *watchers) send(signal bot.Signal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for handle := range w.handlers {
		(*handle)(signal)
	}
}

// Watch implements bot.Mailbox. It returns nil when ctx ends, and an error if the store is closed first.
func (s *Store) Watch(ctx context.Context, handle func(bot.Signal)) error {
	remove := s.watchers.add(handle)
	defer remove()
	select {
	case <-ctx.Done():
		return nil
	case <-s.writer.stopping:
		return errClosed
	}
}

// Broadcast implements bot.Mailbox.
func (s *Store) Broadcast(_ context.Context, signal bot.Signal) error {
	s.watchers.send(signal)
	return nil
}
