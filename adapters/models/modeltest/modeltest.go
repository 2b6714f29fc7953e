// Package modeltest builds requests and histories for the tests of model adapters.
package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/agent"
)

// Tool takes one string, "id".
func Tool(name string) *agent.Tool {
	return &agent.Tool{ModelName: name, ID: agent.ToolID("shop." + name), Server: "shop", ToolSpec: agent.ToolSpec{
		Name: name, Description: "Does " + name + ".",
		Schema: json.RawMessage(`{"$schema":"x","type":"object","properties":{"id":{"type":"string"}}}`),
	}}
}

// User is a person's message.
func User(text string) agent.Message { return agent.Message{Role: agent.RoleUser, Text: text} }

// Question offers the tools "look" and "refund".
func Question(text string) agent.Request {
	return agent.Request{Instructions: "Be brief.", Messages: []agent.Message{User(text)}, Tools: []*agent.Tool{Tool("look"), Tool("refund")}}
}

// Continue adds a reply, and a result for each of its calls. The messages pass through JSON, as they
// do in a store while an approval waits.
func Continue(t testing.TB, request agent.Request, reply agent.Reply) agent.Request {
	t.Helper()
	added := []agent.Message{{Role: agent.RoleAssistant, Text: reply.Text, Calls: slices.Clone(reply.Calls), Provider: reply.Provider}}
	for i := range reply.Calls {
		id := agent.CallID(fmt.Sprintf("call%03d%02d", len(request.Messages), i))
		added[0].Calls[i].ID = id
		added = append(added, agent.Message{Role: agent.RoleTool, CallID: id, Text: "done"})
	}
	stored, err := json.Marshal(slices.Concat(request.Messages, added))
	request.Messages = nil
	if err = errors.Join(err, json.Unmarshal(stored, &request.Messages)); err != nil {
		t.Fatal(err)
	}
	return request
}

// Awkward has all that a transcript may hold and some provider dislikes: two user messages in a row,
// empty messages, another model's fields, and calls that the harness made, of tools not on offer.
func Awkward() agent.Request {
	request := Question("first")
	request.Messages = append(request.Messages,
		User("second"),
		agent.Message{Role: agent.RoleAssistant, Provider: &agent.ProviderFields{
			Origin: "other@elsewhere", Fields: json.RawMessage(`{"reasoning":"foreign","parts":[{"reasoning":{"foreign":1}}]}`),
		}},
		User(" "),
		agent.Message{Role: agent.RoleAssistant, Calls: []agent.ToolCall{
			{ID: "aaaaaaaa1", Name: "retired", Arguments: `{"n":12345678901234567890}`},
			{ID: "aaaaaaaa2", Name: "made up!", Arguments: `{"cut`},
		}},
		agent.Message{Role: agent.RoleTool, CallID: "aaaaaaaa1"},
		agent.Message{Role: agent.RoleTool, CallID: "aaaaaaaa2", Text: "no such tool", IsError: true},
		User("and now?"),
	)
	return request
}

// Ask fails the test unless the model answers. It also returns each text that was shown.
func Ask(t testing.TB, model agent.Model, request agent.Request) (reply agent.Reply, shown []string) {
	t.Helper()
	reply, err := model.Stream(t.Context(), request, func(soFar string) { shown = append(shown, soFar) })
	if err != nil {
		t.Fatal(err)
	}
	return reply, shown
}

// WantNotice fails the test unless the model gives no reply but a notice with these words.
func WantNotice(t testing.TB, model agent.Model, request agent.Request, words string) (logged string) {
	t.Helper()
	reply, err := model.Stream(t.Context(), request, nil)
	notice, ok := errors.AsType[*agent.Notice](err)
	if !ok || !strings.Contains(notice.Text, words) || len(reply.Calls) > 0 {
		t.Fatalf("got %+v and error %v, want a notice about %q", reply, err, words)
	}
	return notice.Error()
}

// Calls writes a reply's calls as "name{arguments}", with spaces between them.
func Calls(reply agent.Reply) string {
	calls := make([]string, len(reply.Calls))
	for i, call := range reply.Calls {
		calls[i] = call.Name + call.Arguments
	}
	return strings.Join(calls, " ")
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
