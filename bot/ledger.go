package bot

import (
	"context"
	"time"
)

// Ledger holds counters that all replicas add to. They are kept for ever, grouped by period.
type Ledger interface {
	// Reserve sets the amounts aside, all or none, in one atomic step. A hold fits while its counter
	// plus the other live reservations on it is below its Limit; its own Amount is not counted, so the
	// last one to fit may pass the Limit. Sending it again under the same ID changes nothing.
	Reserve(ctx context.Context, reservation Reservation) (Grant, error)

	// Settle adds the amounts to their counters and drops the reservation with this id, if there is
	// one, in one atomic step. Sending it again under the same id within an hour adds nothing.
	Settle(ctx context.Context, id string, amounts []Amount, now time.Time) error

	// Totals reads every counter of a period, by name.
	Totals(ctx context.Context, period string) (map[string]int64, error)
}

// Counter names one sum, such as a person's tokens on one day.
type Counter struct{ Period, Name string }

// Amount is a quantity of a Counter.
type Amount struct {
	Counter
	Amount int64
}

// Hold is an Amount to set aside under a limit.
type Hold struct {
	Amount
	Limit int64
}

// Reservation is room for one model request. It lapses at Until if nobody settles it.
type Reservation struct {
	ID         string
	Holds      []Hold
	Now, Until time.Time
}

// Grant is the answer to a Reservation.
type Grant struct {
	OK bool
	// Spent is the index of the first hold whose counter alone has reached its Limit, or -1. A refusal
	// with -1 is only due to other reservations, and may pass once they are settled.
	Spent int
}
