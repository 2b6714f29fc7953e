package openai_test

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/openai"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

func FuzzAnyStreamGivesAWholeReplyOrAnError(f *testing.F) {
	f.Add(openaitest.Delta(`{"content":"hi"}`, "") + ": ping\n\n" + openaitest.Delta(`{}`, "stop"))
	f.Add(openaitest.Delta(`{"tool_calls":[{"index":-1,"function":{"name":"a","arguments":{"b":1}}}]}`, "length"))
	f.Add(`{"choices":[{"message":{"content":"plain"},"finish_reason":"stop"}]}`)
	var stream atomic.Pointer[string]
	server := openaitest.Start(func(*openaitest.Request) openaitest.Reply { return openaitest.Reply{Raw: []string{*stream.Load()}} }, openaitest.Options{})
	defer server.Close()
	model, err := openai.New(openai.Options{Model: "m", BaseURL: server.URL, RetryDelay: time.Microsecond, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	defer model.Close()
	f.Fuzz(func(t *testing.T, raw string) {
		stream.Store(&raw)
		reply, err := model.Stream(t.Context(), agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "hi"}}}, nil)
		if len(reply.Calls) > 0 && (err != nil || reply.Truncated) {
			t.Fatalf("an unfinished reply has calls: %+v, %v", reply, err)
		}
	})
}
