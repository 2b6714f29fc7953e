package redis

import (
	"context"
	"fmt"
	"time"
)

// clockSlack keeps counted uses a little past their window, as Redis expires them by its own clock.
const clockSlack = time.Minute

// Take implements bot.Shared.
func (s *Store) Take(ctx context.Context, key string, limit int, window time.Duration, now time.Time) (ok bool, retryAt time.Time, err error) {
	if limit < 1 {
		return false, time.Time{}, fmt.Errorf("count a use of %s: the limit is %d and must be at least 1", key, limit)
	}
	answer, err := s.do(ctx, takeScript.on(partitionOf(key),
		key, limit-1, now.UnixMilli(), now.UnixMilli()+window.Milliseconds(), (window+clockSlack).Milliseconds(), newToken()))
	if err != nil {
		return false, time.Time{}, fmt.Errorf("count a use of %s: %w", key, err)
	}
	if answer.len() > 0 {
		return false, time.UnixMilli(answer.at(0).number()), nil
	}
	return true, time.Time{}, nil
}

// Put implements bot.Shared. It is as durable as Submit.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	if err := s.doDurably(ctx, putScript.on(partitionOf(key), key, value, value == nil)); err != nil {
		return fmt.Errorf("put %s: %w", key, err)
	}
	return nil
}

// Get implements bot.Shared.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	p := partitionOf(key)
	value, err := s.do(ctx, command(p, "hget", p.values(), key))
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", key, err)
	}
	return value.bytes(), nil
}
