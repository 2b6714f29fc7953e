package sqlite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/countersign/countersign/bot"
)

const listThreads = `SELECT name, committed_at, state FROM threads
	WHERE version > 0 AND (committed_at, name) < (?, ?) AND length(state) > 0
	ORDER BY committed_at DESC, name DESC LIMIT ?`

// Threads implements bot.Archive. Threads committed in the same millisecond come in falling order of id.
func (s *Store) Threads(ctx context.Context, after bot.ThreadStamp) iter.Seq2[bot.StoredThread, error] {
	columns := func(t *bot.StoredThread) []any { return []any{&t.Thread, (*milliseconds)(&t.Committed), &t.State} }
	return paged(func(last bot.StoredThread) ([]bot.StoredThread, error) {
		if last.Thread == "" {
			last.ThreadStamp = after
		}
		before := last.Committed.UnixMilli()
		if last.Thread == "" && last.Committed.IsZero() {
			before = math.MaxInt64
		}
		return all(ctx, s.reads, columns, listThreads, before, string(last.Thread), pageSize)
	})
}

// Transcript implements bot.Archive.
func (s *Store) Transcript(ctx context.Context, thread bot.ThreadID) iter.Seq2[[]byte, error] {
	type entry struct {
		next int64
		data []byte
	}
	entries := paged(func(last entry) ([]entry, error) {
		return all(ctx, s.reads, func(e *entry) []any { return []any{&e.next, &e.data} },
			"SELECT position + 1, data FROM transcript JOIN threads ON id = thread WHERE name = ? AND position >= ? ORDER BY position LIMIT ?",
			string(thread), last.next, pageSize)
	})
	return mapped(entries, func(e entry) []byte { return e.data })
}

// Erase implements bot.Archive.
func (s *Store) Erase(ctx context.Context, thread bot.ThreadID) error {
	var busy bool
	err := s.writer.do(ctx, func(ctx context.Context, tx *statements) error {
		row, found, err := findThread(ctx, tx, thread)
		if busy = row.due.Valid; err != nil || !found || busy {
			return err
		}
		return deleteThread(ctx, tx, row.id)
	})
	if err == nil && busy {
		err = bot.ErrThreadBusy
	}
	if err == nil {
		err = s.emptyLog(ctx)
	}
	if err != nil {
		return fmt.Errorf("erase %s: %w", thread, err)
	}
	return nil
}

// emptyLog drops the old pages that the write-ahead log keeps. Writers wait while a checkpoint waits
// for readers, so it makes short tries.
func (s *Store) emptyLog(ctx context.Context) (err error) {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	const try = 50 * time.Millisecond
	waitFor := func(timeout time.Duration) error {
		_, err := conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprintf("PRAGMA busy_timeout = %d", timeout.Milliseconds()))
		return err
	}
	defer func() { err = errors.Join(err, waitFor(lockTimeout), conn.Close()) }()
	if err := waitFor(try); err != nil {
		return err
	}
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(2 * try) {
		var blocked bool
		if err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&blocked, new(int), new(int)); err != nil || !blocked {
			return err
		}
	}
	return errors.New("the thread is deleted, but a long read such as a backup keeps it in the write-ahead log: erase it again")
}

// Values implements bot.Archive.
func (s *Store) Values(ctx context.Context, prefix string) iter.Seq2[bot.KeyValue, error] {
	type value struct {
		bot.KeyValue
		read bool
	}
	values := paged(func(last value) ([]value, error) {
		from := prefix
		if last.read {
			from = last.Key + "\x00"
		}
		// No text has the byte 0xff.
		return all(ctx, s.reads, func(v *value) []any { return []any{&v.Key, &v.Value, &v.read} },
			"SELECT key, value, true FROM shared WHERE key >= ? AND key < ? ORDER BY key LIMIT ?", from, prefix+"\xff", pageSize)
	})
	return mapped(values, func(v value) bot.KeyValue {
		if v.Value == nil { // the driver reads an empty blob as nil
			v.Value = []byte{}
		}
		return v.KeyValue
	})
}
