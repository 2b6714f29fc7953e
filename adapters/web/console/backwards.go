package console

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/countersign/countersign/bot"
)

const (
	// maxRowsRead is how many audit rows one page looks at.
	maxRowsRead = 2000
	// maxStretchRows is the most rows that are held at once.
	maxStretchRows = 4096
)

// position is a place in the audit log, seen from its end: before the rows of a millisecond and all
// earlier ones, less the newest Skip of that millisecond.
type position struct {
	At   int64
	Skip int
}

// backwards presents an audit log as one chain that runs from a position towards the past, and ends after
// maxRowsRead. Stores only read forwards from a time, so it reads stretches of time and turns each round.
type backwards struct {
	log bot.AuditLog
	// next is just past the last row given out.
	next position
	// cutShort means that it ended at maxRowsRead, with rows left.
	cutShort bool
}

// fromTheEnd allows for a replica whose clock is ahead.
func fromTheEnd(log bot.AuditLog) *backwards {
	return &backwards{log: log, next: position{At: time.Now().Add(24 * time.Hour).UnixMilli()}}
}

func (*backwards) AuditHeads(context.Context) ([]bot.AuditHead, error) {
	return make([]bot.AuditHead, 1), nil
}

func (b *backwards) AuditRows(ctx context.Context, _ int, since time.Time) iter.Seq2[bot.StoredAuditRow, error] {
	return func(yield func(bot.StoredAuditRow, error) bool) {
		start, given := b.next, 0
		for row, err := range newestFirst(ctx, b.log, max(since.UnixMilli(), 0), start.At+1) {
			at := row.At.UnixMilli()
			if err == nil && at == start.At && start.Skip > 0 {
				start.Skip--
				continue
			}
			if b.cutShort = err == nil && given == maxRowsRead; b.cutShort {
				return
			}
			if at != b.next.At {
				b.next = position{At: at}
			}
			b.next.Skip++
			if given++; !yield(row, err) {
				return
			}
		}
	}
}

// newestFirst yields the rows filed from since up to, but not at, end. A stretch widens while it finds
// little and is halved when it finds too much, so crossing a quiet year takes a few dozen seeks.
func newestFirst(ctx context.Context, log bot.AuditLog, since, end int64) iter.Seq2[bot.StoredAuditRow, error] {
	return func(yield func(bot.StoredAuditRow, error) bool) {
		heads, err := log.AuditHeads(ctx)
		// crowded, unless negative, is a start that is known to take in too many rows.
		crowded, now := int64(-1), time.Now().UnixMilli()
		for width := time.Minute.Milliseconds(); err == nil && end > since; {
			from := max(min(end, now)-width, since)
			if crowded >= 0 {
				from = max(from, crowded+(end-crowded)/2)
			}
			var s stretch
			if s, err = readStretch(ctx, log, heads, from, end); s.tooFull {
				crowded = from
				continue
			}
			for _, row := range slices.Backward(s.rows) {
				if !yield(row, nil) {
					return
				}
			}
			if s.isFirst {
				return
			}
			if len(s.rows) > 0 {
				crowded = -1
			}
			growth := min(max(maxStretchRows*3/4/(len(s.rows)+1), 1), 16)
			width, end = max(min(end, now)-from, 1)*int64(growth), from
		}
		if err != nil {
			yield(bot.StoredAuditRow{}, err)
		}
	}
}

type stretch struct {
	// rows are oldest first, in the same order on every read.
	rows []bot.StoredAuditRow
	// isFirst means that no chain has an earlier row.
	isFirst, tooFull bool
}

func readStretch(ctx context.Context, log bot.AuditLog, heads []bot.AuditHead, from, end int64) (stretch, error) {
	s := stretch{isFirst: true}
	for chain, head := range heads {
		earlier := head.Seq
		for row, err := range log.AuditRows(ctx, chain, time.UnixMilli(from)) {
			if err != nil {
				return stretch{}, err
			}
			if earlier = min(earlier, row.Seq-1); row.At.UnixMilli() >= end {
				break
			}
			// One millisecond cannot be halved.
			if s.rows = append(s.rows, row); len(s.rows) > maxStretchRows && end-from > 1 {
				return stretch{tooFull: true}, nil
			}
		}
		s.isFirst = s.isFirst && earlier == 0
	}
	slices.SortStableFunc(s.rows, func(a, b bot.StoredAuditRow) int { return a.At.Compare(b.At) })
	return s, nil
}
