// Package audit reads, exports and verifies the audit log.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Filter picks rows. A zero field picks all.
type Filter struct {
	// Since is included, and Until is not.
	Since, Until time.Time
	// Users match the requester, whoever clicked, and those who had approved.
	Users []agent.PersonID
	// Tool is a pattern in which * stands for any text.
	Tool string
}

// Row is an entry, and the exact bytes that it was stored as.
type Row struct {
	bot.AuditEntry
	Data []byte `json:"-"`
}

// lateness is how far behind its own time a row can be filed, when a replica's clock is ahead or a
// commit is held up.
const lateness = 24 * time.Hour

// Rows yields the matching rows of all chains, oldest first, holding one page of each in memory.
func Rows(ctx context.Context, log bot.AuditLog, filter Filter) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for stored, err := range merged(ctx, log, filter.Since) {
			if err == nil && !filter.Until.IsZero() && stored.At.After(filter.Until.Add(lateness)) {
				return
			}
			row := Row{Data: stored.Data}
			if err == nil {
				if err = json.Unmarshal(stored.Data, &row.AuditEntry); err != nil {
					err = fmt.Errorf("an audit row cannot be read; \"countersign audit verify\" finds it: %w", err)
				}
			}
			if err != nil {
				yield(Row{}, err)
				return
			}
			if filter.matches(row.AuditEntry) && !yield(row, nil) {
				return
			}
		}
	}
}

func (f Filter) matches(entry bot.AuditEntry) bool {
	involved := func(id agent.PersonID) bool {
		return id == entry.Requester.ID || id == entry.Actor.ID || slices.Contains(entry.Approvers, id)
	}
	return !entry.At.Before(f.Since) && (f.Until.IsZero() || entry.At.Before(f.Until)) &&
		(f.Tool == "" || entry.Tool.Matches(f.Tool)) && (len(f.Users) == 0 || slices.ContainsFunc(f.Users, involved))
}

type cursor struct {
	row  bot.StoredAuditRow
	next func() (bot.StoredAuditRow, error, bool)
}

func merged(ctx context.Context, log bot.AuditLog, since time.Time) iter.Seq2[bot.StoredAuditRow, error] {
	return func(yield func(bot.StoredAuditRow, error) bool) {
		heads, err := log.AuditHeads(ctx)
		var cursors []*cursor
		advance := func(c *cursor) {
			var more bool
			if c.row, err, more = c.next(); !more {
				cursors = slices.DeleteFunc(cursors, func(other *cursor) bool { return other == c })
			}
		}
		for chain := 0; chain < len(heads) && err == nil; chain++ {
			next, stop := iter.Pull2(log.AuditRows(ctx, chain, since))
			defer stop()
			cursors = append(cursors, &cursor{next: next})
			advance(cursors[len(cursors)-1])
		}
		for len(cursors) > 0 && err == nil {
			oldest := slices.MinFunc(cursors, func(a, b *cursor) int { return a.row.At.Compare(b.row.At) })
			if !yield(oldest.row, nil) {
				return
			}
			advance(oldest)
		}
		if err != nil {
			yield(bot.StoredAuditRow{}, fmt.Errorf("read the audit log: %w", err))
		}
	}
}
