package bot

import (
	"time"

	"github.com/countersign/countersign/agent"
)

// Outgoing is the whole content of one message, within the platform's Traits.
type Outgoing struct {
	Place agent.Place
	// Key is unique to this message: up to 25 letters, digits and dashes.
	Key string
	// For is the person being answered, if there is one.
	For agent.PersonID

	// Markdown is untrusted. The adapter renders it so that it pings nobody and unfurls nothing.
	Markdown string
	// AddedFence is the end of Markdown that only closes an open code block. A platform that appends
	// to a Draft leaves it off.
	AddedFence string
	// Draft means that an Edit will follow. Markdown then mostly grows at its end, but may start again.
	Draft bool
	// Activity lists the tool calls made during this answer. A platform may ignore it.
	Activity []Activity

	// Card, if set, is shown in place of Markdown.
	Card *Card
}

// Activity is one tool call, for platforms that show progress. All of its text is untrusted.
type Activity struct {
	ID   agent.CallID `json:"id"`
	Tool agent.ToolID `json:"tool"`
	// Arguments and Detail are shortened to one line. Detail is progress, or the start of the result.
	Arguments string         `json:"arguments,omitempty"`
	Detail    string         `json:"detail,omitempty"`
	Status    ActivityStatus `json:"status"`
	// After is how many bytes of the answer came before the call.
	After int `json:"after,omitempty"`
}

// ActivityStatus says how far a tool call has come.
type ActivityStatus string

// The stages of an Activity.
const (
	ActivityRunning ActivityStatus = "running"
	ActivityDone    ActivityStatus = "done"
	ActivityFailed  ActivityStatus = "failed"
)

// Card is a message from the harness, never from the model, and must look unlike any Markdown. Its
// parts are shown in this order, all text literally, and any of them may be empty.
type Card struct {
	Title   string   `json:"title,omitempty"`
	Intro   []Line   `json:"intro,omitempty"`
	Fields  []Field  `json:"fields,omitempty"`
	Notes   []Line   `json:"notes,omitempty"`
	Buttons []Button `json:"buttons,omitempty"`
}

// Field is one argument under its name. Neither is empty. Value is shown exactly, in a fixed-width
// font: it may hold newlines, backticks and markup, but invisible characters are escaped already.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Line is one line of a card.
type Line []Span

// Span is literal Text, or else something that the platform draws natively, with Text as the
// stand-in if it belongs to another platform. A Person is notified; nothing else ever is.
type Span struct {
	Text   string         `json:"text"`
	Person agent.PersonID `json:"person,omitempty"`
	Place  *agent.Place   `json:"place,omitempty"`
	Time   time.Time      `json:"time,omitzero"`
}

// Button is something to click. Labels are unique within a card.
type Button struct {
	Label string      `json:"label"`
	Style ButtonStyle `json:"style,omitempty"`
	Token Token       `json:"token"`
}

// Token is up to 100 characters that come back with a click or a dialog. Only the bot reads them.
type Token string

// ButtonStyle is a button's colour. The zero value is neutral.
type ButtonStyle string

// The coloured styles.
const (
	ButtonPrimary ButtonStyle = "primary"
	ButtonDanger  ButtonStyle = "danger"
)

// Whisper is literal text for one person.
type Whisper struct {
	Place agent.Place
	To    agent.PersonID
	// Handle is the Click's, if the whisper answers one.
	Handle string
	Text   string
	// Link, if set, is an http or https address to show after Text, clickable and never unfurled.
	Link string
}
