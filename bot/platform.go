package bot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
)

// Platform is somewhere that people are. It translates; approvals, commands, splitting, pacing,
// retries and caching of people are the bot's. Each sending method makes one attempt, and fails with
// a *RateLimitError or a *RefusedError if it surely had no effect.
type Platform interface {
	Traits() Traits

	// Run passes what people do to the receiver until ctx ends, reconnecting as needed. It returns
	// an error only for what retrying cannot fix, such as a bad token. The other methods work before,
	// during and after Run, because the bot finishes its answers after it has stopped listening.
	Run(ctx context.Context, receiver Receiver) error

	// Connected reports whether events are arriving.
	Connected() bool

	// Post sends a new message that Find can recognise by its Key.
	Post(ctx context.Context, message Outgoing) (MessageID, error)
	// Edit makes an earlier message show this content and nothing else.
	Edit(ctx context.Context, id MessageID, message Outgoing) error
	// Delete removes an earlier message. It succeeds if the message is gone already.
	Delete(ctx context.Context, place agent.Place, id MessageID) error
	// Find looks for a message that a Post, begun at since or later, may have sent. It returns ""
	// if there is none. What the message shows is then unknown, so an Edit follows.
	Find(ctx context.Context, message Outgoing, since time.Time) (MessageID, error)

	// Whisper tells one person something that nobody else sees.
	Whisper(ctx context.Context, whisper Whisper) error

	// Account looks a person up afresh. One who does not exist is not an error, just not a Member.
	Account(ctx context.Context, id agent.PersonID, where agent.Place) (Account, error)
}

// Traits are a platform's fixed facts.
type Traits struct {
	// Name is the first part of every id from this platform.
	Name string

	// TextLimit is the most Markdown that one message holds, as counted by Measure.
	TextLimit int
	// Measure gives the size of Markdown once the adapter has escaped and laid it out.
	Measure func(markdown string) int
	// CardLimit is the most characters of field names and values that one card holds, in at most
	// CardFields fields with values of at most FieldLimit characters. The rest of a card comes on
	// top: a title of up to 150 characters, lines of up to 1,500 in all, and up to 10 buttons.
	CardLimit, CardFields, FieldLimit int
	// FormFields is the most fields in a dialog, and FormValueLimit the most characters in one.
	// A platform without dialogs has no FormFields.
	FormFields, FormValueLimit int

	// DraftInterval is the least time between two edits of a growing answer.
	DraftInterval time.Duration
	// DraftsPerMinute is the budget of all replicas together for partial text. 0 is no limit.
	DraftsPerMinute int
	// ShowsActivity means that tool calls are worth a draft even before there is any text.
	ShowsActivity bool
	// KeepsActivity means that tool calls are worth a finished message that has no Markdown at all.
	KeepsActivity bool

	// DefaultApprover approves when no rule says who does. Empty means the requester.
	DefaultApprover policy.Principal
}

// MessageID is a platform's own name for a message.
type MessageID string

// Account is what a platform knows of a person.
type Account struct {
	agent.Person
	// Member is the platform's default answer to whether they may talk to the bot.
	Member bool
	// Disabled marks an account that is deactivated, gone or a bot. No setting lets it in.
	Disabled bool
}

// RateLimitError means that the platform refused a call for now.
type RateLimitError struct {
	Wait time.Duration
	// ChannelOnly means that the same kind of call may still work in other channels.
	ChannelOnly bool
}

func (e *RateLimitError) Error() string { return fmt.Sprintf("rate limited for %s", e.Wait) }

// RefusedError means that the platform refused a call and would do so again.
type RefusedError struct {
	// Reason is the platform's own, such as "channel_not_found".
	Reason string
}

func (e *RefusedError) Error() string { return "the platform refused: " + e.Reason }

// Groups is a Platform with groups of its own, such as user groups or roles.
type Groups interface {
	// IsGroup tells this platform's groups from its accounts, by their form alone.
	IsGroup(principal policy.Principal) bool
	// InGroup looks up afresh whether a person is in a group. where is where the request was made,
	// which may be on another platform.
	InGroup(ctx context.Context, person agent.PersonID, group policy.Principal, where agent.Place) (bool, error)
	// GroupMembers lists a group afresh, or fails with ErrUnlisted. A group that does not exist is an error.
	GroupMembers(ctx context.Context, group policy.Principal, where agent.Place) ([]agent.PersonID, error)
}

// ErrUnlisted means that a group exists but the platform will not list its members.
var ErrUnlisted = errors.New("the group's members cannot be listed")

// AddressBook is a Platform on which the bot can write to other places.
type AddressBook interface {
	// Destination finds a channel or a person by id, mention or exact name, without sending
	// anything. An unknown or ambiguous name is an error that says so. If sender is set, it also
	// fails unless that person could write there themselves.
	Destination(ctx context.Context, name string, sender agent.PersonID, from agent.Place) (Destination, error)
}

// Destination is a place that Post can write to.
type Destination struct {
	// ID is the platform's own id of the channel or person. Destination accepts it as a name.
	ID string
	// Label is for people: "#finance" or "@Ana Lima".
	Label string
	Place agent.Place
}

// StatusShower is a Platform that can show what a thread is doing, apart from its messages.
type StatusShower interface {
	// ShowStatus is called at each change, in order, and must not block. Showing it is cosmetic.
	// title, if set, is the thread's first message, shortened.
	ShowStatus(place agent.Place, status Status, title string)
}

// Status is what a thread is doing.
type Status string

// StatusWaiting and StatusIdle are shown only once every message has been delivered.
const (
	StatusWorking Status = "working"
	StatusWaiting Status = "waiting"
	StatusIdle    Status = "idle"
)

// Historian is a Platform that can read what was said before the bot was called in.
type Historian interface {
	// History gives up to limit messages of a thread from before one of them, oldest first: the one
	// that began the thread, then the latest. Text includes what is held in blocks and embeds.
	History(ctx context.Context, place agent.Place, before MessageID, limit int) ([]PastMessage, error)
}

// PastMessage is one message of a thread's History.
type PastMessage struct {
	// From is empty for an app or a webhook, which has only a Name.
	From agent.PersonID
	Name string
	At   time.Time
	Text string
}

// FileHost is a Platform that carries files.
type FileHost interface {
	// Download reads an attachment, and fails rather than read more than limit bytes.
	Download(ctx context.Context, attachment Attachment, limit int) ([]byte, error)
	// Upload shows a file in a place.
	Upload(ctx context.Context, place agent.Place, file agent.File) error
}
