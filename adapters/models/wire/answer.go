package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/agent"
)

const (
	// maxReplyBytes covers text, arguments and reasoning together.
	maxReplyBytes = 2 << 20
	// MaxCalls is the most that one reply may have.
	MaxCalls = 128
)

// CheckSize returns a Failure once a reply has outgrown its limits.
func CheckSize(bytes, calls int) error {
	if bytes > maxReplyBytes || calls > MaxCalls {
		return &Failure{Kind: TooLarge, Detail: "the reply is larger than 2 MiB or has more than 128 calls"}
	}
	return nil
}

// Answer assembles a reply that is a sequence of reasoning, text and calls, and which the provider
// wants back in that order. The reply's provider fields hold the reasoning and the order. Text and
// calls are kept once, in the transcript, so the model is never shown a call that differs from it.
type Answer struct {
	Usage agent.Usage
	// Restart records that the request left out all earlier reasoning, as later ones then must.
	Restart bool

	text   strings.Builder
	placed int
	calls  []agent.ToolCall
	parts  []part
	size   int
}

type layout struct {
	Restart bool   `json:"restart,omitempty"`
	Parts   []part `json:"parts"`
}

type part struct {
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
	TextBytes int             `json:"text_bytes,omitempty"`
	Call      bool            `json:"call,omitempty"`
	Labels    json.RawMessage `json:"labels,omitempty"`
}

// AddText extends the current text part, and returns all text so far.
func (a *Answer) AddText(text string) string {
	a.text.WriteString(text)
	return a.text.String()
}

// HasOpenText reports whether text was added since the last EndText.
func (a *Answer) HasOpenText() bool { return a.text.Len() > a.placed }

// EndText closes a text part. Labels is a JSON object of what else the provider said about it, or empty.
func (a *Answer) EndText(labels string) {
	if a.HasOpenText() {
		a.add(part{TextBytes: a.text.Len() - a.placed, Labels: json.RawMessage(labels)})
		a.placed = a.text.Len()
	}
}

// AddCall adds a complete call, with labels as for EndText.
func (a *Answer) AddCall(name, arguments, labels string) {
	a.size += len(name) + len(arguments)
	a.calls = append(a.calls, agent.ToolCall{Name: name, Arguments: OrPlaceholder(arguments, "{}")})
	a.add(part{Call: true, Labels: json.RawMessage(labels)})
}

// AddReasoning adds a complete part, as valid JSON in the provider's own form.
func (a *Answer) AddReasoning(item string) { a.add(part{Reasoning: json.RawMessage(item)}) }

func (a *Answer) add(p part) {
	a.size += len(p.Reasoning) + len(p.Labels)
	a.parts = append(a.parts, p)
}

// CheckSize counts pending bytes, which belong to a part that is not complete yet.
func (a *Answer) CheckSize(pending int) error {
	return CheckSize(a.size+a.text.Len()+pending, len(a.calls))
}

// Reply ends the answer. One that stopped at the output limit is good only if it is text alone.
func (a *Answer) Reply(origin string, truncated bool) (agent.Reply, error) {
	a.EndText("")
	reply := agent.Reply{Text: strings.ToValidUTF8(a.text.String(), "\uFFFD"), Calls: a.calls, Usage: a.Usage, Truncated: truncated}
	if truncated && (len(a.calls) > 0 || reply.Text == "") {
		return agent.Reply{}, &Failure{Kind: OutputLimit, Detail: "the output limit came before an answer or within a call"}
	}
	if a.Restart || slices.ContainsFunc(a.parts, func(p part) bool { return len(p.Reasoning)+len(p.Labels) > 0 }) {
		fields, _ := json.Marshal(layout{a.Restart, a.parts}) // the raw parts come from valid events
		reply.Provider = &agent.ProviderFields{Origin: origin, Fields: fields}
	}
	return reply, nil
}

// Piece is one part of an assistant message. It has Reasoning, Text or a Call.
type Piece struct {
	Reasoning string
	Text      string
	Call      *agent.ToolCall
	Labels    string
}

// Replay takes an assistant message apart as the model at origin wrote it. Any other's is its text
// and then its calls. There is always a piece, no text is blank, and reasoning never comes last.
func Replay(message agent.Message, origin string) (pieces []Piece) {
	var parts []gjson.Result
	if message.Provider != nil && message.Provider.Origin == origin {
		parts = gjson.GetBytes(message.Provider.Fields, "parts").Array()
	}
	written := 0
	for _, p := range parts {
		written += int(p.Get("text_bytes").Int())
	}
	text, calls := message.Text, message.Calls
	rewritten := written != len(text)
	addText := func(length int, labels string) {
		if rewritten {
			length = len(text)
		}
		if !IsBlank(text[:length]) {
			pieces = append(pieces, Piece{Text: text[:length], Labels: labels})
		}
		text = text[length:]
	}
	for _, p := range parts {
		switch reasoning, labels := p.Get("reasoning").Raw, p.Get("labels").Raw; {
		case reasoning != "":
			pieces = append(pieces, Piece{Reasoning: reasoning})
		case !p.Get("call").Bool():
			addText(int(p.Get("text_bytes").Int()), labels)
		case len(calls) > 0:
			pieces, calls = append(pieces, Piece{Call: &calls[0], Labels: labels}), calls[1:]
		}
	}
	addText(len(text), "")
	for i := range calls {
		pieces = append(pieces, Piece{Call: &calls[i]})
	}
	if len(pieces) == 0 || pieces[len(pieces)-1].Reasoning != "" {
		pieces = append(pieces, Piece{Text: NoAssistantText})
	}
	return pieces
}

// SinceRestart drops the provider fields that a request has left out before, or all of them.
// Reasoning is signed together with what preceded it, so it cannot come back once it was refused.
func SinceRestart(messages []agent.Message, origin string, all bool) []agent.Message {
	start := 0
	for i, message := range messages {
		if p := message.Provider; p != nil && p.Origin == origin && gjson.GetBytes(p.Fields, "restart").Bool() {
			start = i
		}
	}
	if all {
		start = len(messages)
	}
	if start > 0 {
		messages = slices.Clone(messages)
		for i := range start {
			messages[i].Provider = nil
		}
	}
	return messages
}
