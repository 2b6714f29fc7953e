package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/rig"
)

// useOwnTools lets "own name {…}" call one of the harness's tools, which have no server.
func (w *world) useOwnTools() {
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if call, ok := strings.CutPrefix(said(request), "own "); ok && request.Last().Role == "user" {
			name, arguments, _ := strings.Cut(call, " ")
			return openaitest.Reply{Calls: []openaitest.Call{{Name: name, Arguments: arguments}}}
		}
		return w.obey(request)
	})
}

func TestLargeCatalogueIsSearchedAndTheRealToolMeetsThePolicy(t *testing.T) {
	w := newWorld(t, setup{config: refundRules + "tool_search: {pinned: [shop.read_note]}"})
	tools := w.shopTools()
	for i := range 150 {
		tools = append(tools, mcptest.Tool{Name: fmt.Sprint("filler_", i), Description: strings.Repeat("Lorem ipsum. ", 20)})
	}
	w.tools.SetTools(tools...)
	w.useOwnTools()
	w.serve()
	thread := w.ask(`own search_tools {"query":"refund an order"}`)
	w.see(thread, "shop__issue_refund")
	if names := w.lastRequest().ToolNames(); !slices.Equal(names, []string{"shop__read_note", "search_tools", "call_tool"}) {
		t.Errorf("the model was offered %s", names)
	}
	thread.Reply(w.ana, `own call_tool {"name":"shop__issue_refund","arguments":{"amount":500,"order":7}}`)
	w.see(thread, "order: got number, want string")
	thread.Reply(w.ana, `own call_tool {"name":"issue_refund","arguments":{"amount":500}}`)
	w.click(thread, w.bo, w.card(thread, "Approve", "Approve shop.issue_refund?"), "Approve")
	w.see(thread, `issue_refund did {"amount":500}`)
	if entry := w.audit()[0]; entry.Tool != "shop.issue_refund" || entry.Arguments.String() != `{"amount":500}` {
		t.Errorf("the audit log has %+v", entry)
	}
}

func TestHugeResultIsCutAndCanBePagedThrough(t *testing.T) {
	w := newWorld(t, setup{})
	w.tools.SetTools(mcptest.Tool{Name: "dump", ReadOnly: true, Handler: func(context.Context, mcptest.Call) (string, error) {
		return strings.Repeat("é", 20_000) + "needle" + strings.Repeat("x", 5_000_000), nil
	}})
	next := regexp.MustCompile(`call_id (\w+) and offset (\d+)`)
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		last := request.Last()
		if more := next.FindStringSubmatch(last.Text); strings.Contains(last.Text, "needle") {
			return openaitest.Reply{Text: "found it"}
		} else if more != nil {
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "read_result", Arguments: fmt.Sprintf(`{"call_id":%q,"offset":%s}`, more[1], more[2])}}}
		}
		return w.obey(request)
	})
	w.serve()
	thread := w.ask("call dump {}")
	w.see(thread, "found it")
	if w.settle(thread); len(w.lastRequest().Body) > 80_000 {
		t.Errorf("the next request has %d bytes", len(w.lastRequest().Body))
	}
}

func TestLongThreadIsSummarisedAndKeepsItsWaitingRequest(t *testing.T) {
	w := newWorld(t, setup{config: "limits: {history_bytes: 3000, turns_per_minute: 0}"})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if strings.Contains(request.Last().Text, "Write a summary") {
			return openaitest.Reply{Text: "The gist of it."}
		}
		return w.obey(request)
	})
	w.serve()
	thread := w.ask(`call write_note {"text":"patient"}`)
	card := w.card(thread, "Approve", "")
	for range 25 {
		w.settle(thread)
	}
	w.expectIn(w.lastRequest().Messages[1].Text, "The gist of it.", "waiting for approval", "patient")
	w.expectShown(thread, "gist", 0)
	w.click(thread, w.ana, card, "Approve")
	w.see(thread, `write_note did {"text":"patient"}`)
}

func TestFiftyParallelTurnsOnTwoReplicasStopAtTheBudget(t *testing.T) {
	w := newWorld(t, setup{store: "redis", config: `
limits: {turns_per_minute: 0}
model: {max_output_tokens: 1000}
prices: {fake: {input: 2, cached_input: 0.5, output: 10}}
budgets: {total: {cost: 0.1}}`})
	w.useModel(func(*openaitest.Request) openaitest.Reply {
		return openaitest.Reply{Text: "Paid for.", Usage: openaitest.Usage{Input: 600, CachedInput: 400, Output: 940}}
	})
	w.serve()
	w.serve()
	var threads []rig.Thread
	for range 50 {
		threads = append(threads, w.ask("spend"))
	}
	for _, thread := range threads {
		_, err := rig.WaitFor(w.ctx, thread, func(m rig.Message) bool {
			return m.Has("Paid for.") || m.Has("budget for the day is used up. It resets on")
		})
		w.must(err)
	}
	// Each request costs exactly a tenth of the budget.
	var total bot.Usage
	w.must(json.NewDecoder(strings.NewReader(w.output("usage", "--json", "--since", "1d"))).Decode(&total))
	if requests := len(w.model.Requests()); requests != 10 || total.Cost != 100_000 || total.CachedInput != 4000 {
		t.Errorf("%d requests, and the ledger has %+v", requests, total)
	}
	threads[0].Reply(w.ana, "!usage")
	w.expectIn(w.see(threads[0], "100% used").Text, "You, this day: 15400 tokens, costing 0.10")
	w.expectIn(w.output("usage"), w.id(w.ana), "0.10")
}

func TestPersonAndTurnBudgets(t *testing.T) {
	w := newWorld(t, setup{config: "budgets: {person: {tokens: 3000, per: month}, turn: {tokens: 1500}}"})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		return openaitest.Reply{Usage: openaitest.Usage{Input: 999, Output: 1}, Calls: []openaitest.Call{{Name: "shop__read_note", Arguments: fmt.Sprintf(`{"n":%d}`, len(request.Messages))}}}
	})
	w.serve()
	w.see(w.ask("loop"), "this turn has used up its budget")
	w.see(w.ask("loop"), "Your budget for the month is used up")
	w.see(w.chat.Mention(w.bo, w.channel, "loop"), "this turn has used up its budget")
	if requests := len(w.model.Requests()); requests != 5 {
		t.Errorf("the model was asked %d times", requests)
	}
}

func TestHandoffChangesTheSpecialistButNeverWidensRights(t *testing.T) {
	w := newWorld(t, setup{config: `
first_agent: triage
agents:
  triage: {instructions: Route it., tools: []}
  billing: {description: Refunds, instructions: Count twice., model: careful, tools: [shop.issue_refund, shop.write_note]}
channels: {"{desk}": {tools: [shop.write_note]}}`})
	w.useOwnTools()
	w.serve()
	thread := w.chat.Mention(w.ana, w.desk, "call write_note {}")
	w.see(thread, `no tool named "shop__write_note"`)
	thread.Reply(w.ana, `own hand_off {"to":"billing"}`)
	w.see(thread, "You are now billing")
	request := w.lastRequest()
	if request.Model != "careful" || !strings.HasSuffix(request.Messages[0].Text, "Count twice.") || !slices.Equal(request.ToolNames(), []string{"shop__write_note", "hand_off"}) {
		t.Errorf("%s got %q and %s", request.Model, request.Messages[0].Text, request.ToolNames())
	}
	thread.Reply(w.ana, refund("1"))
	w.see(thread, `no tool named "shop__issue_refund"`)
	thread.Reply(w.ana, "call write_note {}")
	w.card(thread, "Approve", "")
}

func TestCommandsGoStraightToTheirToolAndStillMeetThePolicy(t *testing.T) {
	w := newWorld(t, setup{config: `
commands:
  - {name: note, tool: shop.write_note, args: {text: "Note: {{text}}", copies: 2}}
  - {pattern: '(?i)where is order (\d+)', tool: shop.read_note, args: {order: "{{1}}"}}
  - {pattern: contact sales, tool: shop.issue_refund}`})
	w.serve()
	thread := w.ask(`!note a","purge":"yes`)
	card := w.card(thread, "Approve", "Note: a")
	if len(w.model.Requests()) > 0 {
		t.Error("the model was asked")
	}
	w.click(thread, w.ana, card, "Approve")
	w.see(thread, "Results:")
	w.expectCalls("write_note", `{"text":"Note: a\",\"purge\":\"yes","copies":2}`)
	w.see(w.ask("Where is order 42, please?"), `read_note did {"order":"42"}`)

	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if strings.Contains(string(request.Body), `"tool_choice":{"type":"function","function":{"name":"shop__issue_refund"}}`) {
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "shop__issue_refund", Arguments: "{}"}}}
		}
		return openaitest.Reply{Text: "I am not in the mood."}
	})
	w.card(w.ask("please contact sales"), "Approve", "shop.issue_refund")
}

func TestSchedulesAreApprovedListedAndCancelled(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		w.see(w.ask(`call builtin__schedule {"cron":"daily","prompt":"x"}`), "five fields")
		thread := w.ask(`call builtin__schedule {"cron":"0 9 * * 1-5","prompt":"post a digest"}`)
		w.click(thread, w.ana, w.card(thread, "Approve", "time_zone"), "Approve")
		cancel := regexp.MustCompile(`!unschedule \w+`).FindString(w.see(thread, "It first runs on").Text)
		thread.Reply(w.ana, "!schedules")
		w.expectIn(w.see(thread, "runs at").Text, "09:00", "post a digest")
		thread.Mention(w.bo, cancel)
		w.see(thread, "You have no schedule with that id")
		thread.Mention(w.ana, cancel)
		w.see(thread, "Cancelled the schedule")
	})
}

func TestFallbackAnswersInAnOutageAndTheLogNamesTheThread(t *testing.T) {
	w := newWorld(t, setup{config: "model: {fallback: {name: spare}}"})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if request.Model != "spare" {
			return openaitest.Error(503, "overloaded", "try later")
		}
		return w.obey(request)
	})
	process := w.serve()
	w.see(w.ask("confidential"), "The end.")
	_, err := process.WaitOutput(w.ctx, "its fallback answers.* thread=slack:"+w.channel)
	if w.must(err); strings.Contains(process.Output(), "confidential") {
		t.Error("the log has a message's text")
	}
}
