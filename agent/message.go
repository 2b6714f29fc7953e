package agent

import "time"

// Role says who a Message is from.
type Role string

// The roles in a transcript.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// CallID names one tool call. It is ours, never the provider's: nine letters and digits, the one
// form that every provider accepts.
type CallID string

// Message is one entry of a transcript.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`
	// Images are on user messages only.
	Images []File `json:"images,omitempty"`

	// Calls and Provider are on assistant messages only.
	Calls    []ToolCall      `json:"calls,omitempty"`
	Provider *ProviderFields `json:"provider,omitempty"`

	// CallID and IsError are on tool messages only.
	CallID  CallID `json:"call_id,omitempty"`
	IsError bool   `json:"is_error,omitempty"`

	// FromHarness marks text that neither a person nor a tool wrote. It may repeat the model's words.
	FromHarness bool `json:"from_harness,omitempty"`
	// PrivateTo, if set, is the only person in whose turns the model reads this.
	PrivateTo PersonID     `json:"private_to,omitempty"`
	Whole     *WholeResult `json:"whole,omitempty"`

	// The rest is for people who read the transcript, not for the model.
	At     time.Time `json:"at,omitzero"`
	From   PersonID  `json:"from,omitempty"`
	Spent  *Spent    `json:"spent,omitempty"`
	Events []Event   `json:"events,omitempty"`
}

// Event is something that happened to a call on its way to a result, such as a vote.
type Event struct {
	At   time.Time `json:"at"`
	What string    `json:"what"`
	By   Person    `json:"by,omitzero"`
}

// ToolCall is the model's wish to use a tool.
type ToolCall struct {
	ID CallID `json:"id"`
	// Name is a Tool's ModelName, or whatever the model made up.
	Name string `json:"name"`
	// Arguments is a JSON object in a transcript and in a Request.
	Arguments string          `json:"arguments"`
	Provider  *ProviderFields `json:"provider,omitempty"`
}

// File is an image or a document.
type File struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}
