package openai

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

func TestTextArrivesBeforeTheStreamEnds(t *testing.T) {
	gate := make(chan struct{})
	usage := openaitest.Usage{Input: 100, CachedInput: 64, Output: 7}
	model := connect(t, serve(t, openaitest.Reply{Text: "a🙂\"b", Chunks: 4, Gate: gate, GateAfter: 1, Usage: usage}), Options{})
	var seen []string
	reply, err := model.Stream(t.Context(), hello, func(soFar string) {
		if seen = append(seen, soFar); len(seen) == 1 {
			close(gate)
		}
	})
	if want := (agent.Reply{Text: "a🙂\"b", Model: "test-model", Usage: agent.Usage{Input: 100, CachedInput: 64, Output: 7}}); err != nil || !reflect.DeepEqual(reply, want) {
		t.Fatalf("got %+v, %v", reply, err)
	}
	if want := []string{"a", "a🙂", "a🙂\"", "a🙂\"b"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q", seen)
	}
}

func TestCallsAreAssembledWhateverTheirIndexesAndIDs(t *testing.T) {
	const (
		a, b         = `"function":{"name":"a","arguments":"{\"n\":1}"}`, `"function":{"name":"b","arguments":"{\"n\":2}"}`
		openA, openB = `"function":{"name":"a","arguments":"{\"n\":"}`, `"function":{"name":"b","arguments":"{\"n\":"}`
		one, two     = `"function":{"arguments":"1}"}`, `"function":{"arguments":"2}"}`
		both         = `a{"n":1} b{"n":2}`
	)
	for name, c := range map[string]struct {
		pieces []string
		want   string
	}{
		"interleaved by index":    {[]string{`"index":0,"id":"x",` + openA, `"index":1,"id":"y",` + openB, `"index":0,` + one, `"index":1,` + two}, both},
		"no index":                {[]string{`"id":"x",` + openA, one, `"id":"y",` + openB, two}, both},
		"no index, interleaved":   {[]string{`"id":"x",` + openA, `"id":"y",` + openB, `"id":"x",` + one, `"id":"y",` + two}, both},
		"index always 0":          {[]string{`"index":0,"id":"x",` + openA, `"index":0,` + one, `"index":0,"id":"y",` + b}, both},
		"neither index nor id":    {[]string{openA, one, a}, `a{"n":1} a{"n":1}`},
		"one id for all calls":    {[]string{`"index":0,"id":"x",` + a, `"index":1,"id":"x",` + b}, both},
		"one id and one index":    {[]string{`"index":0,"id":"x",` + a, `"index":0,"id":"x",` + a}, `a{"n":1} a{"n":1}`},
		"id and name repeated":    {[]string{`"index":0,"id":"x",` + openA, `"index":0,"id":"x","function":{"name":"a","arguments":"1}"}`}, `a{"n":1}`},
		"a new id for each piece": {[]string{`"index":0,"id":"x",` + openA, `"index":0,"id":"y",` + one}, `a{"n":1}`},
		"id before the name":      {[]string{`"index":0,"id":"x"`, `"index":0,` + a}, `a{"n":1}`},
		"empty arguments":         {[]string{`"index":0,"function":{"name":"a","arguments":""}`, `"index":1,"function":{"name":"b","arguments":null}`}, `a{} b{}`},
		"arguments as an object":  {[]string{`"function":{"name":"a","arguments":{"n":12345678901234567890}}`}, `a{"n":12345678901234567890}`},
		"broken arguments":        {[]string{openA}, `a{"n":`},
	} {
		for _, reason := range []string{"tool_calls", "stop"} {
			t.Run(name+"/"+reason, func(t *testing.T) {
				var events []string
				for _, piece := range c.pieces {
					events = append(events, openaitest.Delta(`{"tool_calls":[{`+piece+`}]}`, reason))
				}
				var got []string
				for _, call := range ask(t, connect(t, serve(t, raw(events...)), Options{}), hello).Calls {
					got = append(got, string(call.ID)+call.Name+call.Arguments)
				}
				if strings.Join(got, " ") != c.want {
					t.Errorf("got %q, want %s", got, c.want)
				}
			})
		}
	}
}

func TestOddButCompleteStreamsAreRead(t *testing.T) {
	whole := openaitest.Delta(`{"content":"ok"}`, "stop")
	for name, reply := range map[string]openaitest.Reply{
		"many keep-alive comments":  raw(strings.Repeat(": PROCESSING\n\n", 1000), whole),
		"CRLF and other fields":     raw("event: message\r\nid: 1\r\ndata:\r\n" + strings.ReplaceAll(whole, "\n", "\r\n")),
		"no space after data":       raw(strings.Replace(whole, "data: ", "data:", 1)),
		"one byte at a time":        raw(strings.Split(whole, "")...),
		"empty choices, null error": raw(openaitest.Data(`{"error":null,"choices":[]}`), whole),
		"content as parts":          raw(delta(`{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"ok"}]}`), finish("stop")),
		"a refusal":                 raw(delta(`{"content":null,"refusal":"ok"}`), finish("stop")),
		"an unknown finish reason":  raw(delta(`{"content":"ok"}`), finish("eos_token")),
		"no DONE and no newline":    {Raw: []string{strings.TrimSpace(whole)}, End: openaitest.Close},
		"cut before the usage":      {Raw: []string{whole}, End: openaitest.Cut},
		"held open after DONE":      {Raw: []string{whole, openaitest.Data("[DONE]")}, End: openaitest.Stall},
		"plain JSON":                {Status: 200, Body: "{\n \"choices\": [{\"message\": {\"content\": \"ok\"},\n \"finish_reason\": \"stop\"}]\n}"},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, reply)
			if got := ask(t, connect(t, server, Options{}), hello); got.Text != "ok" {
				t.Errorf("got %+v", got)
			}
			wantRequests(t, server, 1)
		})
	}
}

func TestAnIncompleteReplyIsNeverReturned(t *testing.T) {
	calls := []openaitest.Call{{Name: "refund", Arguments: `{"amount":1}`}}
	call := delta(`{"tool_calls":[{"index":0,"function":{"name":"refund","arguments":"{}"}}]}`)
	megabyte := delta(`{"content":"` + strings.Repeat("x", 1<<20) + `"}`)
	for name, c := range map[string]struct {
		reply    openaitest.Reply
		notice   string
		requests int
	}{
		"closed early":           {openaitest.Reply{Text: "The answer is", End: openaitest.Close}, "cut off", maxAttempts},
		"connection dropped":     {openaitest.Reply{Calls: calls, End: openaitest.Cut}, "cut off", maxAttempts},
		"DONE with no reason":    {raw(call), "cut off", maxAttempts},
		"dropped between calls":  {openaitest.Reply{Raw: []string{call, finish("stop")}, End: openaitest.Cut}, "cut off", maxAttempts},
		"a broken chunk":         {raw(call, "data: {\"choi\n\n", finish("tool_calls")), "cut off", maxAttempts},
		"finish reason error":    {openaitest.Reply{Calls: calls, FinishReason: "error"}, "cut off", maxAttempts},
		"unknown reason, calls":  {openaitest.Reply{Calls: calls, FinishReason: "malformed_function_call"}, "cut off", maxAttempts},
		"length in a call":       {openaitest.Reply{Text: "Sure.", Calls: calls, FinishReason: "length"}, "output limit", 1},
		"length while reasoning": {raw(delta(`{"reasoning":"hm"}`), finish("length")), "output limit", 1},
		"content filter":         {openaitest.Reply{Calls: calls, FinishReason: "content_filter"}, "content filter", 1},
		"error after a comment":  {raw(call, ": ping\n\n", openaitest.Data(`{"error":{"code":402,"message":"Add credits"}}`)), "out of credit", 1},
		"error as a later key":   {raw(call, openaitest.Data(`{"id":"1","error":{"code":"server_error"},"choices":[{"finish_reason":"stop"}]}`)), "trouble", maxAttempts},
		"error as plain JSON":    {openaitest.Error(200, "invalid_api_key", "No"), "API key", 1},
		"a web page":             {openaitest.Reply{Status: 200, Body: "<html>", Header: http.Header{"Content-Type": {"text/html"}}}, "base_url", 1},
		"too much text":          {raw(megabyte, megabyte, megabyte, finish("stop")), "too large", 1},
		"an endless line":        {raw("data: " + strings.Repeat("x", 5<<20)), "too large", 1},
		"too many calls":         {openaitest.Reply{Calls: slices.Repeat(calls, wire.MaxCalls+1)}, "too large", 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, c.reply)
			reply, err := connect(t, server, Options{}).Stream(t.Context(), hello, nil)
			wantNotice(t, err, c.notice)
			wantRequests(t, server, c.requests)
			if !reflect.DeepEqual(reply, agent.Reply{}) {
				t.Errorf("got %+v beside the error", reply)
			}
		})
	}
}

func TestTextAtTheOutputLimitIsMarkedTruncated(t *testing.T) {
	reply := ask(t, connect(t, serve(t, openaitest.Reply{Text: "So far", FinishReason: "length"}), Options{}), hello)
	if reply.Text != "So far" || !reply.Truncated {
		t.Errorf("got %+v", reply)
	}
}

func TestTextStartsAgainAfterARetry(t *testing.T) {
	server := serve(t, openaitest.Reply{Text: "The answer is", End: openaitest.Cut}, openaitest.Reply{Text: "42"})
	var seen []string
	reply, err := connect(t, server, Options{}).Stream(t.Context(), hello, func(soFar string) { seen = append(seen, soFar) })
	if err != nil || reply.Text != "42" || !slices.Equal(seen, []string{"The answer is", "42"}) {
		t.Errorf("got %+v, %v after %q", reply, err, seen)
	}
}

func TestSilenceEndsAStream(t *testing.T) {
	for name, reply := range map[string]openaitest.Reply{
		"in the answer":      {Text: "The answer is", End: openaitest.Stall},
		"before the headers": {Text: "never", Gate: make(chan struct{})},
	} {
		t.Run(name, func(t *testing.T) {
			log, logged := captureLog()
			_, err := connect(t, serve(t, reply), Options{IdleTimeout: 50 * time.Millisecond, Log: log}).Stream(t.Context(), hello, nil)
			wantNotice(t, err, "went silent")
			if retries := strings.Count(logged.String(), "will be retried"); retries != 1 {
				t.Errorf("retried %d times, want once", retries)
			}
		})
	}
}

func TestASlowStreamThatKeepsSendingIsNotCut(t *testing.T) {
	t.Parallel()
	events := append(slices.Repeat([]string{": thinking\n\n"}, 150), delta(`{"content":"ok"}`), finish("stop"))
	server := serve(t, openaitest.Reply{Raw: events, Interval: 20 * time.Millisecond})
	ask(t, connect(t, server, Options{IdleTimeout: 2 * time.Second}), hello)
	wantRequests(t, server, 1)
}

func TestCancellingEndsTheRequestWithItsCause(t *testing.T) {
	server := serve(t, openaitest.Reply{Text: "Working", End: openaitest.Stall})
	stopped := errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	if _, err := connect(t, server, Options{}).Stream(ctx, hello, func(string) { cancel(stopped) }); !errors.Is(err, stopped) {
		t.Fatalf("got %v", err)
	}
	<-wantRequests(t, server, 1)[0].Context.Done()
}

func TestConnectionsAreReusedAfterDone(t *testing.T) {
	const streams, rounds = 20, 10
	// The end of the response comes in a later packet than [DONE], as it does from real servers.
	server := serve(t, openaitest.Reply{
		Raw: []string{openaitest.Delta(`{"content":"ok"}`, "stop"), openaitest.Data("[DONE]"), ""}, Interval: 2 * time.Millisecond, End: openaitest.Close,
	})
	model := connect(t, server, Options{})
	var group sync.WaitGroup
	for range streams {
		group.Go(func() {
			for range rounds {
				if _, err := model.Stream(t.Context(), hello, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if got := server.Connections(); got > 3*streams {
		t.Errorf("%d requests opened %d connections", streams*rounds, got)
	}
}
