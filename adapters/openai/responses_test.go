package openai_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	mt "github.com/countersign/countersign/adapters/models/modeltest"
	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/adapters/openai"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	rt "github.com/countersign/countersign/adapters/openai/responsestest"
	"github.com/countersign/countersign/agent"
)

func modelAt(t *testing.T, url string, options openai.Options) *openai.Model {
	t.Helper()
	options.Model, options.BaseURL, options.RetryDelay = cmp.Or(options.Model, "deployment"), url, time.Millisecond
	model, err := openai.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

func overResponses(t *testing.T, replies ...rt.Reply) (*openai.Model, *rt.Server) {
	t.Helper()
	server := rt.New(t, replies...)
	return modelAt(t, server.URL, openai.Options{API: wire.Responses, ReasoningEffort: "low", MaxOutputTokens: 500}), server
}

func output(items ...string) rt.Reply { return rt.Reply{Items: items} }

func TestResponsesStoreNothingAndReplayTheirOutput(t *testing.T) {
	items := []string{rt.Reasoning("rs_1"), rt.Message("msg_1", "Hi"), rt.Call("fc_1", "look", `{"id":"1"}`), rt.Reasoning("rs_2"), rt.Call("fc_2", "refund", "{}")}
	model, server := overResponses(t, output(items...))
	request := mt.Question("hi")
	reply, shown := mt.Ask(t, model, request)
	mt.Equal(t, "shown", strings.Join(shown, "|"), "H|Hi")
	mt.Equal(t, "calls", mt.Calls(reply), `look{"id":"1"} refund{}`)
	mt.Equal(t, "usage", reply.Usage, agent.Usage{Input: 100, CachedInput: 60, CacheWrite: 30, Output: 9})

	request = mt.Continue(t, request, reply)
	mt.Ask(t, model.WithModel("deployment"), request)
	mt.Ask(t, model.WithModel("other"), request)
	seen := server.Seen()
	mt.Equal(t, "refusals", fmt.Sprint(seen.Refusals), "[]")
	mt.Equal(t, "settings", seen.Requests[1].Get("[store,include,tools.#.strict,reasoning,max_output_tokens,instructions]").Raw,
		`[false,["reasoning.encrypted_content"],[false,false],{"effort":"low"},500,"Be brief."]`)
	const allButCallID = "{id,type,role,status,phase,content,name,arguments,summary,encrypted_content}"
	for i, item := range items {
		mt.Equal(t, "item", seen.Requests[1].Get(fmt.Sprintf("input.%d|%s", i+1, allButCallID)).Raw, gjson.Get(item, allButCallID).Raw)
	}
	mt.Equal(t, "ids shown to another model", seen.Requests[2].Get("input.#.id").Raw, "[]")
}

func TestResponsesReplayWhatTheTranscriptSays(t *testing.T) {
	model, server := overResponses(t, output(rt.Message("m1", "A long text"), rt.Reasoning("rs"), rt.Call("fc", "look", `{"cut`)))
	reply, _ := mt.Ask(t, model, mt.Question("hi"))
	reply.Text, reply.Calls = "Short", nil
	request := mt.Continue(t, mt.Question("hi"), reply)
	request.Messages = append(request.Messages, mt.User("well?"))
	mt.Ask(t, model, request)
	mt.Equal(t, "refusals", fmt.Sprint(server.Seen().Refusals), "[]")
	mt.Equal(t, "texts", server.Seen().Requests[1].Get("input.#.content.0.text").Raw, `["Short","(no answer)"]`)
}

func TestResponsesTakeAwkwardHistoriesImagesAndAForcedCall(t *testing.T) {
	model, server := overResponses(t, output(rt.Call("fc", "look", "")))
	request := mt.Awkward()
	request.MustCall, request.MaxOutputTokens = "look", 1
	request.Messages[0].Images = []agent.File{{MediaType: "image/png", Data: []byte("png")}}
	mt.Ask(t, model, request)
	mt.Equal(t, "request", server.Seen().Requests[0].Get("[tool_choice,max_output_tokens,input.0.content.1.image_url]").Raw,
		`[{"type":"function","name":"look"},16,"data:image/png;base64,cG5n"]`)
}

func TestARefusalLeadsToResponsesOnce(t *testing.T) {
	server := rt.New(t, output(rt.Message("m", "ok")))
	model := modelAt(t, server.URL, openai.Options{})
	for range 10 {
		mt.Ask(t, model, mt.Question("hi"))
	}
	mt.Equal(t, "chat requests", server.Seen().ChatRequests, 1)
	mt.Equal(t, "connections are reused", server.Seen().Connections <= 5, true)

	mt.WantNotice(t, modelAt(t, server.URL, openai.Options{API: wire.Chat}), mt.Question("hi"), "model.api")
	mt.Equal(t, "requests to Responses", len(server.Seen().Requests), 10)
}

func TestAGatewayWithoutResponsesGetsToolsWithoutReasoning(t *testing.T) {
	server := openaitest.New(t, func(r *openaitest.Request) openaitest.Reply {
		if gjson.GetBytes(r.Body, "reasoning_effort").Str != "none" {
			return openaitest.Error(http.StatusBadRequest, "", rt.Referral)
		}
		return openaitest.Reply{Text: "ok"}
	})
	model := modelAt(t, server.URL, openai.Options{})
	mt.Ask(t, model, mt.Question("hi"))
	mt.Ask(t, model, mt.Question("hi"))
	mt.Equal(t, "requests", len(server.Requests()), 3)
}

func TestReasoningThatCannotReturnIsLeftOut(t *testing.T) {
	expired := strings.Replace(rt.Reasoning("old"), "sealed", "expired", 1)
	model, server := overResponses(t,
		rt.Reply{Refusal: "Encrypted content is not supported with this model."},
		output(`{"id":"bare","type":"reasoning","summary":[]}`, rt.Call("fc_0", "look", "{}")),
		output(expired, rt.Call("fc_1", "look", "{}")),
		output(rt.Reasoning("new"), rt.Call("fc_2", "look", "{}")))
	request := mt.Question("hi")
	for range 4 {
		reply, _ := mt.Ask(t, model, request)
		request = mt.Continue(t, request, reply)
	}
	seen := server.Seen()
	mt.Equal(t, "after bare reasoning", seen.Requests[2].Get("[include,input.#.id]").Raw, "[[]]")
	mt.Equal(t, "refusals", len(seen.Refusals), 1)
	mt.Equal(t, "ids at the end", seen.Requests[5].Get("input.#.id").Raw, `["new","fc_2"]`)
}

func TestUnfinishedResponsesRunNothing(t *testing.T) {
	const incomplete = `{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":%q}}}`
	atLimit := fmt.Sprintf(incomplete, "max_output_tokens")
	call := rt.Call("fc", "refund", "{}")
	for notice, reply := range map[string]rt.Reply{
		"cut off":        {Items: []string{call}, Ending: `{"type":"response.in_progress"}`},
		"output limit":   {Items: []string{rt.Message("m", "Hi"), strings.Replace(call, "completed", "incomplete", 1)}, Ending: atLimit},
		"content filter": {Items: []string{call}, Ending: fmt.Sprintf(incomplete, "content_filter")},
		"having trouble": {Items: []string{call}, Ending: `{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"oops"}}}`},
		"out of credit":  {Ending: `{"type":"error","error":{"code":"insufficient_quota","message":"pay up"}}`},
		"limiting":       {Ending: `{"type":"error","code":"rate_limit_exceeded","message":"slow down"}`},
	} {
		model, _ := overResponses(t, reply)
		mt.WantNotice(t, model, mt.Question("hi"), notice)
	}

	model, _ := overResponses(t, rt.Reply{Items: []string{rt.Message("m", "Hi")}, Ending: atLimit},
		rt.Reply{Ending: `{"type":"error","error":{"code":"context_length_exceeded","message":"too long"}}`})
	reply, _ := mt.Ask(t, model, mt.Question("hi"))
	mt.Equal(t, "truncated", reply.Truncated && reply.Text == "Hi", true)
	_, err := model.Stream(t.Context(), mt.Question("hi"), nil)
	mt.Equal(t, "overflow", errors.Is(err, agent.ErrContextOverflow), true)
}

func TestAResponseThatIsNotStreamedIsRead(t *testing.T) {
	model, _ := overResponses(t, rt.Reply{Ending: `{"object":"response","status":"completed","error":null,"output":[` +
		rt.Message("m", "Hi") + "," + rt.Call("fc", "look", "{}") + "]}"})
	reply, _ := mt.Ask(t, model, mt.Question("hi"))
	mt.Equal(t, "reply", reply.Text+" "+mt.Calls(reply), "Hi look{}")
}
