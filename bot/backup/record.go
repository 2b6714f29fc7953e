package backup

import (
	"context"
	"errors"
	"iter"

	"github.com/countersign/countersign/bot"
)

// Store is what a store needs beyond bot.Store to be backed up and restored.
type Store interface {
	// Export passes everything in the store to emit, and stops at emit's first error. The bot may be
	// running: each thread is read in one step, and the audit log is read no earlier than the threads.
	Export(ctx context.Context, emit func(Record) error) error

	// Import fills an empty store, or fails with ErrNotEmpty and writes nothing. It reads records once
	// and stops at their first error. After a failure the store is empty or refuses to be opened.
	Import(ctx context.Context, records iter.Seq2[Record, error]) error
}

// ErrNotEmpty means that a restore would have mixed two stores' data.
var ErrNotEmpty = errors.New("the store is not empty: restore into a new one")

// Record is one thing that a store holds. Exactly one field is set. Times are Unix milliseconds.
type Record struct {
	Thread    *Thread    `json:"thread,omitempty"`
	Seen      *Seen      `json:"seen,omitempty"`
	Use       *Use       `json:"use,omitempty"`
	Value     *Value     `json:"value,omitempty"`
	Counter   *Counter   `json:"counter,omitempty"`
	Settled   *Settled   `json:"settled,omitempty"`
	AuditRow  *AuditRow  `json:"audit_row,omitempty"`
	AuditHead *AuditHead `json:"audit_head,omitempty"`
}

// Thread is a whole thread.
type Thread struct {
	ID        bot.ThreadID `json:"id"`
	Format    int          `json:"format"`
	Version   int64        `json:"version"`
	Committed int64        `json:"committed"`
	State     []byte       `json:"state,omitempty"`

	// Leased says that a replica held the thread. Import ignores it, and restores no lease.
	Leased   bool `json:"leased,omitempty"`
	Failures int  `json:"failures,omitempty"`
	// Due is a timer or the lease's end, and is nil for an idle thread.
	Due  *int64   `json:"due,omitempty"`
	Tags []string `json:"tags,omitempty"`

	// Inbox holds the inputs that follow number Consumed.
	Consumed int64    `json:"consumed"`
	Inbox    [][]byte `json:"inbox,omitempty"`

	TranscriptStart int      `json:"transcript_start,omitempty"`
	Transcript      [][]byte `json:"transcript,omitempty"`
}

// LastInput is the Seq of the newest input.
func (t *Thread) LastInput() int64 { return t.Consumed + int64(len(t.Inbox)) }

// Seen is the key of an accepted submission.
type Seen struct {
	Thread  bot.ThreadID `json:"thread"`
	Key     string       `json:"key"`
	Expires int64        `json:"expires"`
}

// Use is one use counted by Take. A key's uses come oldest first.
type Use struct {
	Key     string `json:"key"`
	Expires int64  `json:"expires"`
}

// Value is what Put has kept.
type Value struct {
	Key   string `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// Counter is one of the ledger's sums. Reservations are left out, as nobody would settle them.
type Counter struct {
	Period string `json:"period"`
	Name   string `json:"name"`
	Total  int64  `json:"total"`
}

// Settled is an id under which Settle adds nothing more.
type Settled struct {
	ID      string `json:"id"`
	Expires int64  `json:"expires"`
}

// AuditHead is the end of a chain. Heads and rows are copied as they are, so that a log that was
// tampered with still shows it.
type AuditHead struct {
	Chain int    `json:"chain"`
	Seq   int64  `json:"seq"`
	At    int64  `json:"at"`
	Link  string `json:"link"`
}

// AuditRow is a row, and the head that its chain had just after it. A chain's rows come in order.
type AuditRow struct {
	AuditHead
	Data []byte `json:"data,omitempty"`
}
