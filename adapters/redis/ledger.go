package redis

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/countersign/countersign/bot"
)

const (
	// ledgerPartition holds the whole ledger, since one atomic step may touch any of its counters.
	ledgerPartition partition = 15
	// settledFor is how long a second Settle adds nothing.
	settledFor = time.Hour
)

// Reserve implements bot.Ledger.
func (s *Store) Reserve(ctx context.Context, reservation bot.Reservation) (bot.Grant, error) {
	reserve := reserveScript.on(ledgerPartition, reservation.ID, reservation.Now.UnixMilli(), reservation.Until.UnixMilli())
	for _, hold := range reservation.Holds {
		reserve.args = append(reserve.args, hold.Period, hold.Name, hold.Limit, hold.Amount.Amount, -hold.Amount.Amount)
	}
	answer, err := s.do(ctx, reserve)
	if err != nil {
		return bot.Grant{Spent: -1}, fmt.Errorf("reserve %s: %w", reservation.ID, err)
	}
	return bot.Grant{OK: answer.at(0).number() == 1, Spent: int(answer.at(1).number())}, nil
}

// Settle implements bot.Ledger.
func (s *Store) Settle(ctx context.Context, id string, amounts []bot.Amount, now time.Time) error {
	settle := settleScript.on(ledgerPartition, id, now.Add(settledFor).UnixMilli(), (settledFor + clockSlack).Milliseconds())
	for _, amount := range amounts {
		settle.args = append(settle.args, amount.Period, amount.Name, amount.Amount)
	}
	if _, err := s.do(ctx, settle); err != nil {
		return fmt.Errorf("settle %s: %w", id, err)
	}
	return nil
}

// Totals implements bot.Ledger.
func (s *Store) Totals(ctx context.Context, period string) (map[string]int64, error) {
	totals := map[string]int64{}
	for counter, err := range s.scanHash(ctx, ledgerPartition, ledgerPartition.counters(period), "") {
		if err == nil {
			totals[counter.Key], err = strconv.ParseInt(string(counter.Value), 10, 64)
		}
		if err != nil {
			return nil, fmt.Errorf("read the totals of %s: %w", period, err)
		}
	}
	return totals, nil
}
