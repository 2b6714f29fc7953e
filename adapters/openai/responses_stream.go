package openai

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	goopenai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// streamResponses makes one attempt over the Responses API. It reads raw events, because the
// library's items lose their encrypted content.
func (x *exchange) streamResponses(ctx context.Context, onText func(string)) (agent.Reply, error) {
	stream, err := x.client.CreateResponseStream(wire.WithBody(ctx, x.encodeResponses), goopenai.CreateResponseRequest{})
	if err != nil {
		return agent.Reply{}, err
	}
	defer stream.Close()

	r := response{onText: onText, answer: wire.Answer{Restart: x.active.has(withoutEarlierReasoning)}}
	for !r.final.Exists() {
		event, err := stream.RecvRaw()
		if errors.Is(err, io.EOF) {
			err = &wire.Failure{Kind: wire.CutOff, Detail: "the stream ended before the response did"}
		} else if err == nil {
			err = r.add(string(event))
		}
		if err != nil {
			return agent.Reply{}, err
		}
	}
	return r.reply(x.responsesOrigin())
}

// response assembles the events of one stream. Only text is taken from deltas; the rest is taken
// from complete items.
type response struct {
	onText func(string)
	answer wire.Answer
	items  int
	// openCalls counts the calls that were started and not completed.
	openCalls int
	// pending counts the bytes of deltas since the last complete item.
	pending int
	// lostReasoning is set after reasoning that cannot be sent back. The ids of later items would refer to it.
	lostReasoning bool
	final         gjson.Result
}

func (r *response) add(data string) error {
	if !gjson.Valid(data) {
		return &wire.Failure{Kind: wire.CutOff, Detail: "an event is not valid JSON"}
	}
	switch event := gjson.Parse(data); event.Get("type").Str {
	case "response.output_text.delta", "response.refusal.delta":
		r.addText(event.Get("delta").Str)
	case "response.output_item.added":
		if event.Get("item.type").Str == "function_call" {
			r.openCalls++
		}
	case "response.output_item.done":
		r.addItem(event.Get("item"))
	case "response.completed", "response.incomplete", "response.failed":
		r.final = event.Get("response")
	case "error":
		return wire.ProviderFailure(http.StatusOK, nil, data)
	case "":
		// An endpoint that ignores "stream" sends the whole response.
		if event.Get("object").Str != "response" {
			return wire.ProviderFailure(http.StatusOK, nil, data)
		}
		r.final = event
	default:
		r.pending += len(event.Get("delta").Str)
	}
	if r.final.Exists() && r.items == 0 {
		for _, item := range r.final.Get("output").Array() {
			r.addItem(item)
		}
	}
	return r.answer.CheckSize(r.pending)
}

func (r *response) addText(text string) {
	if text != "" {
		r.onText(r.answer.AddText(text))
	}
}

func (r *response) addItem(item gjson.Result) {
	r.items, r.pending = r.items+1, 0
	labels := item.Get("{id,status,phase}").Raw
	if r.lostReasoning {
		labels = item.Get("{phase}").Raw
	}
	switch item.Get("type").Str {
	case "reasoning":
		if item.Get("encrypted_content").Str == "" && !item.Get("content.0").Exists() {
			r.lostReasoning = true
			return
		}
		r.answer.AddReasoning(item.Raw)
	case "message":
		if !r.answer.HasOpenText() {
			for _, part := range item.Get("content").Array() {
				r.addText(cmp.Or(part.Get("text").Str, part.Get("refusal").Str))
			}
		}
		r.answer.EndText(labels)
	case "function_call":
		if cmp.Or(item.Get("status").Str, "completed") == "completed" {
			r.openCalls--
			r.answer.AddCall(item.Get("name").Str, item.Get("arguments").String(), labels)
		}
	}
}

func (r *response) reply(origin string) (agent.Reply, error) {
	usage := r.final.Get("usage")
	r.answer.Usage = agent.Usage{
		Input:       int(usage.Get("input_tokens").Int()),
		CachedInput: int(usage.Get("input_tokens_details.cached_tokens").Int()),
		CacheWrite:  int(usage.Get("input_tokens_details.cache_write_tokens").Int()),
		Output:      int(usage.Get("output_tokens").Int()),
	}
	kind, ending := wire.CutOff, cmp.Or(r.final.Get("incomplete_details.reason").Str, r.final.Get("status").Str)
	switch ending {
	case "completed":
		if r.openCalls <= 0 {
			return r.answer.Reply(origin, false)
		}
	case "max_output_tokens":
		if r.openCalls <= 0 {
			return r.answer.Reply(origin, true)
		}
		kind = wire.OutputLimit
	case "content_filter":
		kind = wire.Filtered
	case "failed":
		return agent.Reply{}, wire.ProviderFailure(http.StatusOK, nil, r.final.Raw)
	}
	return agent.Reply{}, &wire.Failure{Kind: kind, Detail: "the response ended as '" + ending + "' with no complete answer"}
}
