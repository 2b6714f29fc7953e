package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

// Claim implements bot.Mailbox. The file is one partition. When nothing is due it only reads.
func (s *Store) Claim(ctx context.Context, request bot.ClaimRequest) (claimed []bot.Thread, next time.Time, err error) {
	platforms := slices.Compact(slices.Sorted(slices.Values(request.Platforms)))
	next, err = nextDue(ctx, s.reads, platforms)
	if err == nil && request.Max > 0 && !next.IsZero() && !next.After(request.Now) {
		err = s.writer.do(ctx, func(ctx context.Context, tx *statements) (err error) {
			if claimed, err = claim(ctx, tx, platforms, request); err != nil {
				return err
			}
			next, err = nextDue(ctx, tx, platforms)
			return err
		})
	}
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("claim threads: %w", err)
	}
	return claimed, next, nil
}

func nextDue(ctx context.Context, from *statements, platforms []string) (next time.Time, err error) {
	for _, platform := range platforms {
		due, found, err := first(ctx, from, scalar[int64],
			"SELECT due FROM threads WHERE platform = ? AND due IS NOT NULL AND format <= ? ORDER BY due LIMIT 1",
			platform, bot.Format)
		if err != nil {
			return time.Time{}, err
		}
		if at := time.UnixMilli(due); found && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next, nil
}

func claim(ctx context.Context, tx *statements, platforms []string, request bot.ClaimRequest) ([]bot.Thread, error) {
	var due []threadRow
	for _, platform := range platforms {
		rows, err := all(ctx, tx, (*threadRow).columns,
			selectThread+"WHERE platform = ? AND due <= ? AND format <= ? ORDER BY due LIMIT ?",
			platform, request.Now.UnixMilli(), bot.Format, request.Max)
		if err != nil {
			return nil, err
		}
		due = append(due, rows...)
	}
	slices.SortStableFunc(due, func(a, b threadRow) int { return cmp.Compare(a.due.Int64, b.due.Int64) })

	var claimed []bot.Thread
	for _, row := range due[:min(len(due), request.Max)] {
		row.lease(request.Until)
		if err := row.saveSchedule(ctx, tx); err != nil {
			return nil, err
		}
		thread, err := row.load(ctx, tx)
		if err != nil {
			return nil, err
		}
		claimed = append(claimed, thread)
	}
	return claimed, nil
}

// Renew implements bot.Mailbox.
func (s *Store) Renew(ctx context.Context, leases []bot.Lease, until time.Time) ([]bot.LeaseStatus, error) {
	if len(leases) == 0 {
		return nil, nil
	}
	statuses := make([]bot.LeaseStatus, len(leases))
	err := s.writer.do(ctx, func(ctx context.Context, tx *statements) error {
		for i, lease := range leases {
			lastInput, held, err := first(ctx, tx, scalar[int64],
				"UPDATE threads SET due = ? WHERE name = ? AND fence = ? AND fence != 0 RETURNING last_input",
				until.UnixMilli(), string(lease.Thread), lease.Fence)
			if err != nil {
				return err
			}
			statuses[i] = bot.LeaseStatus{Lost: !held, LastInput: lastInput}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("renew leases: %w", err)
	}
	return statuses, nil
}
