package models

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/adapters/anthropic/anthropictest"
	mt "github.com/countersign/countersign/adapters/models/modeltest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

func build(t *testing.T, options Options) *Model {
	t.Helper()
	model, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

// spelled streams text a character at a time.
func spelled(text string) openaitest.Reply { return openaitest.Reply{Text: text, Chunks: len(text)} }

func busy() openaitest.Reply {
	reply := openaitest.Error(http.StatusServiceUnavailable, "", "overloaded")
	reply.Header = http.Header{"Retry-After": {"3600"}}
	return reply
}

func TestTheProviderFollowsFromTheAddressOrTheKey(t *testing.T) {
	for want, all := range map[bool][]Options{
		true:  {{API: "anthropic"}, {BaseURL: "https://api.anthropic.com/v1/"}, {APIKey: "sk-ant-x"}},
		false: {{}, {Name: "claude-opus-5", APIKey: "sk-x"}, {BaseURL: "https://api.anthropic.com/v1", API: "chat"}, {BaseURL: "https://gateway.test", APIKey: "sk-ant-x"}},
	} {
		for _, options := range all {
			mt.Equal(t, fmt.Sprintf("%+v", options), options.isAnthropic(), want)
		}
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, options := range map[string]Options{
		"has no name":         {},
		`not "grpc"`:          {Name: "m", API: "grpc"},
		`not "xml"`:           {Name: "m", ToolCalls: "xml"},
		"fallback: the model": {Name: "m", Fallback: &Options{Name: "n", BaseURL: "localhost:1"}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnotherProviderTakesOverAndThePrimaryIsLeftAlone(t *testing.T) {
	for name, outage := range map[string]openaitest.Reply{
		"overloaded": busy(),
		"no credit":  openaitest.Error(http.StatusTooManyRequests, "insufficient_quota", "pay up"),
		"cut":        {Text: "half", End: openaitest.Cut},
	} {
		t.Run(name, func(t *testing.T) {
			primary := openaitest.New(t, openaitest.Sequence(outage))
			second := anthropictest.New(t, anthropictest.Sequence(anthropictest.Text("whole")))
			model := build(t, Options{Name: "main", BaseURL: primary.URL, APIKey: "first-key", Fallback: &Options{
				Name: "spare", API: "anthropic", BaseURL: second.URL, APIKey: anthropictest.APIKey,
			}})
			reply, shown := mt.Ask(t, model, mt.Awkward())
			mt.Equal(t, "answer", reply.Model+" "+reply.Text+" "+shown[len(shown)-1], "spare whole whole")
			tried := len(primary.Requests())
			mt.Equal(t, "gave up early", tried <= 2, true)
			mt.Ask(t, model, mt.Question("again"))
			mt.Equal(t, "requests to the primary", len(primary.Requests()), tried)
		})
	}
}

func TestAFallbackWithOnlyANameSharesTheEndpointAndThePrimaryReturns(t *testing.T) {
	main := openaitest.Sequence(busy(), spelled("ok"), busy(), spelled("ok"))
	spare := openaitest.Sequence(spelled("ok"), spelled("ok"), busy())
	server := openaitest.Start(func(r *openaitest.Request) openaitest.Reply {
		if r.Model == "spare" {
			return spare(r)
		}
		return main(r)
	}, openaitest.Options{APIKey: "shared-key"})
	t.Cleanup(server.Close)
	model := build(t, Options{Name: "x", BaseURL: server.URL, APIKey: "shared-key", Fallback: &Options{Name: "spare"}}).WithModel("main")
	answeredBy := func() string {
		reply, _ := mt.Ask(t, model, mt.Question("hi"))
		return reply.Model
	}
	mt.Equal(t, "in the outage", answeredBy(), "spare")
	model.rest.set(time.Now())
	mt.Equal(t, "after the rest", answeredBy(), "main")
	mt.Equal(t, "in the next outage", answeredBy(), "spare")
	mt.Equal(t, "when the fallback is down too", answeredBy(), "main")
}

func TestOnlyAnOutageReachesTheFallback(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	primary := openaitest.New(t, openaitest.Sequence(
		openaitest.Error(http.StatusBadRequest, "context_length_exceeded", "too long"),
		openaitest.Error(http.StatusUnauthorized, "invalid_api_key", "no"),
		openaitest.Reply{Text: "half", End: openaitest.Stall},
	))
	second := openaitest.New(t, openaitest.Sequence(spelled("no")))
	model := build(t, Options{Name: "main", BaseURL: primary.URL, Fallback: &Options{Name: "spare", BaseURL: second.URL}})

	_, err := model.Stream(ctx, mt.Question("hi"), nil)
	mt.Equal(t, "overflow", errors.Is(err, agent.ErrContextOverflow), true)
	mt.WantNotice(t, model, mt.Question("hi"), "API key")
	_, err = model.Stream(ctx, mt.Question("hi"), func(string) { cancel() })
	mt.Equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	mt.Equal(t, "requests to the fallback", len(second.Requests()), 0)
}

func TestOneRequestTriesAModelAfterItsRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rest
		r.set(time.Now().Add(restPeriod))
		mt.Equal(t, "at once", r.skip(), true)
		time.Sleep(restPeriod)
		mt.Equal(t, "the first", r.skip(), false)
		mt.Equal(t, "the second", r.skip(), true)
	})
}

func TestThoughtsAtTheStartAreNeverShown(t *testing.T) {
	for written, want := range map[string]string{
		"<think>secret</think>\n\nHello":                       "Hello",
		"\n<thought>secret</thought> <thinking></thinking>Yes": "Yes",
		"<think>secret, never closed":                          "",
		"Use a <think> tag":                                    "Use a <think> tag",
		"<th>a table</th>":                                     "<th>a table</th>",
	} {
		server := openaitest.New(t, openaitest.Sequence(spelled(written)))
		reply, shown := mt.Ask(t, build(t, Options{Name: "m", BaseURL: server.URL}), mt.Question("hi"))
		mt.Equal(t, written, reply.Text, want)
		for _, text := range shown {
			mt.Equal(t, "showing "+text, strings.HasPrefix(want, text), true)
		}
		mt.Equal(t, "streamed", len(shown) > 0, want != "")
	}
}

func TestTheOutputLimitWithinAThoughtIsExplained(t *testing.T) {
	server := openaitest.New(t, openaitest.Sequence(openaitest.Reply{Text: "<think>hm", FinishReason: "length"}))
	mt.WantNotice(t, build(t, Options{Name: "m", BaseURL: server.URL}), mt.Question("hi"), "output limit")
}
