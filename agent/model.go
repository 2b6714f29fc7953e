package agent

import (
	"context"
	"encoding/json"
	"errors"
)

// Model is a language model that can call tools.
type Model interface {
	// Stream makes one request, retrying what is worth retrying. As the answer grows it passes the
	// whole text so far to onText, from the calling goroutine; after a retry that text starts again.
	// A reply that was cut off is an error, never a Reply with some of its calls.
	Stream(ctx context.Context, request Request, onText func(soFar string)) (Reply, error)
}

// Request is one complete question to the model. Every call in Messages is followed by its result.
type Request struct {
	Instructions string
	Messages     []Message
	// Tools are in a stable order, and a *Tool never changes, so it can key a cache.
	Tools []*Tool
	// MustCall, if set, is the ModelName of one of Tools that the reply has to call.
	MustCall string
	// MaxOutputTokens, if set, lowers the model's own limit for this request.
	MaxOutputTokens int
}

// Reply is the model's complete answer to a Request.
type Reply struct {
	Text string
	// Calls have no ID yet, and their Arguments may be any bytes.
	Calls    []ToolCall
	Provider *ProviderFields
	Usage    Usage
	// Model is the configured name of the model that answered, which its price is listed under.
	Model string
	// Truncated means that Text stopped at the output limit. Such a reply has no Calls.
	Truncated bool
}

// Usage counts tokens. Input includes CachedInput and CacheWrite. A provider that reports none gets an estimate.
type Usage struct {
	Input       int `json:"input,omitempty"`
	CachedInput int `json:"cached_input,omitempty"`
	CacheWrite  int `json:"cache_write,omitempty"`
	Output      int `json:"output,omitempty"`
}

// ProviderFields is what a provider wants back unchanged, such as reasoning or a signature.
type ProviderFields struct {
	// Origin names the endpoint and model that made the fields. No other gets them.
	Origin string          `json:"origin"`
	Fields json.RawMessage `json:"fields"`
}

// ErrContextOverflow means that the request was too long for the model.
var ErrContextOverflow = errors.New("the request is longer than the model's context")

// Notice is an error that people in a chat may read: they get Text, and the log gets Err.
type Notice struct {
	Text string
	Err  error
}

func (n *Notice) Error() string {
	if n.Err == nil {
		return n.Text
	}
	return n.Text + " (" + n.Err.Error() + ")"
}

func (n *Notice) Unwrap() error { return n.Err }
