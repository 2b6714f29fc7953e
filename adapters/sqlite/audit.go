package sqlite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/countersign/countersign/bot"
)

type auditHead struct {
	bot.AuditHead
	at int64
}

func readAuditHead(ctx context.Context, from *statements) (auditHead, error) {
	head, found, err := first(ctx, from, func(h *auditHead) []any { return []any{&h.Seq, &h.at, &h.Link} },
		"SELECT seq, at, link FROM audit_head")
	if err == nil && !found {
		err = errors.New("the audit log's head has been deleted")
	}
	return head, err
}

func appendAudit(ctx context.Context, tx *statements, rows []bot.AuditRow) error {
	if len(rows) == 0 {
		return nil
	}
	head, err := readAuditHead(ctx, tx)
	if err != nil {
		return err
	}
	for _, row := range rows {
		head.Seq++
		head.at = max(head.at, row.At.UnixMilli())
		head.Link = bot.ChainLink(head.Link, bot.RowDigest(row.Data))
		if err := tx.exec(ctx, "INSERT INTO audit (seq, at, link, data) VALUES (?, ?, ?, ?)", head.Seq, head.at, head.Link, row.Data); err != nil {
			return err
		}
	}
	return tx.exec(ctx, "UPDATE audit_head SET seq = ?, at = ?, link = ?", head.Seq, head.at, head.Link)
}

// AuditHeads implements bot.AuditLog. A file has one chain.
func (s *Store) AuditHeads(ctx context.Context) ([]bot.AuditHead, error) {
	head, err := readAuditHead(ctx, s.reads)
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return []bot.AuditHead{head.AuditHead}, nil
}

// AuditRows implements bot.AuditLog.
func (s *Store) AuditRows(ctx context.Context, chain int, since time.Time) iter.Seq2[bot.StoredAuditRow, error] {
	const selectRows = "SELECT seq, at, link, data FROM audit "
	columns := func(row *bot.StoredAuditRow) []any {
		return []any{&row.Seq, (*milliseconds)(&row.At), &row.Link, &row.Data}
	}
	return paged(func(last bot.StoredAuditRow) ([]bot.StoredAuditRow, error) {
		if chain != 0 {
			return nil, fmt.Errorf("the audit log has no chain %d", chain)
		}
		if last.Seq == 0 && !since.IsZero() {
			return all(ctx, s.reads, columns,
				selectRows+"WHERE seq >= (SELECT seq FROM audit WHERE at >= ? ORDER BY at, seq LIMIT 1) ORDER BY seq LIMIT ?",
				since.UnixMilli(), pageSize)
		}
		return all(ctx, s.reads, columns, selectRows+"WHERE seq > ? ORDER BY seq LIMIT ?", last.Seq, pageSize)
	})
}

// milliseconds scans a column of Unix milliseconds into a time.
type milliseconds time.Time

func (m *milliseconds) Scan(column any) error {
	at, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	*m = milliseconds(time.UnixMilli(at))
	return nil
}
