package bot

import (
	"context"
	"errors"
	"iter"
	"time"
)

// Archive is access to a store outside any lease, for operators and for upkeep.
type Archive interface {
	// Threads yields the threads that have a state, most recently committed first, starting just
	// after the given one, or at the newest if that is zero. The first page costs the same however
	// many threads there are.
	Threads(ctx context.Context, after ThreadStamp) iter.Seq2[StoredThread, error]

	// Transcript yields a thread's whole transcript from entry 0, reading in pages.
	Transcript(ctx context.Context, thread ThreadID) iter.Seq2[[]byte, error]

	// Erase deletes a thread's state, transcript and inbox so that the store's files do not keep
	// them either, as far as the store allows. It fails with ErrThreadBusy if the thread has a
	// lease, a due time or an input. It never touches the audit log. A missing thread is no error.
	Erase(ctx context.Context, thread ThreadID) error

	// Values yields what Put has kept under the keys that start with prefix, in no order.
	Values(ctx context.Context, prefix string) iter.Seq2[KeyValue, error]
}

// ErrThreadBusy means that a thread has work under way or waiting.
var ErrThreadBusy = errors.New("the thread has work under way or waiting")

// ThreadStamp is a thread's place in the order of Threads.
type ThreadStamp struct {
	Thread    ThreadID
	Committed time.Time
}

// StoredThread is a thread as of its last commit.
type StoredThread struct {
	ThreadStamp
	State []byte
}

// KeyValue is one entry that Put has kept.
type KeyValue struct {
	Key   string
	Value []byte
}
