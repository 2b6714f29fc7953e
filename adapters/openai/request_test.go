package openai

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

var ok = openaitest.Reply{Text: "ok"}

func awkwardRequest() agent.Request {
	return agent.Request{Instructions: "Be brief.", Tools: []*agent.Tool{tool("shop", "list", "")}, Messages: []agent.Message{
		{Role: agent.RoleUser},
		{Role: agent.RoleAssistant},
		{Role: agent.RoleUser, Text: "<look>\n\xff", Images: []agent.File{{MediaType: "image/png", Data: []byte("PNG")}}},
		{Role: agent.RoleAssistant, Calls: []agent.ToolCall{
			{ID: "aaaaaaaa1", Name: "made.up tool", Arguments: `{"n":`}, {ID: "aaaaaaaa2", Name: "shop__list", Arguments: `{"n":1}`},
		}},
		{Role: agent.RoleTool, CallID: "aaaaaaaa1", Text: "no such tool", IsError: true},
		{Role: agent.RoleTool, CallID: "aaaaaaaa2"},
		{Role: agent.RoleUser, Text: "and?"},
	}}
}

func TestAnAwkwardHistoryIsSentInAFormThatProvidersTake(t *testing.T) {
	server := serve(t, ok)
	ask(t, connect(t, server, Options{}), awkwardRequest())
	want := []openaitest.Message{
		{Role: "system", Text: "Be brief."},
		{Role: "user", Text: "(empty message)"},
		{Role: "assistant", Text: "(no answer)"},
		{Role: "user", Text: "<look>\n\uFFFD", Images: []string{"data:image/png;base64,UE5H"}},
		{Role: "assistant", Calls: []openaitest.Call{
			{ID: "aaaaaaaa1", Name: "made_up_tool", Arguments: "{}"}, {ID: "aaaaaaaa2", Name: "shop__list", Arguments: `{"n":1}`},
		}},
		{Role: "tool", CallID: "aaaaaaaa1", Text: "Error: no such tool"},
		{Role: "tool", CallID: "aaaaaaaa2", Text: "(no output)"},
		{Role: "user", Text: "and?"},
	}
	if got := wantRequests(t, server, 1)[0].Messages; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestRequestsOnlyGrowAtTheEndEvenAcrossRestarts(t *testing.T) {
	server := serve(t, ok)
	ask(t, connect(t, server, Options{}), awkwardRequest())
	longer := awkwardRequest()
	longer.Messages = append(longer.Messages, agent.Message{Role: agent.RoleUser, Text: strings.Repeat("more ", 10_000)})
	ask(t, connect(t, server, Options{}), longer)
	requests := wantRequests(t, server, 2)
	if !bytes.HasPrefix(requests[1].Body, bytes.TrimSuffix(requests[0].Body, []byte("]}"))) {
		t.Errorf("the second request does not start with the first, %s", requests[0].Body)
	}
}

func TestSettingsSuitTheProvider(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		want    string
	}{
		"nothing optional":  {Options{Model: "m"}, ``},
		"OpenAI":            {Options{Model: "m", MaxOutputTokens: 9, ReasoningEffort: "low"}, `,"max_completion_tokens":9,"reasoning_effort":"low"`},
		"Azure":             {Options{Model: "m", MaxOutputTokens: 9, BaseURL: "https://x.openai.azure.com/openai/v1"}, `,"max_completion_tokens":9`},
		"elsewhere":         {Options{Model: "m", MaxOutputTokens: 9, Temperature: new(0.0), BaseURL: "https://example.com"}, `,"temperature":0,"max_tokens":9`},
		"tools need none":   {Options{Model: "gpt-5.6-sol", API: "chat"}, `,"reasoning_effort":"none"`},
		"OpenRouter Claude": {Options{Model: "anthropic/claude", BaseURL: "https://openrouter.ai/api/v1"}, `,"cache_control":{"type":"ephemeral"}`},
	} {
		model, err := New(c.options)
		if err != nil {
			t.Fatal(err)
		}
		x := model.begin(hello)
		got := x.appendChatSettings(x.openBody(hello, nil), true)
		if strings.Replace(string(got), `,"stream_options":{"include_usage":true}`, "", 1) != `{"model":"`+c.options.Model+`","stream":true`+c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTheLibrarysRulesAboutModelNamesRefuseNothing(t *testing.T) {
	server := serve(t, ok)
	model := connect(t, server, Options{MaxOutputTokens: 9, Temperature: new(0.5)})
	for i, name := range []string{"o3-local", "gpt-6-astra", "davinci"} {
		ask(t, model.WithModel(name), awkwardRequest())
		if got := server.Requests()[i].Model; got != name {
			t.Errorf("asked %s, want %s", got, name)
		}
	}
}

func TestBaseURLsAsPeopleWriteThem(t *testing.T) {
	for suffix, query := range map[string]string{"/": "", "/chat/completions": "", "?api-version=preview": "api-version=preview"} {
		server := serve(t, ok)
		ask(t, connect(t, server, Options{BaseURL: server.URL + suffix}), hello)
		if got := server.Requests()[0].URL.RawQuery; got != query {
			t.Errorf("%s: the query is %q", suffix, got)
		}
	}
	if _, err := New(Options{Model: "m", BaseURL: "localhost:11434"}); err == nil {
		t.Error("a base URL with no scheme was accepted")
	}
}

func TestARefusedFormIsChangedAndRemembered(t *testing.T) {
	for refusal, c := range map[string]struct {
		refuses  string
		requests int
	}{
		"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.": {`"max_tokens"`, 3},
		"'temperature' does not support 0.5 with this model":                        {`"temperature"`, 3},
		"Unknown name stream_options":                                               {`"stream_options"`, 3},
		"Unexpected role 'user' after role 'tool'":                                  {`(no output)"},{"role":"user"`, 3},
		"For tools, use /v1/responses or set reasoning_effort to 'none'":            {`:9,"tools"`, 3},
		"This model does not support image input":                                   {`"image_url"`, 4},
	} {
		t.Run(refusal, func(t *testing.T) {
			server := openaitest.New(t, func(request *openaitest.Request) openaitest.Reply {
				if bytes.Contains(request.Body, []byte(c.refuses)) {
					return openaitest.Error(400, "unsupported", refusal)
				}
				return ok
			})
			model := connect(t, server, Options{MaxOutputTokens: 9, Temperature: new(0.5)})
			ask(t, model, awkwardRequest())
			ask(t, model, awkwardRequest())
			wantRequests(t, server, c.requests)
		})
	}
}

func TestProviderFieldsGoBackUnchangedAndOnlyToTheirOrigin(t *testing.T) {
	const call = `{"tool_calls":[{"index":0,"id":"x","function":{"name":"a","arguments":"{}"}}]}`
	const signature = `{"google":{"thought_signature":"c2ln"}}`
	for name, c := range map[string]struct {
		deltas     []string
		path, want string
	}{
		"DeepSeek":   {[]string{`{"reasoning_content":"a "}`, `{"reasoning_content":"b"}`, call}, "[reasoning_content,reasoning]", `["a b"]`},
		"Groq":       {[]string{`{"reasoning":"a"}`, call}, "{reasoning_content,reasoning}", `{"reasoning":"a"}`},
		"OpenRouter": {[]string{`{"reasoning_details":[{"z":1,"a":2}]}`, `{"reasoning_details":[{"data":"x"}]}`, call}, "reasoning_details", `[{"z":1,"a":2},{"data":"x"}]`},
		"Gemini":     {[]string{call, `{"tool_calls":[{"index":1,"extra_content":` + signature + `}]}`}, "tool_calls.#.extra_content", "[" + signature + "]"},
	} {
		t.Run(name, func(t *testing.T) {
			var events []string
			for _, fields := range c.deltas {
				events = append(events, delta(fields))
			}
			server, elsewhere := serve(t, raw(append(events, finish("tool_calls"))...), ok), serve(t, ok)
			reply := ask(t, connect(t, server, Options{}), hello)
			if reply.Text != "" || len(reply.Calls) != 1 {
				t.Fatalf("got %+v", reply)
			}
			reply.Calls[0].ID = "aaaaaaaa1"
			stored, _ := json.Marshal([]agent.Message{
				{Role: agent.RoleAssistant, Calls: reply.Calls, Provider: reply.Provider},
				{Role: agent.RoleTool, CallID: "aaaaaaaa1", Text: "done"},
			})
			var next agent.Request
			if err := json.Unmarshal(stored, &next.Messages); err != nil {
				t.Fatal(err)
			}

			restarted := connect(t, server, Options{})
			ask(t, restarted, next)
			ask(t, restarted.WithModel("other"), next)
			ask(t, connect(t, elsewhere, Options{}), next)
			requests := append(wantRequests(t, server, 3)[1:], elsewhere.Requests()...)
			if got := gjson.GetBytes(requests[0].Body, "messages.0").Get(c.path).Raw; got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			for _, request := range requests[1:] {
				if body := string(request.Body); strings.Contains(body, "reasoning") || strings.Contains(body, "extra_content") {
					t.Errorf("another model got %s", body)
				}
			}
		})
	}
}
