package demo_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/mcp"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/internal/demo"
)

// TestMain lets the test binary be the demo's stdio child.
func TestMain(m *testing.M) {
	outbox := os.Getenv("DEMO_TEST_OUTBOX")
	if outbox == "" {
		os.Exit(m.Run())
	}
	if err := demo.ServeTools(context.Background(), os.Stdin, os.Stdout, outbox); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func startShop(t *testing.T) (catalog *agent.Catalog, outbox string) {
	t.Helper()
	outbox = filepath.Join(t.TempDir(), "new", "outbox.jsonl")
	registry := agent.NewRegistry()
	config := mcp.ServerConfig{Name: "shop", Command: os.Args[0], TrustHints: true, Env: map[string]string{"DEMO_TEST_OUTBOX": outbox}}
	t.Cleanup(mcp.Start(registry, []mcp.ServerConfig{config}, mcp.Options{Log: slog.New(slog.DiscardHandler)}).Close)
	for catalog = registry.Catalog(); catalog.Server("shop").Status == agent.ServerConnecting; catalog = registry.Catalog() {
		<-catalog.Replaced()
	}
	if len(catalog.Tools) != 4 {
		t.Fatalf("the shop has %d tools: %s", len(catalog.Tools), catalog.Servers[0].Problem)
	}
	return catalog, outbox
}

func said(text string) agent.Message {
	return agent.Message{Role: agent.RoleUser, Text: agent.Byline(agent.Person{ID: "terminal:me", Name: "GitHub refund"}, time.Now()) + "\n" + text}
}

func ask(t *testing.T, tools []*agent.Tool, messages ...agent.Message) agent.Reply {
	t.Helper()
	streamed := ""
	reply, err := demo.Model{}.Stream(t.Context(), agent.Request{Messages: messages, Tools: tools}, func(soFar string) {
		if !strings.HasPrefix(soFar, streamed) || soFar == streamed {
			t.Errorf("%q does not extend %q", soFar, streamed)
		}
		streamed = soFar
	})
	if err != nil || streamed != reply.Text {
		t.Fatalf("streamed %q, answered %q, %v", streamed, reply.Text, err)
	}
	return reply
}

// converse plays one turn, running every call that the model makes.
func converse(t *testing.T, catalog *agent.Catalog, text string) string {
	t.Helper()
	reply := ask(t, catalog.Tools, said(text))
	if len(reply.Calls) == 0 {
		return reply.Text
	}
	messages := []agent.Message{said(text), {Role: agent.RoleAssistant, Calls: reply.Calls}}
	for _, call := range reply.Calls {
		tool := catalog.Tool(call.Name)
		arguments, err := agent.ParseArguments(call.Arguments)
		if err != nil || tool.Validate(arguments) != nil {
			t.Fatalf("%s does not take %s", call.Name, call.Arguments)
		}
		result, err := tool.Runner.Run(t.Context(), agent.Invocation{Tool: tool.Name, Arguments: arguments})
		if err != nil {
			t.Fatal(err)
		}
		messages = append(messages, agent.Message{Role: agent.RoleTool, Text: result.Text, IsError: result.IsError})
	}
	return ask(t, catalog.Tools, messages...).Text
}

func TestOnlyTheReadingToolsAreReadOnly(t *testing.T) {
	catalog, _ := startShop(t)
	for _, tool := range catalog.Tools {
		if tool.ReadOnly != strings.HasPrefix(tool.Name, "get_") {
			t.Errorf("%s: read-only is %t", tool.Name, tool.ReadOnly)
		}
	}
}

func TestAConversationWithTheShop(t *testing.T) {
	catalog, outbox := startShop(t)
	for _, turn := range [][2]string{
		{demo.Suggestions[0], "(Sample data.) This week in"},
		{demo.Suggestions[1], "up to the amount that was paid"},
		{demo.Suggestions[2], "Refunded $40.00 on order 1002. $49.50 of the $89.50"},
		{demo.Suggestions[3], outbox},
		{"let the owner know: refund $5 on order 1001\nis due", outbox},
		{"any GitHub news, and what about shipping?", "went out.\n\n(Sample data.) The shipping page"},
		{"what is the refund policy?", "The refunds page"},
		{"refund $49.51 on order 1002", "failure: only $49.50"},
		{"please refund order #1002, 49.50 dollars.", "$0.00 of the $89.50"},
		{"refund $1,500 on order 1004 because 2 lamps did not work", "Refunded $1500.00"},
		{"refund $1 on order 9", `no order "9"`},
		{"refund $0 on order 1001", "above zero"},
		{"refund $0.001 on order 1001", "whole cents"},
		{"refund order 1001", "I need one amount and one order"},
		{"refund -$5 on order 1001", "I need"},
		{"refund $5k on order 1001", "I need"},
		{"refund 4,50 on order 1001", "I need"},
		{"don't refund $5 on order 1001", "I need"},
		{"tell the owner", "What should I tell"},
		{"hello", strings.Join(demo.Suggestions, "\n- ")},
	} {
		if answer := converse(t, catalog, turn[0]); !strings.Contains(answer, turn[1]) {
			t.Errorf("%q was answered %q, want %q", turn[0], answer, turn[1])
		}
	}
	letters, err := os.ReadFile(outbox)
	if lines := strings.Split(strings.TrimSpace(string(letters)), "\n"); err != nil || len(lines) != 2 ||
		!strings.Contains(lines[0], `"message":"the checkout page is slow"`) {
		t.Errorf("the outbox holds %q, %v", letters, err)
	}
}

func TestTheModelRepeatsWhatTheHarnessSaysAndCallsNothingAgain(t *testing.T) {
	for _, outcome := range []string{"Denied by the requester, not run.", "Interrupted, outcome unknown."} {
		reply := ask(t, nil, said(demo.Suggestions[2]), agent.Message{Role: agent.RoleAssistant},
			agent.Message{Role: agent.RoleTool, Text: outcome, IsError: true, FromHarness: true})
		if reply.Text != outcome || len(reply.Calls) > 0 {
			t.Errorf("got %+v, want %q", reply, outcome)
		}
	}
}

func TestTheModelCallsOnlyToolsThatAreOffered(t *testing.T) {
	if reply := ask(t, nil, said(demo.Suggestions[0])); len(reply.Calls) > 0 || !strings.Contains(reply.Text, "not available") {
		t.Errorf("got %+v", reply)
	}
}
