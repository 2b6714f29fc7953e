package agent

import (
	"context"
	"encoding/json"
	"errors"
)

// ToolID names a tool as rules, cards and the audit log do: "server.tool".
type ToolID string

// ToolSpec is a tool as its server describes it.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the server's own JSON Schema for the arguments. Empty accepts any object.
	Schema json.RawMessage
	// ReadOnly is set only if the tool is known to change nothing.
	ReadOnly bool
	// Runner, if set, is used in place of its server's.
	Runner Runner
}

// Runner calls the tools of one server.
type Runner interface {
	// Run sends the call at most once. A failure that the tool itself reports is a Result with
	// IsError. An error means that the outcome is unknown, unless it wraps ErrNotSent.
	Run(ctx context.Context, call Invocation) (Result, error)
}

// Preparer is a Runner that settles a call's arguments before anyone is asked to approve them.
type Preparer interface {
	// Prepare changes nothing in the world. Its error goes to the model as the call's result.
	Prepare(ctx context.Context, call Invocation) (Arguments, error)
}

// ErrNotSent marks an error from before a call left this process, so the call surely did not run.
var ErrNotSent = errors.New("the call was not sent")

// Invocation is one call, ready to send.
type Invocation struct {
	ID CallID
	// Tool is the server's own name for it.
	Tool      string
	Arguments Arguments
	Requester Person
	Origin    Place

	// Progress, if set, shows a line about how far the call has come. It never blocks.
	Progress func(text string)
	// Ask, if set, puts a Question to the requester and waits, for up to a quarter of an hour. An
	// error means that no answer came. The wait should not count towards the call's time limit.
	Ask func(ctx context.Context, question Question) (Answer, error)
}

// Result is what a tool answered.
type Result struct {
	Text    string
	IsError bool
	// Files go to the people in the thread. The model gets only Text.
	Files []File
}
