package mcp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/agent"
)

func answerStatus(status int, body string) answer {
	return func(w http.ResponseWriter, _ func(string)) {
		w.Header().Set("Location", "/mcp")
		http.Error(w, body, status)
	}
}

func TestAFailureAfterSendingIsUnknownAndNeverResent(t *testing.T) {
	for words, failure := range map[string]answer{
		"307 Temporary Redirect":             answerStatus(307, ""),
		"308 Permanent Redirect":             answerStatus(308, ""),
		`"s": it answered 401 Unauthorized`:  answerStatus(401, ""),
		"404 Not Found":                      answerStatus(404, ""),
		"500 Internal":                       answerStatus(500, ""),
		"bad [secret] at ?key=[secret]":      answerStatus(400, "bad a-key-of-the-operator at ?key=a-key-in-the-url"),
		"EOF":                                func(http.ResponseWriter, func(string)) { panic(http.ErrAbortHandler) },
		"asked for more input":               answerWith(`"result":{"resultType":"input_required","requestState":"x"}`),
		"it crashed (JSON-RPC error -32603)": answerWith(`"error":{"code":-32603,"message":"it crashed"}`),
		"answer is malformed":                answerWith(`"result":{"isError":"maybe"}`),
		"answer is empty":                    answerWith(`"result":null`),
	} {
		t.Run(words, func(t *testing.T) {
			server := startScripted(t, scriptedTools, failure)
			r := connected(t, server.config())
			r.expectUnknown("write", "", words)
			r.Close()
			if server.calls.Load() != 1 || strings.Contains(r.logText(), "a-key") {
				t.Errorf("%d calls arrived, and the log is:\n%s", server.calls.Load(), r.logText())
			}
		})
	}
}

func TestAFailureToResumeAnAnswerIsUnknown(t *testing.T) {
	var server *scripted
	server = startScripted(t, scriptedTools, func(w http.ResponseWriter, _ func(string)) {
		server.Listener.Close()
		server.Config.SetKeepAlivesEnabled(false)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "id: 1\nretry: 10\ndata:\n\n")
	})
	connected(t, server.config()).expectUnknown("write", "", `"s"`)
}

func TestARefusalIsBelievedOnlyOfARead(t *testing.T) {
	for _, code := range []string{"-32601", "-32602", "-32002"} {
		r := connected(t, startScripted(t, scriptedTools, answerWith(`"error":{"code":`+code+`,"message":"no such order"}`)).config())
		if result, err := r.run(t.Context(), "read", ""); err != nil || !result.IsError || !strings.Contains(result.Text, "no such order") {
			t.Errorf("%s: %+v, %v", code, result, err)
		}
		r.expectUnknown("write", "", "no such order")
	}
}

// forgetAtCall makes the server forget its client just as the first call arrives.
func forgetAtCall(t *testing.T, tools string) *scripted {
	var server *scripted
	server = startScripted(t, scriptedTools, func(w http.ResponseWriter, reply func(string)) {
		if server.calls.Load() > 1 {
			answerOK(w, reply)
			return
		}
		server.tools.Store(tools)
		server.session.Add(1)
		w.WriteHeader(http.StatusNotFound)
	})
	return server
}

func TestAServerThatForgetsUsGetsANewSessionAndOnlyReadsAgain(t *testing.T) {
	server := forgetAtCall(t, scriptedTools)
	connected(t, server.config()).mustRun("read", "")
	if server.calls.Load() != 2 || server.handshakes.Load() != 2 {
		t.Errorf("a read took %d calls and %d handshakes", server.calls.Load(), server.handshakes.Load())
	}

	server = forgetAtCall(t, scriptedTools)
	r := connected(t, server.config())
	r.expectUnknown("write", "", "404")
	r.mustRun("write", "")
	if server.calls.Load() != 2 {
		t.Errorf("two writes made %d calls", server.calls.Load())
	}
}

func TestAReadIsNotResentUnlessItIsStillKnownToBeOne(t *testing.T) {
	server := forgetAtCall(t, `{"tools":[{"name":"read"}]}`)
	connected(t, server.config()).expectUnknown("read", "", "has changed")

	untrusted := forgetAtCall(t, scriptedTools)
	r := newRig(t, quick, untrusted.config())
	r.awaitStatus("s", agent.ServerUp)
	r.expectUnknown("read", "", "404")
	if server.calls.Load() != 1 || untrusted.calls.Load() != 1 || r.registry.Catalog().Tool("s__read").ReadOnly {
		t.Errorf("%d and %d calls arrived", server.calls.Load(), untrusted.calls.Load())
	}
}

func TestACallUnderWayOutlastsItsSession(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	server := startScripted(t, scriptedTools, func(w http.ResponseWriter, reply func(string)) {
		if !first.Swap(true) {
			close(arrived)
			<-release
		}
		answerOK(w, reply)
	})
	r := connected(t, server.config())
	ended := make(chan error)
	go func() { _, err := r.run(t.Context(), "write", ""); ended <- err }()
	receive(t, arrived)
	server.session.Add(1)
	r.mustRun("read", "")
	close(release)
	if err := receive(t, ended); err != nil {
		t.Error(err)
	}
}

func TestAServerThatIsDownKeepsItsToolsAndGetsNothing(t *testing.T) {
	server := mcptest.Start(mcptest.Tool{Name: "write"})
	r := connected(t, ServerConfig{URL: server.URL + "?key=a-key-in-the-url"})
	server.Close()
	r.awaitStatus("s", agent.ServerDown)
	_, err := r.run(t.Context(), "write", "")
	if !errors.Is(err, agent.ErrNotSent) || !strings.Contains(err.Error(), "refused") || strings.Contains(err.Error()+r.logText(), "key") {
		t.Errorf("got %v, and the log is:\n%s", err, r.logText())
	}
}

func TestArgumentsAreMirroredInHeadersWhereTheSchemaAsks(t *testing.T) {
	server := mcptest.Start(
		mcptest.Tool{Name: "write", Schema: `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`},
	)
	t.Cleanup(server.Close)
	connected(t, ServerConfig{URL: server.URL}).mustRun("write", `{"region":"eu"}`)
	if calls, err := server.Wait(t.Context(), "write", 1); err != nil || calls[0].Header.Get("Mcp-Param-Region") != "eu" {
		t.Errorf("got %+v, %v", calls, err)
	}
}

func TestAThousandCallsAtOnceReuseTheirConnections(t *testing.T) {
	const calls = 1000
	var arrivals atomic.Pointer[sync.WaitGroup]
	server := mcptest.Start(answering("gather", func() string {
		all := arrivals.Load()
		all.Done()
		all.Wait()
		return ""
	}))
	t.Cleanup(server.Close)
	r := connected(t, ServerConfig{URL: server.URL})
	var dials atomic.Int32
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{ConnectStart: func(string, string) { dials.Add(1) }})
	for range 2 {
		dials.Store(0)
		arrivals.Store(new(sync.WaitGroup))
		arrivals.Load().Add(calls)
		var running sync.WaitGroup
		for range calls {
			running.Go(func() {
				if _, err := r.run(ctx, "gather", ""); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
	}
	if dials.Load() > calls/100 {
		t.Errorf("the second thousand opened %d connections", dials.Load())
	}
}

func TestAStreamedAnswerLeavesItsConnectionReusable(t *testing.T) {
	finish := make(chan struct{})
	server := startScripted(t, scriptedTools, func(w http.ResponseWriter, reply func(string)) {
		w.Header().Set("Content-Type", "text/event-stream")
		answerOK(w, reply)
		w.(http.Flusher).Flush()
		<-finish
	})
	r := connected(t, server.config())
	pooled := make(chan error, 1)
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) { pooled <- err }}))
	_, err := r.run(ctx, "write", "")
	cancel()
	close(finish)
	if err := errors.Join(err, receive(t, pooled)); err != nil {
		t.Error(err)
	}
}

func TestHTTP2IsNotSpoken(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	pool := newPool()
	defer pool.CloseIdleConnections()
	pool.TLSClientConfig = &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	response, err := (&http.Client{Transport: pool}).Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.ProtoMajor != 1 {
		t.Errorf("got %s, over which net/http may send a call twice", response.Proto)
	}
}
