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
		"DELETE FROM holds WHERE rowid IN (SELECT rowid FROM holds WHERE expires <= ? LIMIT ?)",
		"DELETE FROM settled WHERE reservation IN (SELECT reservation FROM settled WHERE expires <= ? LIMIT ?)",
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
	threads, err := all(ctx, tx, scalar[int64],
		"SELECT id FROM threads WHERE version > 0 AND committed_at < ? AND due IS NULL AND format <= ? LIMIT ?",
		idleSince.UnixMilli(), bot.Format, pageSize)
	if err != nil {
		return 0, err
	}
	for _, thread := range threads {
		if err := deleteThread(ctx, tx, thread); err != nil {
			return 0, err
		}
	}
	return int64(len(threads)), nil
}

// deleteThread is for a thread with no due time, which has no inputs either.
func deleteThread(ctx context.Context, tx *statements, thread int64) error {
	if err := eraseTranscript(ctx, tx, thread); err != nil {
		return err
	}
	// A later thread may get the same id, and must inherit nothing.
	if err := tx.exec(ctx, "DELETE FROM tags WHERE thread = ?", thread); err != nil {
		return err
	}
	return tx.exec(ctx, "DELETE FROM threads WHERE id = ?", thread)
}
