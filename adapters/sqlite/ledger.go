package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/countersign/countersign/bot"
)

// settledFor is how long a second Settle adds nothing.
const settledFor = time.Hour

// Reserve implements bot.Ledger.
func (s *Store) Reserve(ctx context.Context, reservation bot.Reservation) (grant bot.Grant, err error) {
	err = s.writer.do(ctx, func(ctx context.Context, tx *statements) (err error) {
		grant, err = reserve(ctx, tx, reservation)
		return err
	})
	if err != nil {
		return bot.Grant{Spent: -1}, fmt.Errorf("reserve %s: %w", reservation.ID, err)
	}
	return grant, nil
}

func reserve(ctx context.Context, tx *statements, reservation bot.Reservation) (bot.Grant, error) {
	grant, now := bot.Grant{OK: true, Spent: -1}, reservation.Now.UnixMilli()
	_, repeated, err := first(ctx, tx, scalar[int64], `SELECT 1 FROM holds WHERE reservation = ?1 AND expires > ?2
		UNION ALL SELECT 1 FROM settled WHERE reservation = ?1 LIMIT 1`, reservation.ID, now)
	if err != nil || repeated {
		return grant, err
	}
	type standing struct{ total, held int64 }
	for i, hold := range reservation.Holds {
		counter, _, err := first(ctx, tx, func(c *standing) []any { return []any{&c.total, &c.held} }, `SELECT
			coalesce((SELECT total FROM counters WHERE period = ?1 AND name = ?2), 0),
			coalesce((SELECT sum(amount) FROM holds WHERE period = ?1 AND name = ?2 AND expires > ?3), 0)`,
			hold.Period, hold.Name, now)
		if err != nil || counter.total >= hold.Limit {
			return bot.Grant{Spent: i}, err
		}
		grant.OK = grant.OK && counter.total+counter.held < hold.Limit
	}
	if !grant.OK {
		return grant, nil
	}
	for _, hold := range reservation.Holds {
		err := tx.exec(ctx, "INSERT INTO holds (reservation, period, name, amount, expires) VALUES (?, ?, ?, ?, ?)",
			reservation.ID, hold.Period, hold.Name, hold.Amount.Amount, reservation.Until.UnixMilli())
		if err != nil {
			return grant, err
		}
	}
	return grant, nil
}

// Settle implements bot.Ledger.
func (s *Store) Settle(ctx context.Context, id string, amounts []bot.Amount, now time.Time) error {
	err := s.writer.do(ctx, func(ctx context.Context, tx *statements) error {
		fresh, err := tx.change(ctx, "INSERT OR IGNORE INTO settled (reservation, expires) VALUES (?, ?)", id, now.Add(settledFor).UnixMilli())
		if err != nil || fresh == 0 {
			return err
		}
		for _, amount := range amounts {
			err := tx.exec(ctx, `INSERT INTO counters (period, name, total) VALUES (?, ?, ?)
				ON CONFLICT DO UPDATE SET total = total + excluded.total`, amount.Period, amount.Name, amount.Amount)
			if err != nil {
				return err
			}
		}
		return tx.exec(ctx, "DELETE FROM holds WHERE reservation = ?", id)
	})
	if err != nil {
		return fmt.Errorf("settle %s: %w", id, err)
	}
	return nil
}

// Totals implements bot.Ledger.
func (s *Store) Totals(ctx context.Context, period string) (map[string]int64, error) {
	counters, err := all(ctx, s.reads, func(c *bot.Amount) []any { return []any{&c.Name, &c.Amount} },
		"SELECT name, total FROM counters WHERE period = ?", period)
	if err != nil {
		return nil, fmt.Errorf("read the totals of %s: %w", period, err)
	}
	totals := make(map[string]int64, len(counters))
	for _, counter := range counters {
		totals[counter.Name] = counter.Amount
	}
	return totals, nil
}
