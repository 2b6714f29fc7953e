package openaitest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
)

// Request is a Chat Completions request as it arrived.
type Request struct {
	// Context is done once the client has gone.
	Context context.Context `json:"-"`
	URL     *url.URL        `json:"-"`
	Header  http.Header     `json:"-"`
	Body    []byte          `json:"-"`

	Model         string    `json:"model"`
	Messages      []Message `json:"messages"`
	Tools         []Tool    `json:"tools"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// Last is the newest message.
func (r *Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// LastUserText is the text of the newest user message.
func (r *Request) LastUserText() string {
	for _, message := range slices.Backward(r.Messages) {
		if message.Role == "user" {
			return message.Text
		}
	}
	return ""
}

// ToolNames lists the tools on offer, in order.
func (r *Request) ToolNames() []string {
	names := make([]string, len(r.Tools))
	for i, tool := range r.Tools {
		names[i] = tool.Name
	}
	return names
}

// Message is one entry of a request's history.
type Message struct {
	Role string
	// Text joins the text parts, and Images holds the URLs of the image parts.
	Text   string
	Images []string
	Calls  []Call
	// CallID is the call that a tool message answers.
	CallID string
}

// Call is a tool call, in a request's history or in a Reply. A Reply may leave ID out.
type Call struct {
	ID        string
	Name      string
	Arguments string
}

// Tool is a function on offer.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage
}

// UnmarshalJSON reads the wire form, whose content is a string or a list of parts.
func (m *Message) UnmarshalJSON(data []byte) error {
	var wire struct {
		Role      string          `json:"role"`
		Content   json.RawMessage `json:"content"`
		CallID    string          `json:"tool_call_id"`
		ToolCalls []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	m.Role, m.CallID = wire.Role, wire.CallID
	for _, call := range wire.ToolCalls {
		m.Calls = append(m.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
	}
	if len(wire.Content) == 0 {
		return nil
	}
	if wire.Content[0] != '[' {
		return json.Unmarshal(wire.Content, &m.Text)
	}
	var parts []struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
	}
	if err := json.Unmarshal(wire.Content, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		m.Text += part.Text
		if part.Type == "image_url" {
			m.Images = append(m.Images, part.Image.URL)
		}
	}
	return nil
}

// UnmarshalJSON reads the wire form, which wraps the tool in "function".
func (t *Tool) UnmarshalJSON(data []byte) error {
	type plain Tool
	return json.Unmarshal(data, &struct{ Function *plain }{(*plain)(t)})
}
