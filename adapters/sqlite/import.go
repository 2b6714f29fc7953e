package sqlite

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

// Import implements backup.Store in one transaction. That is not the writer's, which may run a write twice.
func (s *Store) Import(ctx context.Context, records iter.Seq2[backup.Record, error]) error {
	transaction, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer transaction.Rollback() //nolint:errcheck // it fails only once the transaction has ended
	tx := &statements{on: transaction}
	_, used, err := first(ctx, tx, scalar[int], `SELECT 1 FROM threads UNION ALL SELECT 1 FROM seen
		UNION ALL SELECT 1 FROM uses UNION ALL SELECT 1 FROM shared UNION ALL SELECT 1 FROM counters
		UNION ALL SELECT 1 FROM holds UNION ALL SELECT 1 FROM settled UNION ALL SELECT 1 FROM audit
		UNION ALL SELECT 1 FROM audit_head WHERE seq != 0 LIMIT 1`)
	if err != nil || used {
		return cmp.Or(err, backup.ErrNotEmpty)
	}
	for record, err := range records {
		if err == nil {
			err = importRecord(ctx, tx, record)
		}
		if err != nil {
			return err
		}
	}
	return transaction.Commit()
}

func importRecord(ctx context.Context, tx *statements, r backup.Record) error {
	switch {
	case r.Thread != nil:
		return importThread(ctx, tx, r.Thread)
	case r.Seen != nil:
		return tx.exec(ctx, "INSERT INTO seen (thread, key, expires) VALUES (?, ?, ?)", string(r.Seen.Thread), r.Seen.Key, r.Seen.Expires)
	case r.Use != nil:
		return tx.exec(ctx, "INSERT INTO uses (key, expires) VALUES (?, ?)", r.Use.Key, r.Use.Expires)
	case r.Value != nil:
		return tx.exec(ctx, "INSERT INTO shared (key, value) VALUES (?, coalesce(?, x''))", r.Value.Key, r.Value.Value)
	case r.Counter != nil:
		return tx.exec(ctx, "INSERT INTO counters (period, name, total) VALUES (?, ?, ?)", r.Counter.Period, r.Counter.Name, r.Counter.Total)
	case r.Settled != nil:
		return tx.exec(ctx, "INSERT INTO settled (reservation, expires) VALUES (?, ?)", r.Settled.ID, r.Settled.Expires)
	case r.AuditRow != nil:
		row := r.AuditRow
		if row.Chain == 0 {
			return tx.exec(ctx, insertAuditRow, row.Seq, row.At, row.Link, row.Data)
		}
		return tx.exec(ctx, "INSERT INTO moved_audit (chain, seq, at, link, data) VALUES (?, ?, ?, ?, ?)", row.Chain, row.Seq, row.At, row.Link, row.Data)
	case r.AuditHead != nil:
		head := r.AuditHead
		return tx.exec(ctx, "REPLACE INTO audit_head (chain, seq, at, link) VALUES (?, ?, ?, ?)", head.Chain, head.Seq, head.At, head.Link)
	}
	return errors.New("a record is empty")
}

func importThread(ctx context.Context, tx *statements, t *backup.Thread) (err error) {
	var row threadRow
	row.id, _, err = first(ctx, tx, scalar[int64], `INSERT INTO threads (name, platform, format, fence, failures, due, last_input,
		consumed, version, committed_at, transcript_start, transcript_end, state) VALUES (?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`,
		string(t.ID), t.ID.Platform(), t.Format, t.Failures, t.Due, t.LastInput(),
		t.Consumed, t.Version, t.Committed, t.TranscriptStart, len(t.Transcript), t.State)
	if err != nil {
		return err
	}
	for i, data := range t.Inbox {
		if err := tx.exec(ctx, insertInput, row.id, t.Consumed+1+int64(i), data); err != nil {
			return err
		}
	}
	content := &bot.Change{Append: t.Transcript, Tag: t.Tags}
	if err := row.writeTranscript(ctx, tx, content); err != nil {
		return err
	}
	return row.writeTags(ctx, tx, content)
}
