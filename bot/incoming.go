package bot

import (
	"context"

	"github.com/countersign/countersign/agent"
)

// Receiver is the bot as a platform sees it. Its methods return once the input is stored, and only
// then may the platform be acknowledged. Calls for one thread must come one at a time, in order;
// calls for different threads should overlap. Repeats of an event are harmless.
type Receiver interface {
	// Message takes something that a person wrote. Bots' messages, ours included, are not passed on.
	Message(ctx context.Context, message Incoming) error
	// Click takes a button press. If it returns a Form, the adapter opens it as a dialog at once.
	// Every other answer comes later, by Edit or Whisper.
	Click(ctx context.Context, click Click) (*Form, error)
	// SubmitForm takes a dialog; click carries the Form's Token. If it returns problems, nothing
	// was stored, and the adapter shows them with the dialog.
	SubmitForm(ctx context.Context, click Click, values []FormValue) ([]FormProblem, error)
	// Overview lists, as cards, what waits for a person and what they have asked for.
	Overview(ctx context.Context, person agent.PersonID) (Overview, error)
}

// Incoming is a message from a person.
type Incoming struct {
	// ID is the same for every delivery of one message.
	ID MessageID `json:"id"`
	// Place is where the answer goes.
	Place agent.Place    `json:"place"`
	From  agent.PersonID `json:"from"`
	// Text is as the person typed it, less the mention of the bot. A platform's own commands and
	// stop button arrive as the matching chat command, such as "!stop".
	Text        string       `json:"text,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`

	// Addressed marks a mention, a direct message or a reply to the bot. Other messages in threads
	// are passed on too, and are dropped unless the bot takes part in that thread.
	Addressed bool `json:"addressed,omitempty"`
	// MentionsOthers marks a message that mentions or replies to another person.
	MentionsOthers bool `json:"mentions_others,omitempty"`
	// InThread marks a message that has others before it in its thread.
	InThread bool `json:"in_thread,omitempty"`
}

// Attachment is a file on a message, not yet downloaded.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type,omitempty"`
	Size      int    `json:"size,omitempty"`
	// Ref is whatever the adapter needs to download it.
	Ref string `json:"ref"`
}

// Click is a button press or the sending of a dialog.
type Click struct {
	// ID is the same for every delivery of one click, and differs between clicks.
	ID    string         `json:"id"`
	From  agent.PersonID `json:"from"`
	Token Token          `json:"token"`
	// Place is where the button was. It has only a Platform if the platform does not say.
	Place agent.Place `json:"place"`
	// Handle is whatever else the adapter needs to Whisper an answer.
	Handle string `json:"handle,omitempty"`
}

// Form is a dialog. All of its text is literal.
type Form struct {
	Token Token
	// Title and Submit have up to 24 characters.
	Title, Submit string
	Fields        []FormField
}

// FormField is one input of a dialog.
type FormField struct {
	// ID is a few letters and digits. Label has up to 45 characters, and Hint up to 100.
	ID, Label, Hint string
	// Value is what the input starts with.
	Value     string
	Multiline bool
	Optional  bool
	// Choices, if any, are the only valid values: at most 25, of up to 75 characters. A platform may
	// offer them as a menu or leave them to be typed.
	Choices []string
}

// FormValue is what a person left in a FormField.
type FormValue struct{ ID, Value string }

// FormProblem says what is wrong with a FormField's value.
type FormProblem struct{ ID, Text string }

// Overview is one person's open requests. Each list has at most 10 cards, oldest first, with no fields.
type Overview struct {
	ToDecide, Requested []Card
	// More counts the requests that were left out.
	More int
}
