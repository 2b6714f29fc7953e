package openai

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/agent"
)

// BenchmarkStream is one request of 40 chunks over loopback, the fake's side included. The chunks
// come in one write, so that the client's share is most of it.
func BenchmarkStream(b *testing.B) {
	reply := raw(strings.Repeat(delta(`{"content":"word "}`), 40) + finish("stop"))
	server := openaitest.Start(openaitest.Sequence(reply), openaitest.Options{})
	defer server.Close()
	model := connect(b, server, Options{})
	b.ReportAllocs()
	for b.Loop() {
		if _, err := model.Stream(b.Context(), hello, func(string) {}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEncode128ToolsAnd40Messages(b *testing.B) {
	model := connect(b, serve(b, ok), Options{})
	var request agent.Request
	for i := range 128 {
		request.Tools = append(request.Tools, tool("s", fmt.Sprint("t", i), `{"description":"`+strings.Repeat("word ", 80)+`"}`))
	}
	for range 40 {
		request.Messages = append(request.Messages, agent.Message{Role: agent.RoleUser, Text: strings.Repeat("word ", 100)})
	}
	b.ReportAllocs()
	for b.Loop() {
		model.begin(request).encodeChat()
	}
}

// BenchmarkOpenStreams reports the heap and stack that each open stream holds, the fake's side
// included. The long history shows that a request's body is not kept.
func BenchmarkOpenStreams(b *testing.B) {
	const streams = 1000
	request := agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: strings.Repeat("word ", 20_000)}}}
	for b.Loop() {
		server := openaitest.Start(func(r *openaitest.Request) openaitest.Reply {
			r.Body, r.Messages = nil, nil
			return openaitest.Reply{Raw: []string{delta(`{"content":"word"}`)}, End: openaitest.Stall}
		}, openaitest.Options{})
		model := connect(b, server, Options{})
		ctx, cancel := context.WithCancel(b.Context())
		var ended sync.WaitGroup
		before := liveBytes()
		for range streams {
			opened := make(chan struct{})
			open := sync.OnceFunc(func() { close(opened) })
			ended.Go(func() {
				defer open()
				_, _ = model.Stream(ctx, request, func(string) { open() })
			})
			<-opened
		}
		b.ReportMetric((liveBytes()-before)/streams, "B/stream")
		cancel()
		ended.Wait()
		server.Close()
	}
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
