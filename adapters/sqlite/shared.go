package sqlite

import (
	"context"
	"fmt"
	"time"
)

// Take implements bot.Shared.
func (s *Store) Take(ctx context.Context, key string, limit int, window time.Duration, now time.Time) (ok bool, retryAt time.Time, err error) {
	if limit < 1 {
		return false, time.Time{}, fmt.Errorf("count a use of %s: the limit is %d and must be at least 1", key, limit)
	}
	var (
		full    bool
		expires int64
	)
	err = s.writer.do(ctx, func(ctx context.Context, tx *statements) (err error) {
		// One more fits once the limit-th newest use has left the window.
		expires, full, err = first(ctx, tx, scalar[int64],
			"SELECT expires FROM uses WHERE key = ? AND expires > ? ORDER BY expires DESC LIMIT 1 OFFSET ?",
			key, now.UnixMilli(), limit-1)
		if err != nil || full {
			return err
		}
		return tx.exec(ctx, "INSERT INTO uses (key, expires) VALUES (?, ?)", key, now.UnixMilli()+window.Milliseconds())
	})
	if err != nil {
		return false, time.Time{}, fmt.Errorf("count a use of %s: %w", key, err)
	}
	if full {
		return false, time.UnixMilli(expires), nil
	}
	return true, time.Time{}, nil
}

// Put implements bot.Shared.
func (s *Store) Put(ctx context.Context, key string, value []byte) error {
	err := s.writer.do(ctx, func(ctx context.Context, tx *statements) error {
		if value == nil {
			return tx.exec(ctx, "DELETE FROM shared WHERE key = ?", key)
		}
		return tx.exec(ctx, "REPLACE INTO shared (key, value) VALUES (?, ?)", key, value)
	})
	if err != nil {
		return fmt.Errorf("put %s: %w", key, err)
	}
	return nil
}

// Get implements bot.Shared.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	value, found, err := first(ctx, s.reads, scalar[[]byte], "SELECT value FROM shared WHERE key = ?", key)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", key, err)
	}
	if found && value == nil { // the driver reads an empty blob as nil
		return []byte{}, nil
	}
	return value, nil
}
