package openai_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	mt "github.com/countersign/countersign/adapters/models/modeltest"
	"github.com/countersign/countersign/adapters/openai"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

func TestAForcedCallTakesTheStrongestFormThatWorks(t *testing.T) {
	call := openaitest.Reply{Calls: []openaitest.Call{{Name: "refund", Arguments: "{}"}}, Usage: openaitest.Usage{Input: 10, Output: 1}}
	chatter := openaitest.Reply{Text: "I would rather not.", Usage: call.Usage}
	refusal := openaitest.Error(http.StatusBadRequest, "", "Thinking mode does not support this tool_choice")
	request := mt.Question("hi")
	request.MustCall = "refund"
	for _, c := range []struct {
		replies []openaitest.Reply
		form    string
		input   int
	}{
		{[]openaitest.Reply{call}, `[{"type":"function","function":{"name":"refund"}},["look","refund"],2]`, 10},
		{[]openaitest.Reply{chatter, call}, `["required",["refund"],3]`, 20},
		{[]openaitest.Reply{refusal, refusal, call}, `[["refund"],3]`, 10},
	} {
		server := openaitest.New(t, openaitest.Sequence(c.replies...))
		model := modelAt(t, server.URL, openai.Options{})
		reply, shown := mt.Ask(t, model, request)
		mt.Equal(t, "reply", fmt.Sprint(mt.Calls(reply), shown, reply.Usage.Input), fmt.Sprint("refund{}[] ", c.input))
		mt.Ask(t, model, request)
		mt.Equal(t, "remembered form", gjson.GetBytes(server.Requests()[len(c.replies)].Body, "[tool_choice,tools.#.function.name,messages.#]").Raw, c.form)
	}

	stubborn := openaitest.New(t, openaitest.Sequence(chatter))
	mt.WantNotice(t, modelAt(t, stubborn.URL, openai.Options{}), request, "did not use the tool")
	mt.Equal(t, "requests", len(stubborn.Requests()), 2)
}

func TestTheHarnesssOwnMessagesGetWhatEachProviderDemands(t *testing.T) {
	for provider, c := range map[string]struct {
		status           int
		refusal, demands string
	}{
		"Gemini":   {400, "Function call is missing a thought_signature in functionCall parts.", `messages.5.tool_calls.0.extra_content.google.thought_signature`},
		"DeepSeek": {400, "The `reasoning_content` in the thinking mode must be passed back to the API.", "messages.5.reasoning_content"},
		"template": {500, "Conversation roles must alternate user/assistant/user/assistant/...", `messages.#(content%"first*second")`},
	} {
		server := openaitest.New(t, func(r *openaitest.Request) openaitest.Reply {
			if !gjson.GetBytes(r.Body, c.demands).Exists() {
				return openaitest.Error(c.status, "", c.refusal)
			}
			return openaitest.Reply{Text: "ok"}
		})
		model := modelAt(t, server.URL, openai.Options{})
		mt.Ask(t, model, mt.Awkward())
		mt.Ask(t, model, mt.Awkward())
		mt.Equal(t, provider+" requests", len(server.Requests()), 3)
	}
}

func TestTheLowerOutputLimitIsSent(t *testing.T) {
	for _, c := range [][3]int{{0, 0, 0}, {100, 0, 100}, {0, 50, 50}, {100, 50, 50}, {100, 200, 100}} {
		server := openaitest.New(t, openaitest.Sequence(openaitest.Reply{Text: "ok"}))
		request := mt.Question("hi")
		request.MaxOutputTokens = c[1]
		mt.Ask(t, modelAt(t, server.URL, openai.Options{MaxOutputTokens: c[0]}), request)
		mt.Equal(t, fmt.Sprint(c), int(gjson.GetBytes(server.Requests()[0].Body, "max_tokens").Int()), c[2])
	}
}

func TestUsageIsTheProvidersOrAnEstimate(t *testing.T) {
	answer := openaitest.Delta(`{"content":"`+strings.Repeat("x", 400)+`"}`, "stop")
	usage := openaitest.Data(`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":3}}}`)
	server := openaitest.New(t, openaitest.Sequence(openaitest.Reply{Raw: []string{answer, usage}}, openaitest.Reply{Raw: []string{answer}}))
	model := modelAt(t, server.URL, openai.Options{})
	request := agent.Request{Messages: []agent.Message{mt.User(strings.Repeat("y", 4000))}}
	reply, _ := mt.Ask(t, model, request)
	mt.Equal(t, "reported", reply.Usage, agent.Usage{Input: 9, CachedInput: 4, CacheWrite: 3, Output: 2})
	mt.Equal(t, "model", reply.Model, "deployment")
	reply, _ = mt.Ask(t, model, request)
	mt.Equal(t, "estimated hundreds", [2]int{reply.Usage.Input / 100, reply.Usage.Output / 100}, [2]int{10, 1})
}
