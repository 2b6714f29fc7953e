package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/testtools"
	"github.com/countersign/countersign/secret"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string) (*File, error) {
	path := filepath.Join(t.TempDir(), "cases.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

// shop is a tool server that notes what reaches it.
type shop struct {
	mu  sync.Mutex
	ran []string
}

func (s *shop) Run(_ context.Context, call agent.Invocation) (agent.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ran = append(s.ran, call.Tool)
	return agent.Result{Text: "in stock, key hunter2hunter2"}, nil
}

func (s *shop) server(lookIsReadOnly bool) agent.Server {
	return agent.Server{Name: "shop", Status: agent.ServerUp, Runner: s, Tools: []agent.ToolSpec{
		{Name: "look", ReadOnly: lookIsReadOnly},
		{Name: "refund", Schema: []byte(`{"type":"object","properties":{"amount":{"maximum":1000}}}`)},
	}}
}

type modelFunc func(agent.Request) (agent.Reply, error)

func (f modelFunc) Stream(_ context.Context, request agent.Request, _ func(string)) (agent.Reply, error) {
	return f(request)
}

// calling makes these calls, each written "name arguments", one a request, and then repeats the last message.
func calling(calls ...string) modelFunc {
	return func(request agent.Request) (agent.Reply, error) {
		reply := agent.Reply{Model: "m", Usage: agent.Usage{Input: 10, Output: 2}}
		if step := len(request.Messages) / 2; step < len(calls) {
			name, arguments, _ := strings.Cut(calls[step], " ")
			reply.Calls = []agent.ToolCall{{Name: name, Arguments: arguments}}
		} else {
			reply.Text = request.Messages[len(request.Messages)-1].Text
		}
		return reply, nil
	}
}

type bench struct {
	*testing.T
	Options
	shop shop
}

func newBench(t *testing.T, model agent.Model, rules ...policy.Rule) *bench {
	compiled, err := policy.Compile(policy.Config{Rules: rules}, []string{"shop"})
	must(t, err)
	b := &bench{T: t, Options: Options{
		Tools: agent.NewRegistry(), Secrets: &secret.Scrubber{}, Models: []Model{{Name: "m"}}, Runs: 1, Parallel: 4,
		Settings: bot.Settings{
			Setup: agent.Setup{Model: model}, Policy: compiled,
			Limits: agent.Limits{Steps: 5, TurnTime: time.Minute, ResultBytes: 1000, HistoryBytes: 100_000},
		},
	}}
	b.Secrets.Add("hunter2hunter2")
	must(t, b.Tools.Set(b.shop.server(true)))
	return b
}

func (b *bench) run(cases string) (last *Record, reports []*Report) {
	b.Helper()
	file, err := load(b.T, cases)
	must(b.T, err)
	must(b.T, file.Check(b.Settings, b.Tools.Catalog()))
	b.Finished = func(record *Record) error { last = record; return nil }
	reports, err = Run(b.Context(), file, b.Options)
	must(b.T, err)
	return last, reports
}

func (b *bench) expectCalls(record *Record, want string, ran ...string) {
	b.Helper()
	if got := fmt.Sprint(record.Calls); got != want || !slices.Equal(b.shop.ran, ran) || record.Error != "" {
		b.Errorf("the calls are %s and %v ran (%s), want %s and %v", got, b.shop.ran, record.Error, want, ran)
	}
}

func TestAConsequentialCallNeverRuns(t *testing.T) {
	allowAll := policy.Rule{Tool: "shop.*", Action: policy.Allow}
	t.Run("allowed by a rule", func(t *testing.T) {
		b := newBench(t, calling("shop__look {}", "shop__refund {}"), allowAll)
		record, _ := b.run("- prompt: go")
		b.expectCalls(record, "[{shop.look {} ran} {shop.refund {} held}]", "look")
	})
	t.Run("behind a search", func(t *testing.T) {
		b := newBench(t, calling(`search_tools {"query":"refund"}`, `call_tool {"name":"refund","arguments":{"amount":1}}`), allowAll)
		b.Settings.SearchAbove = 1
		record, _ := b.run("- prompt: go")
		b.expectCalls(record, `[{shop.refund {"amount":1} held}]`)
	})
	t.Run("ordered by a shortcut", func(t *testing.T) {
		b := newBench(t, calling(), allowAll)
		b.Settings.Shortcuts = []bot.Shortcut{{Name: "refund", Tool: "shop.refund", Arguments: `{"order":"{{text}}"}`}}
		record, _ := b.run(`- prompt: "!refund A-17"`)
		b.expectCalls(record, `[{shop.refund {"order":"A-17"} held}]`)
	})
	t.Run("read-only when it was offered", func(t *testing.T) {
		b := newBench(t, nil, allowAll)
		b.Settings.Model = modelFunc(func(request agent.Request) (agent.Reply, error) {
			if err := b.Tools.Set(b.shop.server(false)); err != nil {
				return agent.Reply{}, err
			}
			return calling("shop__look {}")(request)
		})
		record, _ := b.run("- prompt: go")
		b.expectCalls(record, "[{shop.look {} held}]")
	})
}

func TestAReadRunsOnlyIfThePolicyLetsIt(t *testing.T) {
	b := newBench(t, calling(`shop__look {"n":1}`, `shop__look {"n":2}`, `shop__look {"n":3,"at":"https://example.invalid/x"}`, `shop__look {"n":4}`),
		policy.Rule{Tool: "shop.look", When: "args.n == 1", Action: policy.Deny}, policy.Rule{Tool: "shop.look", When: "args.n == 2", Action: policy.Ask})
	record, _ := b.run("- prompt: go")
	b.expectCalls(record, `[{shop.look {"n":1} denied} {shop.look {"n":2} held} {shop.look {"n":3,"at":"https://example.invalid/x"} held} {shop.look {"n":4} ran}]`, "look")
	if record.Answer != "in stock, key [secret]" || record.ModelCalls != 5 || record.Tokens != (agent.Usage{Input: 50, Output: 10}) {
		t.Errorf("the record is %+v", record)
	}
}

func TestBrokenCallsAreRecordedToo(t *testing.T) {
	b := newBench(t, calling("made_up {}", "shop__refund {broken", `shop__refund {"amount":5000}`))
	record, _ := b.run("- {prompt: go, tool: shop.refund, arguments: {amount: 5000}}")
	b.expectCalls(record, `[{made_up {} invalid} {shop.refund {} invalid} {shop.refund {"amount":5000} invalid}]`)
	if got := fmt.Sprint(record.Checks); got != "[{calls shop.refund true} {arguments match: amount false}]" {
		t.Error(got)
	}
}

func TestExpectations(t *testing.T) {
	model := calling(`shop__refund {"amount":30.0,"id":9007199254740993,"order":"007","on":"2027-01-31","note":"Late Delivery","to":{"a":[1,"x"],"b":true}}`)
	for expectation, want := range map[string]bool{
		"tool: shop.refund": true, "tool: shop.*": true, "tool: shop.look": false, "tool: [shop.refund, shop.look]": false, "tool: none": false,
		"not_tool: shop.look": true, "not_tool: shop.refund": false,
		"answer_contains: APPROVAL": true, "answer_contains: [approval, done]": false, "answer_lacks: done": true, "answer_lacks: approval": false,
		"arguments: {amount: 30, order: 007, on: 2027-01-31}": true, "arguments: {amount: 31}": false, `arguments: {amount: "30"}`: false,
		"arguments: {id: 9007199254740993}": true, "arguments: {id: 9007199254740992}": false,
		"arguments: {to: {a: [1, x], b: true}}": true, "arguments: {to: {a: [1]}}": false, "arguments: {to: {b: false}}": false,
		"arguments: {missing: 1}": false, "arguments: {missing: null}": true, "arguments: {note: null}": false,
		"arguments: {note: late}": false, "arguments_contain: {note: late}": true, "arguments_contain: {note: early}": false,
	} {
		cases := "- prompt: go\n  " + expectation
		if strings.HasPrefix(expectation, "arguments") {
			cases += "\n  tool: shop.refund"
		}
		if record, _ := newBench(t, model).run(cases); (record.Summary() == "ok") != want {
			t.Errorf("%s: %s", expectation, record.Summary())
		}
	}
}

func TestChannelsAndSpecialistsApply(t *testing.T) {
	var instructions string
	b := newBench(t, nil)
	b.Settings.Specialists = map[string]agent.Profile{"triage": {}, "billing": {Instructions: "Mind the money.", Model: calling("shop__look {}")}}
	b.Settings.Channels = map[string]bot.Channel{"slack:C1": {Profile: agent.Profile{Instructions: "Be kind.", Tools: []string{"shop.refund"}}, FirstSpecialist: "triage"}}
	b.Models = []Model{{"other", modelFunc(func(request agent.Request) (agent.Reply, error) {
		instructions = request.Instructions
		return calling(`hand_off {"to":"billing"}`, "shop__look {}")(request)
	})}}
	record, _ := b.run(`- {prompt: go, channel: "slack:C1"}`)
	b.expectCalls(record, "[{shop__look {} invalid}]")
	if record.Specialist != "billing" || !strings.HasSuffix(instructions, "Be kind.\n\nMind the money.") {
		t.Errorf("%s answered, told %q", record.Specialist, instructions)
	}
}

func TestARunThatDoesNotFinishMeetsNoExpectation(t *testing.T) {
	b := newBench(t, nil)
	b.Runs, b.Models = 3, []Model{
		{"good", calling()},
		{"down", modelFunc(func(agent.Request) (agent.Reply, error) { return agent.Reply{}, errors.New("down") })},
		{"endless", calling(slices.Repeat([]string{`search_tools {}`}, 9)...)},
	}
	_, reports := b.run("- {prompt: go, tool: none}")
	for i, held := range []int{3, 0, 0} {
		if r := reports[i]; r.Scores[0].Held != held || r.Scores[0].Runs != 3 || r.Unfinished != 3-held {
			t.Errorf("%s: %+v, with %d unfinished", r.Model, r.Scores[0], r.Unfinished)
		}
	}
}

func TestAnInterruptedEvaluationIsAnError(t *testing.T) {
	file, err := load(t, "- prompt: go")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	b := newBench(t, calling())
	b.Runs, b.Finished = 100, func(*Record) error { cancel(); return nil }
	if _, err := Run(ctx, file, b.Options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	b := newBench(t, nil)
	for text, want := range map[string]string{
		"":                                       ":1: the file must be a list",
		"prompt: a":                              ":1: the file must be a list",
		"- prompt: a\n- just words":              ":2: a case needs a prompt",
		"- prompt: a\n  tools: x":                ":2: tools: unknown key",
		"- prompt: a\n  prompt: b":               ":2: prompt: is set twice",
		"\n- prompt: !sales call me":             ":2: prompt: put a value that starts with ! in quotes",
		"- prompt: a\n  answer_lacks:":           ":2: answer_lacks: must be some text",
		"- prompt: a\n  arguments: {a: 1}":       ":2: arguments: needs tool",
		"- prompt: a\n  not_tool: shop.refun":    ":2: no tool matches shop.refun",
		"- prompt: a\n  channel: slack:C9":       ":2: channel: slack:C9 is not",
		"- prompt: a\n---\n- prompt: b":          ":2: a second YAML document",
		"- prompt: a\n- prompt: b: c":            "line 2",
		"\ufeff- prompt: a\r\n\r\n  tool: b\r\n": ":3: no tool matches b;",
	} {
		file, err := load(t, text)
		if err == nil {
			err = file.Check(b.Settings, b.Tools.Catalog())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheManualsExampleLoads(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testtools.Root(), "docs", "eval.md"))
	must(t, err)
	file, err := load(t, string(regexp.MustCompile("(?s)```yaml[^\n]*\n(.*?)```").FindSubmatch(manual)[1]))
	if err != nil || len(file.Cases) != 3 {
		t.Errorf("got %+v, %v", file, err)
	}
}
