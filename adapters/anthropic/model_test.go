package anthropic_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/anthropic"
	fake "github.com/countersign/countersign/adapters/anthropic/anthropictest"
	mt "github.com/countersign/countersign/adapters/models/modeltest"
	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

func start(t testing.TB, options wire.Options, script fake.Script) (*anthropic.Model, *fake.Server) {
	t.Helper()
	server := fake.New(t, script)
	options.Model, options.BaseURL, options.RetryDelay = "claude", server.URL+options.BaseURL, time.Millisecond
	if options.APIKey == "" {
		options.APIKey = fake.APIKey
	}
	model, err := anthropic.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model, server
}

func use(name, input string) fake.Block {
	return fake.Block{Type: "tool_use", Name: name, Input: json.RawMessage(input)}
}

func thought(text string) fake.Block { return fake.Block{Type: "thinking", Thinking: text} }

func last(server *fake.Server, path string) string {
	requests := server.Requests()
	return gjson.GetBytes(requests[len(requests)-1].Body, path).String()
}

func TestStreamsTextAndCallsAndCountsTheCache(t *testing.T) {
	model, _ := start(t, wire.Options{}, fake.Sequence(fake.Reply{
		Blocks: []fake.Block{thought("private"), {Type: "text", Text: "Hé"}, use("look", `{"id":"1"}`), use("refund", "")},
		Usage:  fake.Usage{Input: 5, CacheRead: 100, CacheWrite: 20, Output: 7},
	}))
	reply, shown := mt.Ask(t, model.WithModel("other"), mt.Question("hi"))
	mt.Equal(t, "shown", strings.Join(shown, "|"), "H|Hé")
	mt.Equal(t, "text", reply.Text, "Hé")
	mt.Equal(t, "calls", mt.Calls(reply), `look{"id":"1"} refund{}`)
	mt.Equal(t, "usage", reply.Usage, agent.Usage{Input: 125, CachedInput: 100, CacheWrite: 20, Output: 7})
	mt.Equal(t, "model", reply.Model, "other")
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	elsewhere := fake.New(t, fake.Sequence(fake.Text("wrong")))
	t.Setenv("ANTHROPIC_BASE_URL", elsewhere.URL)
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "ambient")
	t.Setenv("ANTHROPIC_API_KEY", fake.APIKey)
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient")
	model, server := start(t, wire.Options{}, fake.Sequence(fake.Text("right")))
	reply, _ := mt.Ask(t, model, mt.Question("hi"))
	mt.Equal(t, "text", reply.Text, "right")
	mt.Equal(t, "ambient headers", strings.Contains(fmt.Sprint(server.Requests()[0].Header), "ambient"), false)

	keyless, err := anthropic.New(wire.Options{Model: "claude", BaseURL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer keyless.Close()
	mt.WantNotice(t, keyless, mt.Question("hi"), "API key")
}

func TestPastedURLsWorkAndConnectionsAreReused(t *testing.T) {
	for _, suffix := range []string{"", "/", "/v1/", "/v1/messages"} {
		model, server := start(t, wire.Options{BaseURL: suffix}, fake.Sequence(fake.Text("ok")))
		for range 10 {
			mt.Ask(t, model, mt.Question("hi"))
		}
		if server.Connections() > 5 {
			t.Errorf("10 requests took %d connections", server.Connections())
		}
	}
}

func TestBreakpointsFollowTheToolsTheInstructionsAndTheLastTwoUserTurns(t *testing.T) {
	model, server := start(t, wire.Options{}, fake.Sequence(fake.Reply{Blocks: []fake.Block{use("look", "{}"), use("look", "{}")}}))
	request := mt.Question("hi")
	for range 3 {
		reply, _ := mt.Ask(t, model, request)
		request = mt.Continue(t, request, reply)
	}
	sent := server.Requests()[2]
	marked := fmt.Append(nil, sent.Tools[0].CacheControl != nil, sent.Tools[1].CacheControl != nil, sent.System[0].CacheControl != nil)
	for i, turn := range sent.Messages {
		for j, block := range turn.Content {
			if block.CacheControl != nil {
				marked = fmt.Appendf(marked, " %d.%d", i, j)
			}
		}
	}
	mt.Equal(t, "breakpoints", string(marked), "false true true 2.1 4.1")
}

func TestAwkwardHistoriesAreAcceptedAndFitTheSDKsTypes(t *testing.T) {
	model, server := start(t, wire.Options{ReasoningEffort: "low", Temperature: new(0.5)}, fake.Sequence(fake.Reply{Blocks: []fake.Block{use("look", "{}")}}))
	request := mt.Awkward()
	request.MustCall = "look"
	request.Messages[0].Images = []agent.File{{MediaType: "image/png", Data: []byte("png")}}
	mt.Ask(t, model, request)
	mt.Equal(t, "refusals", fmt.Sprint(server.Refusals()), "[]")
	mt.Equal(t, "large number", last(server, "messages.3.content.0.input"), `{"n":12345678901234567890}`)
	mt.Equal(t, "foreign fields", strings.Contains(last(server, "@this"), "foreign"), false)

	var typed sdk.MessageNewParams
	if err := json.Unmarshal(server.Requests()[0].Body, &typed); err != nil {
		t.Fatal(err)
	}
	mt.Equal(t, "image", typed.Messages[0].OfUser.Content[0].OfImage.Source.OfBase64.Data, "cG5n")
	mt.Equal(t, "failed result", typed.Messages[4].OfUser.Content[1].OfToolResult.IsError.Value, true)
	mt.Equal(t, "forced tool", typed.ToolChoice.OfTool.Name, "look")
	mt.Equal(t, "effort", typed.OutputConfig.Effort, sdk.OutputConfigEffortLow)
	mt.Equal(t, "adaptive", typed.Thinking.OfAdaptive != nil, true)
}

func TestThinkingReturnsInOrderAfterAPause(t *testing.T) {
	model, server := start(t, wire.Options{}, fake.Sequence(fake.Reply{Blocks: []fake.Block{
		thought("a <b> & \"c\""),
		{Type: "text", Text: "One."},
		use("look", "{}"),
		{Type: "redacted_thinking", Data: "sealed"},
		thought(""),
		{Type: "text", Text: "Two."},
		use("refund", "{}"),
	}}, fake.Text("ok")))
	request := mt.Question("hi")
	reply, _ := mt.Ask(t, model, request)
	request = mt.Continue(t, request, reply)
	mt.Ask(t, model.WithModel("claude"), request)
	mt.Equal(t, "order", last(server, "messages.1.content.#.type"), `["thinking","text","tool_use","redacted_thinking","thinking","text","tool_use"]`)
	mt.Equal(t, "texts", last(server, "messages.1.content.#.text"), `["One.","Two."]`)

	mt.Ask(t, model.WithModel("other"), request)
	mt.Equal(t, "another model's view", last(server, "messages.1.content.#.type"), `["text","tool_use","tool_use"]`)
	mt.Equal(t, "refusals", fmt.Sprint(server.Refusals()), "[]")
}

func TestAChangedHistoryCostsOneRefusalAndLaterThinkingIsKept(t *testing.T) {
	model, server := start(t, wire.Options{}, fake.Sequence(fake.Reply{Blocks: []fake.Block{thought("hm"), use("look", "{}")}}))
	request := mt.Question("hi")
	for step := range 4 {
		reply, _ := mt.Ask(t, model, request)
		if request = mt.Continue(t, request, reply); step == 0 {
			request.Messages[0].Text = "a summary"
		}
	}
	mt.Equal(t, "refusals", len(server.Refusals()), 1)
	mt.Equal(t, "first blocks", last(server, `messages.#(role=="assistant")#.content.0.type`), `["tool_use","thinking","thinking"]`)
}

func TestOlderModelsGetABudget(t *testing.T) {
	model, server := start(t, wire.Options{ReasoningEffort: "high", MaxOutputTokens: 6000}, func(r *fake.Request) fake.Reply {
		if r.Thinking.Type == "adaptive" {
			return fake.Invalid("adaptive thinking is not supported on this model")
		}
		return fake.Reply{Blocks: []fake.Block{use("refund", "{}")}}
	})
	request := mt.Question("hi")
	mt.Ask(t, model, request)
	mt.Equal(t, "budget", last(server, "[max_tokens,thinking.budget_tokens]"), "[6000,3000]")

	request.MaxOutputTokens = 500
	mt.Ask(t, model, request)
	mt.Equal(t, "no room to think", last(server, "[max_tokens,thinking]"), "[500]")
	mt.Equal(t, "requests", len(server.Requests()), 3)

	mt.Ask(t, model, mt.Awkward())
	mt.Equal(t, "thinking after the harness's own call", last(server, "thinking"), "")

	request.MaxOutputTokens, request.MustCall = 0, "refund"
	mt.Ask(t, model, request)
	mt.Equal(t, "forced with thinking", last(server, "[tool_choice,thinking.type,tools.#.name]"), `["enabled",["refund"]]`)
	mt.Equal(t, "asked in words", strings.Contains(last(server, "messages.0.content.1.text"), "refund"), true)
}

func TestRefusedSettingsAndImagesAreLeftOut(t *testing.T) {
	model, server := start(t, wire.Options{ReasoningEffort: "none"}, fake.Sequence(
		fake.Invalid(`"thinking.type.disabled" is not supported for this model`), fake.Invalid("Could not process image"), fake.Text("ok")))
	request := mt.Question("hi")
	request.Messages[0].Images = []agent.File{{MediaType: "image/png", Data: []byte("broken")}}
	mt.Ask(t, model, request)
	mt.Equal(t, "adapted", last(server, "[thinking,messages.0.content.#.type]"), `[["text"]]`)
	mt.Ask(t, model, request)
	mt.Equal(t, "next request", last(server, "[thinking,messages.0.content.#.type]"), `[["image","text"]]`)
}

func TestFailures(t *testing.T) {
	call := []fake.Block{use("refund", `{"id":"1"}`)}
	limited := fake.Error(429, "rate_limit_error", "slow down")
	limited.Header = http.Header{"Retry-After": {"3600"}}
	for name, c := range map[string]struct {
		reply    fake.Reply
		notice   string
		requests int
	}{
		"overloaded":          {fake.Error(529, "overloaded_error", "Overloaded"), "having trouble", 4},
		"error in the stream": {fake.Reply{Blocks: call, Instead: fake.Event(fake.Error(0, "overloaded_error", "Overloaded").Body)}, "having trouble", 4},
		"cut":                 {fake.Reply{Blocks: call, Instead: "\n"}, "cut off", 4},
		"long wait":           {limited, "limiting", 1},
		"no credit":           {fake.Invalid("Your credit balance is too low to access the Anthropic API."), "out of credit", 1},
		"unknown model":       {fake.Error(404, "not_found_error", "model: claude"), "no model named claude", 1},
		"limit within a call": {fake.Reply{Blocks: call, StopReason: "max_tokens"}, "output limit", 1},
		"limit in thinking":   {fake.Reply{Blocks: []fake.Block{thought("hm")}, StopReason: "max_tokens"}, "output limit", 1},
		"refusal":             {fake.Reply{Blocks: call, StopReason: "refusal"}, "content filter", 1},
		"endless":             {fake.Reply{Blocks: []fake.Block{{Type: "redacted_thinking", Data: strings.Repeat("x", 3<<20)}}}, "too large", 1},
	} {
		t.Run(name, func(t *testing.T) {
			model, server := start(t, wire.Options{}, fake.Sequence(c.reply))
			mt.WantNotice(t, model, mt.Question("hi"), c.notice)
			mt.Equal(t, "requests", len(server.Requests()), c.requests)
		})
	}
}

func TestASilentStreamEnds(t *testing.T) {
	model, _ := start(t, wire.Options{IdleTimeout: 50 * time.Millisecond}, fake.Sequence(fake.Reply{Instead: "\n", Stall: true}))
	mt.WantNotice(t, model, mt.Question("hi"), "went silent")
}

func TestAWrongKeyStaysOutOfTheError(t *testing.T) {
	model, _ := start(t, wire.Options{APIKey: "sk-ant-mistyped"}, nil)
	logged := mt.WantNotice(t, model, mt.Question("hi"), "API key")
	mt.Equal(t, "key in the error", strings.Contains(logged, "mistyped"), false)
}

func TestOverflowAndTruncation(t *testing.T) {
	cut := fake.Text("So far")
	cut.StopReason = "max_tokens"
	model, _ := start(t, wire.Options{}, fake.Sequence(
		fake.Invalid("prompt is too long: 250000 tokens > 200000 maximum"), fake.Reply{StopReason: "model_context_window_exceeded"}, cut))
	for range 2 {
		_, err := model.Stream(t.Context(), mt.Question("hi"), nil)
		mt.Equal(t, "overflow", errors.Is(err, agent.ErrContextOverflow), true)
	}
	reply, _ := mt.Ask(t, model, mt.Question("hi"))
	mt.Equal(t, "truncated", reply.Truncated && reply.Text == "So far", true)
}

// BenchmarkStream includes the fake's own work.
func BenchmarkStream(b *testing.B) {
	model, _ := start(b, wire.Options{}, fake.Sequence(fake.Text(strings.Repeat("x", 40))))
	request := mt.Question("hi")
	b.ReportAllocs()
	for b.Loop() {
		mt.Ask(b, model, request)
	}
}
