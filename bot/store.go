package bot

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

// Format is the version of what this program stores in a thread.
const Format = 1

// DedupeWindow is how long a store remembers a Submission's Key. Slack retries for up to a day.
const DedupeWindow = 25 * time.Hour

// ThreadID names one conversation, as "platform:channel:thread".
type ThreadID string

// ThreadAt names the conversation held in a place.
func ThreadAt(place agent.Place) ThreadID { return ThreadID(place.ChannelID() + ":" + place.Thread) }

// Platform is the part before the first colon.
func (id ThreadID) Platform() string {
	platform, _, _ := strings.Cut(string(id), ":")
	return platform
}

// Store is where all state lives. It treats inputs, state and transcripts as opaque bytes, and takes
// the time from its callers, to the millisecond.
type Store interface {
	Mailbox
	Shared
	AuditLog
	Ledger
	Archive
}

// ErrLeaseLost means that the thread has been claimed again since this lease was given.
var ErrLeaseLost = errors.New("the lease on the thread was lost")

// Mailbox holds threads. A thread is an inbox, a state, a transcript, a lease and a due time. Each
// method is one atomic step for each thread it touches.
type Mailbox interface {
	// Submit appends an input to a thread's inbox, and returns once that is durable. Unless it claims
	// the thread, it signals SignalInput if the thread is leased, or else makes it due and signals SignalDue.
	Submit(ctx context.Context, submission Submission) (Receipt, error)

	// Claim leases threads that are due or whose lease has run out, longest due first within a
	// partition. It passes over threads stored in a newer Format. next is when another may be due, or zero.
	Claim(ctx context.Context, request ClaimRequest) (claimed []Thread, next time.Time, err error)

	// Renew extends leases, and says for each in turn how it stands. A lease that has run out is
	// still good until someone else claims the thread.
	Renew(ctx context.Context, leases []Lease, until time.Time) ([]LeaseStatus, error)

	// Inbox reads the unconsumed inputs with a Seq above after, or fails with ErrLeaseLost.
	Inbox(ctx context.Context, lease Lease, after int64) ([]Input, error)

	// Commit applies a change whole, or fails with ErrLeaseLost. Sending the latest change again,
	// even one that released the thread, writes nothing twice and succeeds.
	Commit(ctx context.Context, lease Lease, change Change) (Committed, error)

	// Peek reads a thread's state without a lease. It is nil if there is none.
	Peek(ctx context.Context, thread ThreadID) ([]byte, error)

	// Tagged yields the state of each thread that carries a tag, once and in no order, reading in pages.
	Tagged(ctx context.Context, tag string) iter.Seq2[[]byte, error]

	// Sweep deletes threads last committed before idleSince that have no lease, due time or input,
	// and drops whatever else has run out by now. It never touches the audit log.
	Sweep(ctx context.Context, now, idleSince time.Time) (deleted int, err error)

	// Watch passes every replica's signals to handle, which must not block, until ctx ends. It
	// reconnects by itself. Signals can be lost, so it sends a SignalDue each time it starts listening.
	Watch(ctx context.Context, handle func(Signal)) error

	// Broadcast sends a signal to every Watch.
	Broadcast(ctx context.Context, signal Signal) error
}

// Shared is the small state that replicas have in common outside threads.
type Shared interface {
	// Take counts one use of a key, unless limit uses have been counted in the window that ends now.
	// Then it counts nothing and says when one more would fit. One key is always used with one
	// window, but its limit, at least 1, may differ from call to call.
	Take(ctx context.Context, key string, limit int, window time.Duration, now time.Time) (ok bool, retryAt time.Time, err error)

	// Put keeps a value until it is replaced. A nil value deletes the key.
	Put(ctx context.Context, key string, value []byte) error

	// Get reads what Put kept. It is nil if there is none.
	Get(ctx context.Context, key string) ([]byte, error)
}

// Submission is one input for a thread.
type Submission struct {
	Thread ThreadID
	// Key makes a second Submission to the same thread within DedupeWindow a duplicate. It is required.
	Key  string
	Data []byte
	Now  time.Time
	// OnlyIfKnown drops the input, and does not remember its Key, if the thread does not exist.
	OnlyIfKnown bool
	// ClaimUntil, if set, leases the thread in the same step, unless it has a live lease or a newer Format.
	ClaimUntil time.Time
}

// Receipt says what became of a Submission.
type Receipt struct {
	// Accepted is false for a duplicate, and for an input that OnlyIfKnown dropped.
	Accepted bool
	// Claimed is set if the caller now holds the thread.
	Claimed *Thread
}

// ClaimRequest says which threads a replica would take.
type ClaimRequest struct {
	Platforms []string
	// Max is the most threads to claim in all.
	Max        int
	Now, Until time.Time
}

// Lease is the right to write one thread.
type Lease struct {
	Thread ThreadID
	// Fence differs for each claim of the thread, even after the thread was swept.
	Fence int64
}

// LeaseStatus is Renew's answer for one lease.
type LeaseStatus struct {
	Lost bool
	// LastInput is the Seq of the newest input, which makes up for a lost signal.
	LastInput int64
}

// Thread is a claimed thread.
type Thread struct {
	Lease Lease
	// Version is the latest Change.Version, or 0.
	Version int64
	// Failures counts the leases in a row, before this one, that ran out instead of being released.
	Failures int
	// State is nil before the first commit.
	State []byte
	// Transcript holds the entries from the latest Change.TranscriptStart on.
	Transcript [][]byte
	// Inbox holds every unconsumed input, in order.
	Inbox []Input
}

// Input is one entry of an inbox. Seq counts from 1 in each thread, with no gaps.
type Input struct {
	Seq  int64
	Data []byte
}

// Change is everything that one Commit writes.
type Change struct {
	// Version is one more than the thread's.
	Version int64
	Now     time.Time
	State   []byte
	// Consumed removes inputs up to this Seq.
	Consumed int64

	// EraseTranscript empties the transcript before Append, so that its entries count from 0 again.
	EraseTranscript bool
	Append          [][]byte
	// TranscriptStart is the index of the first entry that Claim loads. Earlier ones are kept.
	TranscriptStart int

	Audit []AuditRow
	// Tag and Untag change which calls of Tagged find the thread. A thread with tags always has a due time.
	Tag, Untag []string

	// Durable makes Commit wait for the store's replicas and disk, as Submit does.
	Durable bool

	Release Release
	// Due, if set, is when a released thread should be claimed again. If that is not after Now, or
	// inputs are left, the thread is due at once and SignalDue is sent.
	Due time.Time
}

// Release says whether a Commit gives up the lease.
type Release int

// The ways to end a Commit.
const (
	Keep Release = iota
	// ReleaseIfIdle keeps the lease if unconsumed inputs are left.
	ReleaseIfIdle
	ReleaseNow
)

// Committed is the answer to a Commit.
type Committed struct {
	Released bool
	// Inbox holds every input still unconsumed, unless the thread was released.
	Inbox []Input
}

// Signal is a hint from one replica to all of them.
type Signal struct {
	Kind SignalKind `json:"kind"`
	// Thread is set with SignalInput.
	Thread ThreadID `json:"thread,omitempty"`
	// Route and Until are set with SignalCoolDown.
	Route string    `json:"route,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// SignalKind says what a Signal is about.
type SignalKind string

// The kinds of Signal.
const (
	// SignalInput tells a thread's holder to read its inbox.
	SignalInput SignalKind = "input"
	// SignalDue says that there may be something to claim.
	SignalDue SignalKind = "due"
	// SignalCoolDown says that a platform wants no calls on a route for a while.
	SignalCoolDown SignalKind = "cool_down"
)
