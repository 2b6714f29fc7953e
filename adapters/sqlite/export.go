package sqlite

import (
	"context"
	"database/sql"

	"github.com/countersign/countersign/bot/backup"
)

// Export implements backup.Store. It reads the whole file as of one moment, and holds up no writer.
func (s *Store) Export(ctx context.Context, emit func(backup.Record) error) error {
	// A restore would put an empty head in place of a deleted one, and so hide the deletion.
	if _, err := s.AuditHeads(ctx); err != nil {
		return err
	}
	snapshot, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer snapshot.Rollback() //nolint:errcheck // nothing was written
	from := &statements{on: snapshot}
	if err := exportThreads(ctx, from, emit); err != nil {
		return err
	}
	for _, table := range exportedTables {
		if err := each(ctx, from, table.columns, func(record *backup.Record) error { return emit(*record) }, table.query); err != nil {
			return err
		}
	}
	return nil
}

// exportedTables are those where a row is a record.
var exportedTables = []struct {
	query   string
	columns func(*backup.Record) []any
}{
	{"SELECT thread, key, expires FROM seen", func(r *backup.Record) []any {
		r.Seen = new(backup.Seen)
		return []any{&r.Seen.Thread, &r.Seen.Key, &r.Seen.Expires}
	}},
	{"SELECT key, expires FROM uses ORDER BY key, expires", func(r *backup.Record) []any {
		r.Use = new(backup.Use)
		return []any{&r.Use.Key, &r.Use.Expires}
	}},
	{"SELECT key, value FROM shared", func(r *backup.Record) []any {
		r.Value = new(backup.Value)
		return []any{&r.Value.Key, &r.Value.Value}
	}},
	{"SELECT period, name, total FROM counters", func(r *backup.Record) []any {
		r.Counter = new(backup.Counter)
		return []any{&r.Counter.Period, &r.Counter.Name, &r.Counter.Total}
	}},
	{"SELECT reservation, expires FROM settled", func(r *backup.Record) []any {
		r.Settled = new(backup.Settled)
		return []any{&r.Settled.ID, &r.Settled.Expires}
	}},
	{"SELECT 0, seq, at, link, data FROM audit ORDER BY seq", auditRowColumns},
	{"SELECT chain, seq, at, link, data FROM moved_audit ORDER BY chain, seq", auditRowColumns},
	{"SELECT chain, seq, at, link FROM audit_head", func(r *backup.Record) []any {
		r.AuditHead = new(backup.AuditHead)
		return auditHeadColumns(r.AuditHead)
	}},
}

func auditHeadColumns(h *backup.AuditHead) []any { return []any{&h.Chain, &h.Seq, &h.At, &h.Link} }

func auditRowColumns(r *backup.Record) []any {
	r.AuditRow = new(backup.AuditRow)
	return append(auditHeadColumns(&r.AuditRow.AuditHead), &r.AuditRow.Data)
}

func exportThreads(ctx context.Context, from *statements, emit func(backup.Record) error) error {
	type row struct {
		id int64
		backup.Thread
	}
	columns := func(t *row) []any {
		return []any{&t.id, &t.ID, &t.Format, &t.Version, &t.Committed, &t.State, &t.Leased, &t.Failures, &t.Due, &t.Consumed, &t.TranscriptStart}
	}
	return each(ctx, from, columns, func(t *row) (err error) {
		if t.Tags, err = all(ctx, from, scalar[string], "SELECT tag FROM tags WHERE thread = ? ORDER BY tag", t.id); err != nil {
			return err
		}
		if t.Inbox, err = all(ctx, from, scalar[[]byte], "SELECT data FROM inbox WHERE thread = ? ORDER BY seq", t.id); err != nil {
			return err
		}
		if t.Transcript, err = all(ctx, from, scalar[[]byte], "SELECT data FROM transcript WHERE thread = ? ORDER BY position", t.id); err != nil {
			return err
		}
		return emit(backup.Record{Thread: &t.Thread})
	}, "SELECT id, name, format, version, committed_at, state, fence != 0, failures, due, consumed, transcript_start FROM threads")
}
