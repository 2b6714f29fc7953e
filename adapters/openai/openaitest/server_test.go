package openaitest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	goopenai "github.com/sashabaranov/go-openai"
)

func TestItRefusesWhatProvidersRefuse(t *testing.T) {
	const user, result = `{"role":"user","content":"hi"}`, `{"role":"tool","tool_call_id":"1","content":"done"}`
	call := func(name, arguments string) string {
		return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":%q,"arguments":%q}}]}`, name, arguments)
	}
	history := func(messages ...string) string { return `"messages":[` + strings.Join(messages, ",") + `]` }
	tools := func(list string) string { return history(user) + `,"tools":[` + list + `]` }
	schema := func(parameters string) string {
		return tools(`{"function":{"name":"a","parameters":` + parameters + `}}`)
	}
	for reason, fields := range map[string]string{
		"have none":            history(user, call("a", "{}"), user, result),
		"answers no open":      history(user, call("a", "{}"), result, result),
		"not a JSON object":    history(user, call("a", `{"n":`), result),
		`"a.b" does not match`: history(user, call("a.b", "{}"), result),
		"content is required":  history(user, call("a", "{}"), `{"role":"tool","tool_call_id":"1"}`),
		"must come first":      history(user, `{"role":"system","content":"x"}`),
		"is repeated":          tools(`{"function":{"name":"a"}},{"function":{"name":"a"}}`),
		"empty array":          tools(""),
		"array too long":       tools(strings.Repeat(`{},`, maxTools) + `{}`),
		"the root needs":       schema(`{"type":"object"}`),
		`may not have "oneOf"`: schema(`{"type":"object","properties":{},"oneOf":[]}`),
		"missing items":        schema(`{"type":"object","properties":{"a":{"anyOf":[{"type":"array"}]}}}`),
	} {
		t.Run(reason, func(t *testing.T) {
			server := New(t, Sequence(Reply{Text: "ok"}))
			response, err := http.Post(server.URL+"/chat/completions", "application/json", strings.NewReader(`{"model":"m",`+fields+`}`))
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if refusals := server.Refusals(); response.StatusCode != http.StatusBadRequest || !strings.Contains(fmt.Sprint(refusals), reason) {
				t.Errorf("got %s, %q", response.Status, refusals)
			}
		})
	}
}

func TestAnOrdinaryClientReadsItStreamedOrNot(t *testing.T) {
	server := New(t, func(request *Request) Reply {
		return Reply{Text: request.LastUserText(), Chunks: 3, Calls: []Call{{Name: "a", Arguments: `{"n":1}`}}}
	})
	config := goopenai.DefaultConfig("key")
	config.BaseURL = server.URL
	client := goopenai.NewClientWithConfig(config)
	request := goopenai.ChatCompletionRequest{Model: "m", Messages: []goopenai.ChatCompletionMessage{{Role: "user", Content: "echo"}}}

	whole, err := client.CreateChatCompletion(t.Context(), request)
	if err != nil || whole.Choices[0].Message.Content != "echo" || whole.Choices[0].Message.ToolCalls[0].Function.Name != "a" {
		t.Fatalf("got %+v, %v", whole, err)
	}
	stream, err := client.CreateChatCompletionStream(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	var got strings.Builder
	for chunk, err := stream.Recv(); err == nil; chunk, err = stream.Recv() {
		choice := chunk.Choices[0]
		got.WriteString(choice.Delta.Content + string(choice.FinishReason))
		for _, call := range choice.Delta.ToolCalls {
			got.WriteString(call.Function.Name + call.Function.Arguments)
		}
		got.WriteString("|")
	}
	if got.String() != `e|c|ho|a|{"n|":1}|tool_calls|` {
		t.Errorf("got %s", &got)
	}
}
