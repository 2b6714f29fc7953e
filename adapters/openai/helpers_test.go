package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const maxAttempts = 4

var hello = agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "hi"}}}

func serve(t testing.TB, replies ...openaitest.Reply) *openaitest.Server {
	return openaitest.New(t, openaitest.Sequence(replies...))
}

func connect(t testing.TB, server *openaitest.Server, options Options) *Model {
	t.Helper()
	options.Model = cmp.Or(options.Model, "test-model")
	options.BaseURL = cmp.Or(options.BaseURL, server.URL)
	options.RetryDelay = cmp.Or(options.RetryDelay, time.Millisecond)
	model, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

func ask(t testing.TB, model *Model, request agent.Request) agent.Reply {
	t.Helper()
	reply, err := model.Stream(t.Context(), request, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func raw(events ...string) openaitest.Reply { return openaitest.Reply{Raw: events} }
func delta(fields string) string            { return openaitest.Delta(fields, "") }
func finish(reason string) string           { return openaitest.Delta("{}", reason) }

func tool(server, name, schema string) *agent.Tool {
	return &agent.Tool{
		ToolSpec: agent.ToolSpec{Name: name, Description: "Does " + name, Schema: json.RawMessage(schema)},
		Server:   server, ID: agent.ToolID(server + "." + name), ModelName: server + "__" + name,
	}
}

func captureLog() (*slog.Logger, *bytes.Buffer) {
	var log bytes.Buffer
	return slog.New(slog.NewTextHandler(&log, nil)), &log
}

func wantNotice(t *testing.T, err error, phrase string) {
	t.Helper()
	if notice, ok := errors.AsType[*agent.Notice](err); !ok || !strings.Contains(notice.Text, phrase) {
		t.Fatalf("got %v, want a notice with %q", err, phrase)
	}
}

func wantRequests(t *testing.T, server *openaitest.Server, count int) []*openaitest.Request {
	t.Helper()
	requests := server.Requests()
	if len(requests) != count {
		t.Fatalf("the server got %d requests, want %d; it refused %q", len(requests), count, server.Refusals())
	}
	return requests
}
