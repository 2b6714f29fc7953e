package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// Attempt implements wire.Exchange. It goes round the SDK's typed requests and events, which pass
// every message and every delta through reflection.
func (x *exchange) Attempt(ctx context.Context, onText func(string)) (agent.Reply, error) {
	var response *http.Response
	stream := x.client.NewStreaming(wire.WithBody(ctx, x.encode), sdk.MessageNewParams{}, option.WithResponseInto(&response))
	if err := stream.Err(); err != nil {
		return agent.Reply{}, err
	}
	defer response.Body.Close()

	events := ssestream.NewDecoder(response)
	m := message{onText: onText, answer: wire.Answer{Restart: x.active.has(withoutEarlierThinking)}}
	for events.Next() {
		event := events.Event()
		if event.Type == "message_stop" {
			if body, ok := response.Body.(*wire.Body); ok {
				body.Drain()
			}
			return m.reply(x.origin)
		}
		if err := m.add(event.Type, string(event.Data)); err != nil {
			return agent.Reply{}, err
		}
	}
	if err := events.Err(); err != nil {
		return agent.Reply{}, err
	}
	return agent.Reply{}, &wire.Failure{Kind: wire.CutOff, Detail: "the stream ended before message_stop"}
}

// message assembles the events of one stream.
type message struct {
	onText     func(string)
	answer     wire.Answer
	stopReason sdk.StopReason
	// uncached is the API's input_tokens, which leaves out what the cache read or wrote.
	uncached int

	// block is the start of the open content block, and content and signature are its deltas.
	block              gjson.Result
	content, signature strings.Builder
}

func (m *message) add(kind, data string) error {
	if data != "" && !gjson.Valid(data) {
		return &wire.Failure{Kind: wire.CutOff, Detail: "an event is not valid JSON"}
	}
	event := gjson.Parse(data)
	switch kind {
	case "message_start":
		m.count(event.Get("message.usage"))
	case "content_block_start":
		m.block = event.Get("content_block")
		m.addDelta(m.block)
	case "content_block_delta":
		m.addDelta(event.Get("delta"))
	case "content_block_stop":
		m.endBlock()
	case "message_delta":
		m.stopReason = cmp.Or(sdk.StopReason(event.Get("delta.stop_reason").Str), m.stopReason)
		m.count(event.Get("usage"))
	case "error":
		return wire.ProviderFailure(http.StatusOK, nil, data)
	}
	return m.answer.CheckSize(m.content.Len() + m.signature.Len())
}

func (m *message) addDelta(delta gjson.Result) {
	delta.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "text":
			if value.Str != "" {
				m.onText(m.answer.AddText(value.Str))
			}
		case "thinking", "partial_json":
			m.content.WriteString(value.Str)
		case "signature":
			m.signature.WriteString(value.Str)
		}
		return true
	})
}

func (m *message) endBlock() {
	switch m.block.Get("type").Str {
	case "text":
		m.answer.EndText("")
	case "thinking":
		m.answer.AddReasoning(string(wire.JSON(`{"type":"thinking","thinking":`).Quoted(m.content.String()).
			Raw(`,"signature":`).Quoted(m.signature.String()).Raw("}")))
	case "redacted_thinking":
		m.answer.AddReasoning(m.block.Raw)
	case "tool_use":
		m.answer.AddCall(m.block.Get("name").Str, cmp.Or(m.content.String(), m.block.Get("input").Raw), "")
	}
	m.block = gjson.Result{}
	m.content.Reset()
	m.signature.Reset()
}

// count takes running totals, of which a later event may have only some.
func (m *message) count(usage gjson.Result) {
	total := &m.answer.Usage
	m.uncached = max(m.uncached, int(usage.Get("input_tokens").Int()))
	total.CachedInput = max(total.CachedInput, int(usage.Get("cache_read_input_tokens").Int()))
	total.CacheWrite = max(total.CacheWrite, int(usage.Get("cache_creation_input_tokens").Int()))
	total.Output = max(total.Output, int(usage.Get("output_tokens").Int()))
	total.Input = m.uncached + total.CachedInput + total.CacheWrite
}

func (m *message) reply(origin string) (agent.Reply, error) {
	kind := wire.CutOff
	switch m.stopReason {
	case sdk.StopReasonEndTurn, sdk.StopReasonToolUse, sdk.StopReasonStopSequence:
		if !m.block.Exists() {
			return m.answer.Reply(origin, false)
		}
	case sdk.StopReasonMaxTokens:
		m.endBlock()
		return m.answer.Reply(origin, true)
	case sdk.StopReasonModelContextWindowExceeded:
		kind = wire.Overflow
	case sdk.StopReasonRefusal:
		kind = wire.Filtered
	default:
	}
	return agent.Reply{}, &wire.Failure{Kind: kind, Detail: "the stream ended with stop reason '" + string(m.stopReason) + "'"}
}
