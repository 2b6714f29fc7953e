// Package backup writes a store's whole content as JSON Lines, and restores it into an empty store
// of any kind. It holds one thread in memory at a time.
package backup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/countersign/countersign/bot"
)

// Summary counts what was written or restored.
type Summary struct {
	Threads, Values, AuditRows int
	// Rewritten counts the threads whose state Options.Rewrite changed.
	Rewritten int
}

// count also refuses a newer thread, which may have parts that this program would drop.
func (s *Summary) count(record Record) error {
	switch {
	case record.Thread != nil:
		if format := record.Thread.Format; format > bot.Format {
			return fmt.Errorf("thread %s has format %d and this program knows only %d: upgrade countersign", record.Thread.ID, format, bot.Format)
		}
		s.Threads++
	case record.Value != nil:
		s.Values++
	case record.AuditRow != nil:
		s.AuditRows++
	}
	return nil
}

// Write backs a store up. What it has written when it fails is a file that Restore refuses.
func Write(ctx context.Context, w io.Writer, store Store) (summary Summary, err error) {
	file, err := startFile(w)
	if err == nil {
		err = store.Export(ctx, func(record Record) error {
			if err := summary.count(record); err != nil {
				return err
			}
			return file.add(record)
		})
	}
	if err == nil {
		err = file.finish()
	}
	if err != nil {
		return Summary{}, fmt.Errorf("back up the store: %w", err)
	}
	return summary, nil
}

// Options says how to restore.
type Options struct {
	// Rewrite, if set, replaces the state of each thread that has one, or has inputs, and may be called twice for
	// it. A thread whose state it changes is due at once, so that the bot acts on the change.
	Rewrite func(state []byte, hasInputs bool) ([]byte, error)
}

// Restore fills an empty store from a backup. It reads the whole file once before it writes anything.
func Restore(ctx context.Context, r io.ReadSeeker, store Store, options Options) (summary Summary, err error) {
	now := time.Now().UnixMilli()
	read := func(handle func(Record) error) error {
		summary = Summary{}
		return readFile(r, func(record Record) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := summary.count(record); err != nil {
				return err
			}
			if record.Thread != nil {
				rewritten, err := options.revive(record.Thread, now)
				if err != nil {
					return err
				}
				if rewritten {
					summary.Rewritten++
				}
			}
			return handle(record)
		})
	}
	if err = read(func(Record) error { return nil }); err == nil {
		err = store.Import(ctx, asSequence(read))
	}
	if err != nil {
		return Summary{}, fmt.Errorf("restore the backup: %w", err)
	}
	return summary, nil
}

// revive readies a thread for a store where nobody holds it.
func (o Options) revive(thread *Thread, now int64) (rewritten bool, err error) {
	if o.Rewrite != nil && len(thread.State)+len(thread.Inbox) > 0 {
		state, err := o.Rewrite(bytes.Clone(thread.State), len(thread.Inbox) > 0)
		if err != nil {
			return false, fmt.Errorf("thread %s: %w", thread.ID, err)
		}
		thread.State, rewritten = state, !bytes.Equal(state, thread.State)
	}
	if rewritten {
		thread.Version = max(thread.Version, 1) // a store reads version 0 as having no state
	}
	if thread.Leased {
		thread.Failures++
	}
	if (thread.Leased || rewritten) && (thread.Due == nil || *thread.Due > now) {
		thread.Due = &now
	}
	return rewritten, nil
}
