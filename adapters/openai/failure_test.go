package openai

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

func TestOverflowIsRecognisedInEachProvidersWords(t *testing.T) {
	for name, body := range map[string]string{
		"OpenAI":     `{"error":{"message":"Too long","code":"context_length_exceeded"}}`,
		"llama.cpp":  `{"error":{"code":400,"message":"Too long","type":"exceed_context_size_error"}}`,
		"vLLM":       `{"object":"error","message":"This model's maximum context length is 4096 tokens","code":400}`,
		"Anthropic":  `{"error":{"message":"prompt is too long: 300000 tokens"}}`,
		"Gemini":     `[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum"}}]`,
		"OpenRouter": `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"Your input exceeds the context window\"}}"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, openaitest.Reply{Status: 400, Body: body})
			if _, err := connect(t, server, Options{}).Stream(t.Context(), hello, nil); !errors.Is(err, agent.ErrContextOverflow) {
				t.Errorf("got %v", err)
			}
			wantRequests(t, server, 1)
		})
	}
}

func TestFailuresTellPeopleWhatToDo(t *testing.T) {
	for name, c := range map[string]struct {
		reply    openaitest.Reply
		notice   string
		requests int
	}{
		"Gemini's bad key":  {openaitest.Reply{Status: 400, Body: `[{"error":{"code":400,"message":"API key not valid."}}]`}, "OPENAI_API_KEY", 1},
		"wrong model":       {openaitest.Error(404, "model_not_found", "No such thing"), "no model named test-model", 1},
		"model not pulled":  {openaitest.Reply{Status: 404, Body: `{"error":"model 'x' not found"}`}, "OPENAI_MODEL", 1},
		"wrong path":        {openaitest.Reply{Status: 404, Body: "404 page not found"}, "ends in /v1", 1},
		"a redirect":        {openaitest.Reply{Status: 307, Header: http.Header{"Location": {"/v1/chat/completions"}}}, "base_url", 1},
		"forbidden":         {openaitest.Error(403, "region", "No"), "denied access", 1},
		"quota":             {openaitest.Error(429, "insufficient_quota", "Pay"), "out of credit", 1},
		"spending limit":    {openaitest.Error(429, "project_spend_limit_exceeded", "Pay"), "out of credit", 1},
		"no credit":         {openaitest.Reply{Status: 402, Body: `{"error":{"code":402,"message":"Pay"}}`}, "out of credit", 1},
		"credit in flight":  {openaitest.Reply{Status: 402, Header: http.Header{"Retry-After-Ms": {"1"}}}, "limiting", maxAttempts},
		"rate limit":        {openaitest.Error(429, "rate_limit_exceeded", "Too high an input token count a minute"), "limiting", maxAttempts},
		"a long wait":       {openaitest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}, "limiting", 1},
		"outage":            {openaitest.Reply{Status: 502, Body: "<html>Bad gateway</html>"}, "trouble", maxAttempts},
		"Responses only":    {openaitest.Error(400, "unsupported", "Use /v1/responses for function tools"), "Responses API", 1},
		"tools turned off":  {openaitest.Error(400, "", `"auto" tool choice requires --enable-auto-tool-choice`), "not set up to use tools", 1},
		"any other refusal": {openaitest.Error(400, "odd", "Odd"), "in the log", 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, c.reply)
			_, err := connect(t, server, Options{}).Stream(t.Context(), hello, nil)
			wantNotice(t, err, c.notice)
			wantRequests(t, server, c.requests)
		})
	}
}

func TestFailuresQuoteNoSecretAndNoMessage(t *testing.T) {
	log, logged := captureLog()
	check := func(model *Model, notice, reason string) {
		t.Helper()
		_, err := model.Stream(t.Context(), hello, nil)
		wantNotice(t, err, notice)
		if text := err.Error() + logged.String(); strings.Contains(text, "private") || !strings.Contains(text, reason) {
			t.Errorf("got %s", text)
		}
	}
	server := openaitest.Start(openaitest.Sequence(openaitest.Reply{
		Status: 422, Body: `{"object":"error","message":{"detail":[{"loc":["body"],"msg":"Field required","input":"private words"}]}}`,
	}), openaitest.Options{APIKey: "right"})
	defer server.Close()
	check(connect(t, server, Options{APIKey: "sk-private-key", Log: log}), "OPENAI_API_KEY", "Incorrect API key provided")
	check(connect(t, server, Options{APIKey: "right", Log: log}), "refused", "Field required")
	server.Close()
	address := strings.Replace(server.URL, "//", "//me:private@", 1) + "?key=private"
	check(connect(t, server, Options{BaseURL: address, Log: log}), "could not reach", "dial")
}

func TestARetryWaitsAsLongAsItIsTold(t *testing.T) {
	server := serve(t, openaitest.Reply{Status: 429, Header: http.Header{"Retry-After": {"0.2"}}}, openaitest.Reply{Text: "ok"})
	start := time.Now()
	ask(t, connect(t, server, Options{}), hello)
	if waited := time.Since(start); waited < 200*time.Millisecond {
		t.Errorf("waited only %s", waited)
	}
	if requests := wantRequests(t, server, 2); string(requests[0].Body) != string(requests[1].Body) {
		t.Error("the retry differs from the first request")
	}
}

func TestAnHoursWaitIsRefusedInEveryForm(t *testing.T) {
	for _, reply := range []openaitest.Reply{
		{Status: 429, Header: http.Header{"Retry-After": {"0"}, "Retry-After-Ms": {"3600000"}}},
		{Status: 429, Header: http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}},
		{Status: 429, Body: `[{"error":{"details":[{"@type":"Help"},{"retryDelay":"3600s"}]}}]`},
	} {
		_, err := connect(t, serve(t, reply, ok), Options{}).Stream(t.Context(), hello, nil)
		wantNotice(t, err, "limiting")
	}
}

func TestADeadlineEndsTheWaitForARetry(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	model := connect(t, serve(t, openaitest.Reply{Status: 503}), Options{RetryDelay: time.Hour})
	if _, err := model.Stream(ctx, hello, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
