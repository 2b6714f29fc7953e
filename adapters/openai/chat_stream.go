package openai

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	goopenai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// streamChat makes one attempt over Chat Completions.
func (x *exchange) streamChat(ctx context.Context, onText func(string)) (agent.Reply, error) {
	ctx = wire.WithBody(ctx, x.encodeChat)
	// The library's own request is empty, so its rules about model names refuse nothing.
	stream, err := x.client.CreateChatCompletionStream(ctx, goopenai.ChatCompletionRequest{})
	if err != nil {
		return agent.Reply{}, err
	}
	defer stream.Close()

	var answer chatAnswer
	for {
		chunk, err := stream.RecvRaw()
		if errors.Is(err, io.EOF) || (err != nil && ctx.Err() == nil && answer.certainlyWhole()) {
			return answer.reply(x.origin)
		}
		if err != nil {
			return agent.Reply{}, err
		}
		shown := answer.text.Len()
		if err := answer.add(string(chunk)); err != nil {
			return agent.Reply{}, err
		}
		if answer.text.Len() > shown {
			onText(answer.text.String())
		}
	}
}

// chatAnswer assembles the chunks of one stream.
type chatAnswer struct {
	text         strings.Builder
	calls        callList
	finishReason string
	usage        agent.Usage
	size         int

	reasoning, reasoningContent strings.Builder
	reasoningDetails            []json.RawMessage
	extraContent                json.RawMessage
}

// providerFields are returned under the names they came with, since providers refuse each other's.
type providerFields struct {
	Reasoning        string            `json:"reasoning,omitempty"`
	ReasoningContent string            `json:"reasoning_content,omitempty"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage   `json:"extra_content,omitempty"`
}

func (f providerFields) from(origin string) *agent.ProviderFields {
	if f.Reasoning == "" && f.ReasoningContent == "" && f.ReasoningDetails == nil && f.ExtraContent == nil {
		return nil
	}
	fields, _ := json.Marshal(f) // the raw parts come from valid chunks
	return &agent.ProviderFields{Origin: origin, Fields: fields}
}

func (a *chatAnswer) add(chunk string) error {
	if !gjson.Valid(chunk) {
		return &wire.Failure{Kind: wire.CutOff, Detail: "a chunk is not valid JSON"}
	}
	root := gjson.Parse(chunk)
	failed := root.IsArray()
	root.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "choices":
			value.ForEach(func(_, choice gjson.Result) bool {
				a.addChoice(choice)
				return false
			})
		case "usage":
			if value.IsObject() {
				a.usage = agent.Usage{
					Input:       int(value.Get("prompt_tokens").Int()),
					CachedInput: int(value.Get("prompt_tokens_details.cached_tokens").Int()),
					CacheWrite:  int(value.Get("prompt_tokens_details.cache_write_tokens").Int()),
					Output:      int(value.Get("completion_tokens").Int()),
				}
			}
		case "error":
			failed = failed || value.IsObject() || value.Str != ""
		case "object":
			failed = failed || value.Str == "error"
		}
		return true
	})
	if failed {
		return wire.ProviderFailure(http.StatusOK, nil, chunk)
	}
	return wire.CheckSize(a.size, len(a.calls))
}

func (a *chatAnswer) addChoice(choice gjson.Result) {
	choice.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "delta":
			value.ForEach(a.addField)
		case "message":
			// An endpoint that ignores "stream" sends the whole message. Others repeat it beside the delta.
			if !choice.Get("delta").Exists() {
				value.ForEach(a.addField)
			}
		case "finish_reason":
			if value.Str != "" {
				a.finishReason = strings.ToLower(value.Str)
			}
		}
		return true
	})
}

func (a *chatAnswer) addField(key, value gjson.Result) bool {
	switch key.Str {
	case "content", "refusal":
		a.write(&a.text, value.Str)
		if value.IsArray() {
			for _, part := range value.Array() {
				a.write(&a.text, part.Get("text").Str)
			}
		}
	case "reasoning":
		a.write(&a.reasoning, value.Str)
	case "reasoning_content":
		a.write(&a.reasoningContent, value.Str)
	case "reasoning_details":
		for _, detail := range value.Array() {
			a.size += len(detail.Raw)
			a.reasoningDetails = append(a.reasoningDetails, json.RawMessage(detail.Raw))
		}
	case "extra_content":
		if value.IsObject() {
			a.extraContent = json.RawMessage(value.Raw)
		}
	case "tool_calls":
		for _, delta := range value.Array() {
			piece := readCallPiece(delta)
			a.size += len(piece.name) + len(piece.arguments) + len(piece.extraContent)
			if len(a.calls) <= wire.MaxCalls {
				a.calls.add(piece)
			}
		}
	}
	return true
}

func (a *chatAnswer) write(to *strings.Builder, text string) {
	a.size += len(text)
	to.WriteString(text)
}

// certainlyWhole reports whether only the usage can still be missing. Gemini says "stop" with each
// of several calls, so that word proves nothing once there are calls.
func (a *chatAnswer) certainlyWhole() bool {
	return a.finishReason != "" && (len(a.calls) == 0 || a.finishReason == "tool_calls")
}

func (a *chatAnswer) reply(origin string) (agent.Reply, error) {
	reply := agent.Reply{Text: strings.ToValidUTF8(a.text.String(), "\uFFFD"), Usage: a.usage}
	ended := func(kind wire.Kind) (agent.Reply, error) {
		return agent.Reply{}, &wire.Failure{Kind: kind, Detail: "the stream ended with finish reason '" + a.finishReason + "'"}
	}
	switch a.finishReason {
	case "stop", "tool_calls", "function_call", "tool_use", "end_turn", "eos":
	case "length", "max_tokens", "model_length":
		if len(a.calls) > 0 || reply.Text == "" {
			return ended(wire.OutputLimit)
		}
		reply.Truncated = true
	case "content_filter", "safety":
		return ended(wire.Filtered)
	case "", "error", "abort", "insufficient_system_resource":
		return ended(wire.CutOff)
	default:
		// A reason nobody has seen is good enough for text, but not for acting.
		if len(a.calls) > 0 || reply.Text == "" {
			return ended(wire.CutOff)
		}
	}
	reply.Calls = a.calls.finish(origin)
	reply.Provider = providerFields{a.reasoning.String(), a.reasoningContent.String(), a.reasoningDetails, a.extraContent}.from(origin)
	return reply, nil
}
