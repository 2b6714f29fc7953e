package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/countersign/countersign/bot"
)

// Commit implements bot.Mailbox. Every change is durable.
func (s *Store) Commit(ctx context.Context, lease bot.Lease, change bot.Change) (bot.Committed, error) {
	var result committed
	err := s.writer.do(ctx, func(ctx context.Context, tx *statements) (err error) {
		result, err = commit(ctx, tx, lease, &change)
		return err
	})
	if err == nil {
		err = result.refusal
	}
	if err != nil {
		return bot.Committed{}, fmt.Errorf("commit to %s: %w", lease.Thread, err)
	}
	if result.dueNow {
		s.watchers.send(bot.Signal{Kind: bot.SignalDue})
	}
	return result.Committed, nil
}

type committed struct {
	bot.Committed
	dueNow bool
	// refusal is why nothing was written. Unlike an error, it leaves the group's transaction good.
	refusal error
}

func commit(ctx context.Context, tx *statements, lease bot.Lease, change *bot.Change) (result committed, err error) {
	thread, _, err := findThread(ctx, tx, lease.Thread)
	repeated := thread.version > 0 && change.Version == thread.version
	switch {
	case err != nil:
	case repeated && thread.releasedBy != 0 && thread.releasedBy == lease.Fence:
		result.Released = true
	case !thread.heldBy(lease):
		result.refusal = bot.ErrLeaseLost
	case repeated:
		result.Inbox, err = thread.inbox(ctx, tx)
	case change.Version != thread.version+1:
		result.refusal = fmt.Errorf("version %d does not follow %d", change.Version, thread.version)
	default:
		return thread.apply(ctx, tx, change)
	}
	return result, err
}

func (t *threadRow) apply(ctx context.Context, tx *statements, change *bot.Change) (result committed, err error) {
	if consumed := min(change.Consumed, t.lastInput); consumed > t.consumed {
		t.consumed = consumed
		if err := tx.exec(ctx, "DELETE FROM inbox WHERE thread = ? AND seq <= ?", t.id, consumed); err != nil {
			return result, err
		}
	}
	if err := t.writeTranscript(ctx, tx, change); err != nil {
		return result, err
	}
	if err := t.writeTags(ctx, tx, change); err != nil {
		return result, err
	}
	if err := appendAudit(ctx, tx, change.Audit); err != nil {
		return result, err
	}
	err = tx.exec(ctx, `UPDATE threads SET format = ?, version = ?, committed_at = ?, state = ?, consumed = ?,
		transcript_start = ?, transcript_end = ?, released_by = 0 WHERE id = ?`,
		bot.Format, change.Version, change.Now.UnixMilli(), change.State, t.consumed,
		change.TranscriptStart, t.transcriptEnd, t.id)
	if err != nil {
		return result, err
	}

	inputsLeft := t.consumed < t.lastInput
	if change.Release == bot.Keep || change.Release == bot.ReleaseIfIdle && inputsLeft {
		result.Inbox, err = t.inbox(ctx, tx)
		return result, err
	}
	result.Released = true
	result.dueNow = inputsLeft || !change.Due.IsZero() && change.Due.UnixMilli() <= change.Now.UnixMilli()
	var due sql.NullInt64
	if result.dueNow {
		due = dueAt(change.Now)
	} else if !change.Due.IsZero() {
		due = dueAt(change.Due)
	}
	return result, tx.exec(ctx, "UPDATE threads SET released_by = fence, fence = 0, failures = 0, due = ? WHERE id = ?", due, t.id)
}

func (t *threadRow) writeTranscript(ctx context.Context, tx *statements, change *bot.Change) error {
	if change.EraseTranscript {
		t.transcriptEnd = 0
		if err := eraseTranscript(ctx, tx, t.id); err != nil {
			return err
		}
	}
	for _, entry := range change.Append {
		if err := tx.exec(ctx, "INSERT INTO transcript (thread, position, data) VALUES (?, ?, ?)", t.id, t.transcriptEnd, entry); err != nil {
			return err
		}
		t.transcriptEnd++
	}
	return nil
}

func eraseTranscript(ctx context.Context, tx *statements, thread int64) error {
	return tx.exec(ctx, "DELETE FROM transcript WHERE thread = ?", thread)
}

func (t *threadRow) writeTags(ctx context.Context, tx *statements, change *bot.Change) error {
	for _, tag := range change.Untag {
		if err := tx.exec(ctx, "DELETE FROM tags WHERE tag = ? AND thread = ?", tag, t.id); err != nil {
			return err
		}
	}
	for _, tag := range change.Tag {
		if err := tx.exec(ctx, "INSERT OR IGNORE INTO tags (tag, thread) VALUES (?, ?)", tag, t.id); err != nil {
			return err
		}
	}
	return nil
}
