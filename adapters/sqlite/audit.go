package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/countersign/countersign/bot"
)

var errNoAuditHead = errors.New("the audit log's head has been deleted")

type auditHead struct {
	bot.AuditHead
	at int64
}

func readAuditHead(ctx context.Context, from *statements) (auditHead, error) {
	head, found, err := first(ctx, from, func(h *auditHead) []any { return []any{&h.Seq, &h.at, &h.Link} },
		"SELECT seq, at, link FROM audit_head WHERE chain = 0")
	if err == nil && !found {
		err = errNoAuditHead
	}
	return head, err
}

const insertAuditRow = "INSERT INTO audit (seq, at, link, data) VALUES (?, ?, ?, ?)"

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
		if err := tx.exec(ctx, insertAuditRow, head.Seq, head.at, head.Link, row.Data); err != nil {
			return err
		}
	}
	return tx.exec(ctx, "UPDATE audit_head SET seq = ?, at = ?, link = ? WHERE chain = 0", head.Seq, head.at, head.Link)
}

// AuditHeads implements bot.AuditLog. A file has one chain, unless it was restored from several.
func (s *Store) AuditHeads(ctx context.Context) ([]bot.AuditHead, error) {
	heads, err := all(ctx, s.reads, func(h *bot.AuditHead) []any { return []any{&h.Seq, &h.Link} },
		"SELECT seq, link FROM audit_head ORDER BY chain")
	if err == nil {
		err = s.checkHeads(ctx, len(heads))
	}
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return heads, nil
}

// checkHeads keeps a deleted head from hiding its chain.
func (s *Store) checkHeads(ctx context.Context, heads int) error {
	lastChain, _, err := first(ctx, s.reads, scalar[int],
		"SELECT max(coalesce((SELECT max(chain) FROM audit_head), 0), coalesce((SELECT max(chain) FROM moved_audit), 0))")
	if err == nil && lastChain >= heads {
		return errNoAuditHead
	}
	return err
}

// AuditRows implements bot.AuditLog.
func (s *Store) AuditRows(ctx context.Context, chain int, since time.Time) iter.Seq2[bot.StoredAuditRow, error] {
	rowsWhere := "FROM audit WHERE "
	if chain != 0 {
		rowsWhere = fmt.Sprintf("FROM moved_audit WHERE chain = %d AND ", chain)
	}
	selectRows := "SELECT seq, at, link, data " + rowsWhere
	columns := func(row *bot.StoredAuditRow) []any {
		return []any{&row.Seq, (*milliseconds)(&row.At), &row.Link, &row.Data}
	}
	return paged(func(last bot.StoredAuditRow) ([]bot.StoredAuditRow, error) {
		if last.Seq == 0 && chain != 0 {
			if _, found, err := first(ctx, s.reads, scalar[int], "SELECT 1 FROM audit_head WHERE chain = ?", chain); !found {
				return nil, cmp.Or(err, fmt.Errorf("the audit log has no chain %d", chain))
			}
		}
		if last.Seq == 0 && !since.IsZero() {
			return all(ctx, s.reads, columns,
				selectRows+"seq >= (SELECT seq "+rowsWhere+"at >= ? ORDER BY at, seq LIMIT 1) ORDER BY seq LIMIT ?",
				since.UnixMilli(), pageSize)
		}
		return all(ctx, s.reads, columns, selectRows+"seq > ? ORDER BY seq LIMIT ?", last.Seq, pageSize)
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
