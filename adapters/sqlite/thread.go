package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/countersign/countersign/bot"
)

// threadRow is a row of the threads table, without its state.
type threadRow struct {
	id                             int64
	name                           bot.ThreadID
	format, failures               int
	fence, releasedBy              int64
	due                            sql.NullInt64
	lastInput, consumed, version   int64
	transcriptStart, transcriptEnd int
}

const selectThread = `SELECT id, name, format, failures, fence, released_by, due, last_input, consumed,
	version, transcript_start, transcript_end FROM threads `

func (t *threadRow) columns() []any {
	return []any{
		&t.id, &t.name, &t.format, &t.failures, &t.fence, &t.releasedBy, &t.due, &t.lastInput, &t.consumed,
		&t.version, &t.transcriptStart, &t.transcriptEnd,
	}
}

func findThread(ctx context.Context, tx *statements, name bot.ThreadID) (threadRow, bool, error) {
	return first(ctx, tx, (*threadRow).columns, selectThread+"WHERE name = ?", string(name))
}

func (t *threadRow) leased() bool { return t.fence != 0 }

func (t *threadRow) heldBy(lease bot.Lease) bool { return t.leased() && t.fence == lease.Fence }

// lease gives the thread a new holder. The fence is random so that no counter has to outlive a sweep.
func (t *threadRow) lease(until time.Time) {
	if t.leased() {
		t.failures++
	}
	t.fence = 1 + rand.Int64N(math.MaxInt64) //nolint:gosec // it must differ, not be secret
	t.due = dueAt(until)
}

func dueAt(at time.Time) sql.NullInt64 { return sql.NullInt64{Int64: at.UnixMilli(), Valid: true} }

// saveSchedule writes what Submit and Claim change.
func (t *threadRow) saveSchedule(ctx context.Context, tx *statements) error {
	return tx.exec(ctx, "UPDATE threads SET fence = ?, failures = ?, due = ?, last_input = ? WHERE id = ?",
		t.fence, t.failures, t.due, t.lastInput, t.id)
}

// load reads what the thread's new holder is given.
func (t *threadRow) load(ctx context.Context, tx *statements) (thread bot.Thread, err error) {
	thread = bot.Thread{Lease: bot.Lease{Thread: t.name, Fence: t.fence}, Version: t.version, Failures: t.failures}
	if t.version > 0 {
		if thread.State, _, err = first(ctx, tx, scalar[[]byte], "SELECT state FROM threads WHERE id = ?", t.id); err != nil {
			return thread, err
		}
		thread.Transcript, err = all(ctx, tx, scalar[[]byte],
			"SELECT data FROM transcript WHERE thread = ? AND position >= ? ORDER BY position", t.id, t.transcriptStart)
		if err != nil {
			return thread, err
		}
	}
	thread.Inbox, err = t.inbox(ctx, tx)
	return thread, err
}

func (t *threadRow) inbox(ctx context.Context, tx *statements) ([]bot.Input, error) {
	if t.consumed == t.lastInput {
		return nil, nil
	}
	return all(ctx, tx, inputColumns, "SELECT seq, data FROM inbox WHERE thread = ? ORDER BY seq", t.id)
}

func inputColumns(input *bot.Input) []any { return []any{&input.Seq, &input.Data} }

// Inbox implements bot.Mailbox.
func (s *Store) Inbox(ctx context.Context, lease bot.Lease, after int64) ([]bot.Input, error) {
	// One query checks the lease and reads the inputs, so that both see the same moment.
	inputs, err := all(ctx, s.reads, inputColumns, `SELECT coalesce(seq, 0), data
		FROM threads LEFT JOIN inbox ON thread = id AND seq > ?
		WHERE name = ? AND fence = ? AND fence != 0 ORDER BY seq`, after, string(lease.Thread), lease.Fence)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the inbox of %s: %w", lease.Thread, err)
	case len(inputs) == 0:
		return nil, bot.ErrLeaseLost
	case inputs[0].Seq == 0:
		return nil, nil
	}
	return inputs, nil
}

// Peek implements bot.Mailbox.
func (s *Store) Peek(ctx context.Context, thread bot.ThreadID) ([]byte, error) {
	state, _, err := first(ctx, s.reads, scalar[[]byte], "SELECT state FROM threads WHERE name = ?", string(thread))
	if err != nil {
		return nil, fmt.Errorf("read thread %s: %w", thread, err)
	}
	return state, nil
}

// Tagged implements bot.Mailbox.
func (s *Store) Tagged(ctx context.Context, tag string) iter.Seq2[[]byte, error] {
	type tagged struct {
		id    int64
		state []byte
	}
	threads := paged(func(last tagged) ([]tagged, error) {
		return all(ctx, s.reads, func(t *tagged) []any { return []any{&t.id, &t.state} },
			"SELECT id, state FROM tags JOIN threads ON id = thread WHERE tag = ? AND thread > ? ORDER BY thread LIMIT ?",
			tag, last.id, pageSize)
	})
	return mapped(threads, func(thread tagged) []byte { return thread.state })
}
