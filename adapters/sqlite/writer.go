package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// maxGroup bounds how long one transaction keeps its first caller, and other processes, waiting.
const maxGroup = 128

var errClosed = errors.New("the SQLite store is closed")

// A write is one atomic step. If another write in its group fails it runs again, so it must set
// its results afresh each time.
type write func(ctx context.Context, tx *statements) error

type queuedWrite struct {
	apply write
	done  chan error
}

// writer owns the one connection that writes. Writes that arrive while it syncs share the next
// transaction, and so the next sync.
type writer struct {
	tx       *statements
	queue    chan queuedWrite
	stopping chan struct{}
	stop     func() error
}

func startWriter(conn *sql.Conn) *writer {
	w := &writer{tx: &statements{on: conn}, queue: make(chan queuedWrite), stopping: make(chan struct{})}
	var running sync.WaitGroup
	running.Go(w.run)
	w.stop = sync.OnceValue(func() error {
		close(w.stopping)
		running.Wait()
		return errors.Join(w.tx.close(), conn.Close())
	})
	return w
}

// do returns once the write is on disk. ctx ends only the wait for a turn, so that a caller who is
// told that it ended knows that nothing was written.
func (w *writer) do(ctx context.Context, apply write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error, 1)
	select {
	case w.queue <- queuedWrite{apply, done}:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	case <-w.stopping:
		return errClosed
	}
}

func (w *writer) run() {
	for {
		select {
		case head := <-w.queue:
			w.commit(context.Background(), w.gather(head))
		case <-w.stopping:
			return
		}
	}
}

func (w *writer) gather(head queuedWrite) []queuedWrite {
	group := []queuedWrite{head}
	for len(group) < maxGroup {
		select {
		case next := <-w.queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// commit answers every write of a group. If the group fails, each is tried alone: that is rare, and
// spares every other group a savepoint for each write.
func (w *writer) commit(ctx context.Context, group []queuedWrite) {
	err := w.tx.exec(ctx, "BEGIN IMMEDIATE")
	if err == nil {
		if err = w.applyAll(ctx, group); err != nil {
			_ = w.tx.exec(ctx, "ROLLBACK") // fails if SQLite has rolled back by itself
			if len(group) > 1 {
				for i := range group {
					w.commit(ctx, group[i:i+1])
				}
				return
			}
		}
	}
	for _, queued := range group {
		queued.done <- err
	}
}

func (w *writer) applyAll(ctx context.Context, group []queuedWrite) error {
	for _, queued := range group {
		if err := queued.apply(ctx, w.tx); err != nil {
			return err
		}
	}
	return w.tx.exec(ctx, "COMMIT")
}
