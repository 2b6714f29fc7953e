package anthropictest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// Reply is what the server does with a request.
type Reply struct {
	// Blocks are streamed a character at a time. The server signs those of type "thinking".
	Blocks []Block
	// StopReason defaults to "tool_use" or "end_turn".
	StopReason string
	Usage      Usage
	// Instead, if set, is written in place of the events that end the message.
	Instead string
	// Stall keeps the response open until the client leaves.
	Stall bool

	// Status, if set, answers with Body as a plain document and no stream.
	Status int
	Body   string
	Header http.Header
}

// Usage is counted as the API does: Input leaves out what the cache read or wrote.
type Usage struct{ Input, CacheRead, CacheWrite, Output int }

// Text is a whole answer.
func Text(text string) Reply { return Reply{Blocks: []Block{{Type: "text", Text: text}}} }

// Error is a failure in Anthropic's shape.
func Error(status int, kind, message string) Reply {
	return Reply{Status: status, Body: fmt.Sprintf(`{"type":"error","error":{"type":%s,"message":%s}}`, quote(kind), quote(message))}
}

// Invalid refuses a request.
func Invalid(message string) Reply {
	return Error(http.StatusBadRequest, "invalid_request_error", message)
}

// Event frames a JSON payload, under the name of its type.
func Event(payload string) string {
	return "event: " + gjson.Get(payload, "type").Str + "\ndata: " + payload + "\n\n"
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func (r Reply) write(w http.ResponseWriter, request *Request) {
	maps.Copy(w.Header(), r.Header)
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.Status)
		_, _ = io.WriteString(w, r.Body)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	send := func(format string, values ...any) { _, _ = io.WriteString(w, Event(fmt.Sprintf(format, values...))) }
	send(`{"type":"message_start","message":{"id":"msg_01","type":"message","role":"assistant","content":[],"usage":`+
		`{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":1}}}`,
		r.Usage.Input, r.Usage.CacheRead, r.Usage.CacheWrite)
	send(`{"type":"ping"}`)
	for i, block := range r.Blocks {
		start, deltas := block.events(request)
		send(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, start)
		for _, delta := range deltas {
			send(`{"type":"content_block_delta","index":%d,"delta":%s}`, i, delta)
		}
		send(`{"type":"content_block_stop","index":%d}`, i)
	}
	if r.Instead != "" {
		_, _ = io.WriteString(w, r.Instead)
	} else {
		reason := "end_turn"
		if slices.ContainsFunc(r.Blocks, func(b Block) bool { return b.Type == "tool_use" }) {
			reason = "tool_use"
		}
		send(`{"type":"message_delta","delta":{"stop_reason":%s},"usage":{"output_tokens":%d}}`, quote(cmp.Or(r.StopReason, reason)), r.Usage.Output)
		send(`{"type":"message_stop"}`)
	}
	_ = http.NewResponseController(w).Flush()
}

func (b Block) events(request *Request) (start string, deltas []string) {
	spell := func(kind, field, text string) {
		for _, character := range text {
			deltas = append(deltas, fmt.Sprintf(`{"type":%q,%q:%s}`, kind, field, quote(string(character))))
		}
	}
	switch b.Type {
	case "thinking":
		spell("thinking_delta", "thinking", b.Thinking)
		signature := `{"type":"signature_delta","signature":` + quote(request.sign(len(request.Messages), b.Thinking)) + "}"
		return `{"type":"thinking","thinking":"","signature":""}`, append(deltas, signature)
	case "redacted_thinking":
		return `{"type":"redacted_thinking","data":` + quote(b.Data) + "}", nil
	case "tool_use":
		spell("input_json_delta", "partial_json", string(b.Input))
		return `{"type":"tool_use","id":"toolu_01","name":` + quote(b.Name) + `,"input":{}}`, deltas
	}
	spell("text_delta", "text", b.Text)
	return `{"type":"text","text":""}`, deltas
}
