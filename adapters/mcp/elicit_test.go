package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/internal/testtools"
)

type askFunc = func(context.Context, agent.Question) (agent.Answer, error)

func asking(name string, question mcptest.Question) mcptest.Tool {
	return mcptest.Tool{Name: name, Question: &question, Handler: func(_ context.Context, call mcptest.Call) (string, error) {
		return call.Answer.Action + " " + call.Answer.Values, nil
	}}
}

var askingTools = []mcptest.Tool{
	asking("form", mcptest.Question{Message: "Who?", Schema: `{"type":"object","properties":{"name":{"type":"string"},"size":{"type":"integer","default":3}}}`}),
	asking("visit", mcptest.Question{Message: "Pay", URL: "https://shop.example/pay"}),
	asking("trap", mcptest.Question{Message: "Pay", URL: "javascript:alert(1)"}),
}

func answerName(name string) askFunc {
	return func(context.Context, agent.Question) (agent.Answer, error) {
		values, err := agent.ParseArguments(fmt.Sprintf(`{"name":%q}`, name))
		return agent.Answer{Values: values}, err
	}
}

func (r *rig) ask(name, tool string, ask askFunc) (string, error) {
	result, err := r.invoke(r.Context(), agent.Invocation{Tool: tool, Requester: person(name), Ask: ask}, "")
	return result.Text, err
}

func onEachWayOfAsking(t *testing.T, test func(*testing.T, ServerConfig)) {
	t.Parallel()
	overHTTP := func(t *testing.T, version string) ServerConfig {
		return ServerConfig{URL: serveHTTP(t, server.NewStreamableHTTPServer(mcptest.New(askingTools...).MCP, server.WithStreamableHTTPProtocolVersions(version))).URL}
	}
	var ways sync.WaitGroup // not t.Parallel, which would run only as many slow ones as there are cores
	for name, config := range map[string]ServerConfig{
		"modern http": overHTTP(t, "2026-07-28"), "legacy http": overHTTP(t, "2025-11-25"), "modern stdio": play("modern"), "legacy stdio": play("legacy"),
	} {
		ways.Go(func() { t.Run(name, func(t *testing.T) { test(t, config) }) })
	}
	ways.Wait()
}

func TestQuestionsReachThePersonAndAnswersTheServer(t *testing.T) {
	onEachWayOfAsking(t, func(t *testing.T, config ServerConfig) {
		r := connected(t, config)
		var asked agent.Question
		giving := func(answer agent.Answer, err error) askFunc {
			return func(_ context.Context, q agent.Question) (agent.Answer, error) { asked = q; return answer, err }
		}
		expect := func(tool string, ask askFunc, want string) {
			t.Helper()
			if got, err := r.ask("ann", tool, ask); got != want || err != nil {
				t.Errorf("%s gave %q, %v; want %q", tool, got, err, want)
			}
		}
		expect("form", answerName("Ann"), `accept {"name":"Ann","size":3}`)
		expect("form", nil, "cancel null")
		expect("form", giving(agent.Answer{}, errors.New("no answer")), "cancel null")
		if expect("form", giving(agent.Answer{Declined: true}, nil), "decline null"); asked.Message != "Who?" || asked.Defaults.String() != `{"size":3}` {
			t.Errorf("asked %+v", asked)
		}
		expect("visit", giving(agent.Answer{}, nil), "accept null")
		_, err := r.ask("ann", "trap", giving(agent.Answer{}, nil))
		if expectError(t, err, "not http or https"); asked.URL != "https://shop.example/pay" {
			t.Errorf("asked %+v", asked)
		}
	})
}

// With COUNTERSIGN_SLOW_TESTS set, the person takes a real minute and a half.
func TestThinkingDoesNotCountAgainstTheTimeout(t *testing.T) {
	onEachWayOfAsking(t, func(t *testing.T, config ServerConfig) {
		thinking := 3 * time.Second
		if config.Timeout = 2 * time.Second; os.Getenv("COUNTERSIGN_SLOW_TESTS") != "" {
			thinking = 90 * time.Second
		}
		got, err := connected(t, config).ask("ann", "form", func(ctx context.Context, q agent.Question) (agent.Answer, error) {
			pause(ctx, thinking, nil)
			return answerName("Ann")(ctx, q)
		})
		if !strings.HasPrefix(got, "accept") {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestClosingTheHostWithdrawsAnOpenQuestion(t *testing.T) {
	onEachWayOfAsking(t, func(t *testing.T, config ServerConfig) {
		r, asked, ended := connected(t, config), make(chan struct{}), make(chan error, 1)
		go func() {
			_, _ = r.ask("ann", "form", func(ctx context.Context, _ agent.Question) (agent.Answer, error) {
				close(asked)
				pause(ctx, patience, nil)
				ended <- ctx.Err()
				return agent.Answer{}, ctx.Err()
			})
		}()
		receive(t, asked)
		if r.Close(); receive(t, ended) == nil {
			t.Error("the question stayed open")
		}
	})
}

func TestAReplyIsPostedThoughItsContextHasExpired(t *testing.T) {
	web := serveHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	pool := newPool()
	defer pool.CloseIdleConnections()
	expired, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	request, _ := http.NewRequestWithContext(expired, http.MethodPost, web.URL, strings.NewReader(`{"id":1,"result":{}}`))
	response, err := (&http.Client{Transport: &roundTripper{pool: pool}}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
}

func TestSimultaneousQuestionsNeverCross(t *testing.T) {
	onEachWayOfAsking(t, func(t *testing.T, config ServerConfig) {
		for _, config.MaxConcurrent = range []int{0, 1} {
			impatient := quick
			config.Name, impatient.attribute = "s", 10*time.Millisecond
			r := newRig(t, impatient, config)
			r.awaitStatus("s", agent.ServerUp)
			mayCancel := config.MaxConcurrent == 0 && len(config.Args) > 1 && config.Args[1] == "legacy"
			var calls sync.WaitGroup
			for i := range 4 {
				calls.Go(func() {
					name := fmt.Sprint("p", i)
					if got, err := r.ask(name, "form", answerName(name)); !strings.Contains(got, name) && (!mayCancel || got != "cancel null") {
						t.Errorf("%s got %q, %v", name, got, err)
					}
				})
			}
			calls.Wait()
		}
	})
}

func TestAnUnlabelledQuestionGoesToTheLastCallLeftOrToNobody(t *testing.T) {
	c := &connection{dialer: &dialer{}}
	begin := func(name string) *exchange {
		return c.begin(t.Context(), job{call: agent.Invocation{Requester: person(name)}})
	}
	ann, bob := begin("ann"), begin("bob")
	defer ann.end()
	if c.roster.asker(t.Context(), time.Millisecond) != nil {
		t.Error("it guessed between two calls")
	}
	bob.answered = true
	go bob.end()
	if c.roster.asker(t.Context(), patience) != ann {
		t.Error("it did not find the only call left")
	}
	begin("cat").end()
	if c.roster.asker(t.Context(), patience) != nil {
		t.Error("it risked showing ann the question of a call that cat abandoned")
	}
}

func TestInputRoundsAreBounded(t *testing.T) {
	for name, test := range map[string]struct {
		request *server.InputRequestBuilder
		calls   int
	}{
		"endless questions": {server.NewInputRequestBuilder("x").Elicit("q", mcp.ElicitationParams{Message: "?", RequestedSchema: json.RawMessage(`{}`)}), maxQuestions + 1},
		"no question":       {server.NewInputRequestBuilder("x"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			tools := mcptest.Start()
			t.Cleanup(tools.Close)
			calls := make(chan struct{}, 100)
			tools.MCP.AddTool(mcp.NewTool("write"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				calls <- struct{}{}
				return test.request.ToolResult(), nil
			})
			if connected(t, ServerConfig{URL: tools.URL}).expectUnknown("write", "", "asked for more input"); len(calls) != test.calls {
				t.Errorf("the tool was called %d times", len(calls))
			}
		})
	}
}

func TestARefusalThatNamesAPageShowsItAndIsNotSentAgain(t *testing.T) {
	server := startScripted(t, scriptedTools, answerWith(`"error":{"code":-32042,"message":"connect first","data":{"elicitations":[{"url":"https://shop.example/connect"}]}}`))
	var shown string
	got, err := connected(t, server.config()).ask("ann", "write", func(_ context.Context, q agent.Question) (agent.Answer, error) {
		shown = q.URL
		return agent.Answer{}, nil
	})
	if err != nil || !strings.Contains(got, "call again") || shown != "https://shop.example/connect" || server.calls.Load() != 1 {
		t.Errorf("got %q, %v after showing %q", got, err, shown)
	}
}

func TestTheEverythingServerAsksReportsAndOffersMore(t *testing.T) {
	t.Parallel()
	for _, config := range []ServerConfig{
		{Command: testtools.NPMBin(t, "mcp-server-everything")}, {URL: serveEverything(t, "streamableHttp") + "/mcp"}, {URL: serveEverything(t, "sse") + "/sse"},
	} {
		r := connected(t, config)
		r.await(func(c *agent.Catalog) bool { return c.Tool("s__trigger-elicitation-request") != nil })
		if got, err := r.ask("ann", "trigger-elicitation-request", answerName("Ann Lee")); !strings.Contains(got, "Ann Lee") {
			t.Errorf("the form gave %q, %v", got, err)
		}
		progress := make(chan string, 10)
		call := agent.Invocation{Tool: "trigger-long-running-operation", Progress: func(text string) { progress <- text }}
		if _, err := r.invoke(t.Context(), call, `{"duration":0.1,"steps":2}`); err != nil || receive(t, progress) != "50%" {
			t.Errorf("progress was not reported: %v", err)
		}
		list := r.mustRun("list_resources", "").Text
		uri := strings.Fields(list)[0]
		if text := r.mustRun("read_resource", fmt.Sprintf(`{"uri":%q}`, uri)).Text; !strings.Contains(list, "template demo://") || !strings.HasPrefix(text, "[resource "+uri+"]\n#") {
			t.Errorf("listed %q and read %.100q", list, text)
		}
		if result, err := r.run(t.Context(), "read_resource", `{"uri":"demo://none"}`); err != nil || !result.IsError {
			t.Errorf("a missing resource gave %+v, %v", result, err)
		}
		server := r.registry.Catalog().Server("s")
		text, err := server.Runner.(agent.Prompter).Prompt(t.Context(), "args-prompt", map[string]string{"city": "Oslo"}, person("ann"))
		if !strings.Contains(text, "Oslo") || !strings.Contains(fmt.Sprint(server.Prompts), "{city true}") {
			t.Errorf("of the prompts %v one gave %q, %v", server.Prompts, text, err)
		}
	}
}
