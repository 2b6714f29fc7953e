package agent

import (
	"context"
	"encoding/json"
)

// SignInNeeded means that the requester must sign in to the server first. The call did not run. A
// Runner that returns it, from Run or from Prepare, is an Authorizer.
type SignInNeeded struct{ Server string }

func (e *SignInNeeded) Error() string { return "you need to sign in to " + e.Server }

// Unwrap marks it as not sent.
func (*SignInNeeded) Unwrap() error { return ErrNotSent }

// Authorizer is a Runner that calls its server with each person's own credentials.
type Authorizer interface {
	// SignInLink makes a private link that works once. When the person has signed in through it, on
	// whichever replica, the adapter hands resume back to the bot.
	SignInLink(ctx context.Context, person Person, resume string) (url string, err error)
	SignedIn(ctx context.Context, person PersonID) (bool, error)
	// SignOut forgets the person's credentials.
	SignOut(ctx context.Context, person PersonID) error
}

// Question is something that a server asks the requester in the middle of a call. It has either a
// Schema, for a form, or a URL that the server wants them to open.
type Question struct {
	Message string `json:"message"`
	// Schema describes a flat object, and Defaults holds the defaults of its properties.
	Schema   json.RawMessage `json:"schema,omitempty"`
	Defaults Arguments       `json:"defaults"`
	URL      string          `json:"url,omitempty"`
}

// Answer is the requester's reply to a Question.
type Answer struct {
	// Declined is their refusal. Otherwise Values fit the Schema, or they agreed to open the URL.
	Declined bool
	Values   Arguments
}

// PromptSpec is a message template that a server offers to people.
type PromptSpec struct {
	Name, Description string
	Arguments         []PromptArgument
}

// PromptArgument is one blank of a PromptSpec.
type PromptArgument struct {
	Name     string
	Required bool
}

// Prompter is a Runner whose server has Prompts.
type Prompter interface {
	// Prompt fills in a prompt, and returns its messages as one text.
	Prompt(ctx context.Context, name string, arguments map[string]string, requester Person) (string, error)
}
