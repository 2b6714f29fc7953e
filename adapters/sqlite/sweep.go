package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/countersign/countersign/bot"
)

// Sweep implements bot.Mailbox. Each page is a write of its own, so that turns go on meanwhile.
func (s *Store) Sweep(ctx context.Context, now, idleSince time.Time) (deleted int, err error) {
	deleted, err = s.deleteInPages(ctx, func(ctx context.Context, tx *statements) (int64, error) {
		return deleteIdleThreads(ctx, tx, idleSince)
	})
	if err != nil {
		return deleted, fmt.Errorf("sweep threads: %w", err)
	}
	for _, query := range []string{
		"DELETE FROM seen WHERE (thread, key) IN (SELECT thread, key FROM seen WHERE expires <= ? LIMIT ?)",
		"DELETE FROM uses WHERE rowid IN (SELECT rowid FROM uses WHERE expires <= ? LIMIT ?)",
	} {
		_, err := s.deleteInPages(ctx, func(ctx context.Context, tx *statements) (int64, error) {
			return tx.change(ctx, query, now.UnixMilli(), pageSize)
		})
		if err != nil {
			return deleted, fmt.Errorf("sweep expired keys: %w", err)
		}
	}
	return deleted, nil
}

func (s *Store) deleteInPages(ctx context.Context, deletePage func(context.Context, *statements) (int64, error)) (total int, err error) {
	for count := int64(pageSize); count == pageSize; total += int(count) {
		err := s.writer.do(ctx, func(ctx context.Context, tx *statements) (err error) {
			count, err = deletePage(ctx, tx)
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func deleteIdleThreads(ctx context.Context, tx *statements, idleSince time.Time) (int64, error) {
	threads, err := all(ctx, tx, scalar[int64], `DELETE FROM threads WHERE id IN
		(SELECT id FROM threads WHERE due IS NULL AND committed_at < ? AND format <= ? LIMIT ?) RETURNING id`,
		idleSince.UnixMilli(), bot.Format, pageSize)
	if err != nil {
		return 0, err
	}
	for _, thread := range threads {
		if err := eraseTranscript(ctx, tx, thread); err != nil {
			return 0, err
		}
		// A later thread may get the same id, and must inherit nothing.
		if err := tx.exec(ctx, "DELETE FROM tags WHERE thread = ?", thread); err != nil {
			return 0, err
		}
	}
	return int64(len(threads)), nil
}
