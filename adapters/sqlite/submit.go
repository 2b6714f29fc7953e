package sqlite

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/bot"
)

// Submit implements bot.Mailbox.
func (s *Store) Submit(ctx context.Context, submission bot.Submission) (bot.Receipt, error) {
	if submission.Key == "" {
		return bot.Receipt{}, fmt.Errorf("submit to %s: the submission has no key", submission.Thread)
	}
	var result submitted
	err := s.writer.do(ctx, func(ctx context.Context, tx *statements) (err error) {
		result, err = submit(ctx, tx, submission)
		return err
	})
	if err != nil {
		return bot.Receipt{}, fmt.Errorf("submit to %s: %w", submission.Thread, err)
	}
	if result.signal.Kind != "" {
		s.watchers.send(result.signal)
	}
	return result.Receipt, nil
}

const insertInput = "INSERT INTO inbox (thread, seq, data) VALUES (?, ?, ?)"

type submitted struct {
	bot.Receipt
	signal bot.Signal
}

func submit(ctx context.Context, tx *statements, submission bot.Submission) (submitted, error) {
	thread, known, err := findThread(ctx, tx, submission.Thread)
	if err != nil || !known && submission.OnlyIfKnown {
		return submitted{}, err
	}
	now := submission.Now.UnixMilli()
	fresh, err := tx.change(ctx, `INSERT INTO seen (thread, key, expires) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET expires = excluded.expires WHERE expires <= ?`,
		string(submission.Thread), submission.Key, now+bot.DedupeWindow.Milliseconds(), now)
	if err != nil || fresh == 0 {
		return submitted{}, err
	}

	result := submitted{Receipt: bot.Receipt{Accepted: true}}
	thread.lastInput++
	held := thread.leased() && thread.due.Int64 > now
	claims := !submission.ClaimUntil.IsZero() && !held && thread.format <= bot.Format
	switch {
	case claims:
		thread.lease(submission.ClaimUntil)
	case thread.leased():
		result.signal = bot.Signal{Kind: bot.SignalInput, Thread: submission.Thread}
	default:
		if !thread.due.Valid || thread.due.Int64 > now {
			thread.due = dueAt(submission.Now)
		}
		result.signal = bot.Signal{Kind: bot.SignalDue}
	}

	if known {
		err = thread.saveSchedule(ctx, tx)
	} else {
		thread.name = submission.Thread
		thread.id, _, err = first(ctx, tx, scalar[int64],
			"INSERT INTO threads (name, platform, format, fence, due, last_input) VALUES (?, ?, ?, ?, ?, 1) RETURNING id",
			string(thread.name), thread.name.Platform(), bot.Format, thread.fence, thread.due)
	}
	if err != nil {
		return result, err
	}
	err = tx.exec(ctx, insertInput, thread.id, thread.lastInput, submission.Data)
	if err != nil || !claims {
		return result, err
	}
	claimed, err := thread.load(ctx, tx)
	result.Claimed = &claimed
	return result, err
}
