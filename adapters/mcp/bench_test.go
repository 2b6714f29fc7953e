package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/agent"
)

// BenchmarkCall sets a call through a Host beside one through a bare mcp-go client. Over HTTP the
// figures include the server, which shares the process.
func BenchmarkCall(b *testing.B) {
	const arguments = `{"z":1002,"a":"the parcel arrived late"}`
	frozen, _ := agent.ParseArguments(arguments)
	remote := func(b *testing.B, options ...server.StreamableHTTPOption) ServerConfig {
		return ServerConfig{URL: serveHTTP(b, server.NewStreamableHTTPServer(standardServer(nil).MCP, options...)).URL}
	}
	for _, kind := range []struct {
		name  string
		serve func(*testing.B) ServerConfig
	}{
		{"stdio", func(*testing.B) ServerConfig { return play("modern") }},
		{"http-2026", func(b *testing.B) ServerConfig { return remote(b) }},
		{"http-2025", func(b *testing.B) ServerConfig {
			return remote(b, server.WithStreamableHTTPProtocolVersions("2025-11-25"))
		}},
	} {
		for _, atOnce := range []int{1, 1000} {
			b.Run(fmt.Sprintf("%s/%d-at-once", kind.name, atOnce), func(b *testing.B) {
				runner := connected(b, kind.serve(b)).registry.Catalog().Tool("s__echo").Runner
				bare := bareClient(b, kind.serve(b), kind.name == "http-2025")
				compare(b, atOnce, func() error {
					_, err := runner.Run(b.Context(), agent.Invocation{Tool: "echo", Arguments: frozen})
					return err
				}, func() error {
					_, err := bare.CallTool(b.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "echo", Arguments: json.RawMessage(arguments)}})
					return err
				})
			})
		}
	}
}

// compare takes turns between the two, so that a busy machine slows both alike, and reports medians.
func compare(b *testing.B, atOnce int, host, bare func() error) {
	var took [2][]time.Duration
	for b.Loop() {
		for i, call := range []func() error{host, bare} {
			began := time.Now()
			var others errgroup.Group
			for range atOnce - 1 {
				others.Go(call)
			}
			if err := errors.Join(call(), others.Wait()); err != nil {
				b.Fatal(err)
			}
			took[i] = append(took[i], time.Since(began))
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, unit := range []string{"host-µs", "bare-µs"} {
		slices.Sort(took[i])
		b.ReportMetric(float64(took[i][len(took[i])/2].Microseconds()), unit)
	}
}

func bareClient(b *testing.B, config ServerConfig, legacy bool) *client.Client {
	var via transport.Interface = transport.NewStdio(config.Command, nil, config.Args...)
	if config.URL != "" {
		via, _ = transport.NewStreamableHTTP(config.URL)
	}
	var options []client.ClientOption
	if legacy {
		options = append(options, client.WithProtocolVersion(mcp.ProtocolVersion20251125))
	}
	bare := client.NewClient(via, options...)
	b.Cleanup(func() { bare.Close() })
	if err := bare.Start(b.Context()); err != nil {
		b.Fatal(err)
	}
	if _, err := bare.Initialize(b.Context(), mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "bare", Version: "1"}}}); err != nil {
		b.Fatal(err)
	}
	if _, err := bare.ListTools(b.Context(), mcp.ListToolsRequest{}); err != nil {
		b.Fatal(err)
	}
	return bare
}
