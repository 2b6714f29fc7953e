package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	ossignal "os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/goleak"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/agent"
)

// TestMain lets the test binary play the child processes that the tests need.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "play" {
		// mcp-go's SSE server keeps a subscription going after its client has left.
		goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/mark3labs/mcp-go/server.(*MCPServer).handleSubscriptionsListen"))
		return
	}
	switch role := os.Args[2]; role {
	case "modern":
		serveStdio(os.Stdin)
	case "legacy": // exits on any first request but the older handshake
		input := bufio.NewReader(os.Stdin)
		if first, _ := input.ReadString('\n'); strings.Contains(first, `"method":"initialize"`) {
			serveStdio(io.MultiReader(strings.NewReader(first), input))
		}
	case "stubborn":
		ossignal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		serveStdio(os.Stdin)
		time.Sleep(5 * time.Minute)
	case "deaf": // stops reading after its first 20 kB
		go serveStdio(io.MultiReader(io.LimitReader(os.Stdin, 20_000), blocked{}))
		time.Sleep(5 * time.Minute)
	case "silent":
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "late": // fails until a file exists
		if _, err := os.Stat(os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, "not installed; the key was", os.Getenv("KEY"))
			os.Exit(3)
		}
		serveStdio(os.Stdin)
	case "host":
		playHost()
	}
}

type blocked struct{}

func (blocked) Read([]byte) (int, error) { select {} }

func play(role string, args ...string) ServerConfig {
	return ServerConfig{
		Name: role, Command: os.Args[0], Args: append([]string{"play", role}, args...),
		Env: map[string]string{"GORACE": "atexit_sleep_ms=0"},
	}
}

// wrapped is a stubborn server behind a shell that stays its parent.
func wrapped() ServerConfig {
	return ServerConfig{Name: "s", Command: "/bin/sh", Args: []string{"-c", `trap '' TERM; "$0" play stubborn; exit`, os.Args[0]}}
}

// playHost prints the processes of a wrapped server, and waits to be killed.
func playHost() {
	registry := agent.NewRegistry()
	host := Start(registry, []ServerConfig{wrapped()}, Options{})
	defer host.Close()
	for catalog := registry.Catalog(); catalog.Server("s").Status != agent.ServerUp; catalog = registry.Catalog() {
		<-catalog.Replaced()
	}
	result, _ := registry.Catalog().Tool("s__pids").Runner.Run(context.Background(), agent.Invocation{Tool: "pids"})
	fmt.Println(result.Text)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func serveStdio(input io.Reader) {
	tools := standardServer(func(event string) { fmt.Fprintln(os.Stderr, event) },
		askingTools[0], askingTools[1], askingTools[2],
		answering("pids", func() string { return fmt.Sprint(os.Getpid(), os.Getppid()) }),
		answering("hang_up", func() string { os.Stdout.Close(); return "" }),
		answering("flood", func() string { fmt.Print(strings.Repeat("x", 33<<20)); return "" }),
	)
	_ = server.NewStdioServer(tools.MCP).Listen(context.Background(), input, os.Stdout)
}

func answering(name string, answer func() string) mcptest.Tool {
	return mcptest.Tool{Name: name, Handler: func(context.Context, mcptest.Call) (string, error) { return answer(), nil }}
}

// echoSchema has what a decoder into maps or structs would reorder, round or drop.
const echoSchema = `{"type":"object","properties":{"z":{"$ref":"#/$defs/id"},"a":{}},"$defs":{"id":{"maximum":9007199254740993}}}`

// standardServer has the tools that every transport is tested with. It reports what hang goes through.
func standardServer(report func(event string), tools ...mcptest.Tool) *mcptest.Server {
	s := mcptest.New()
	server.WithPaginationLimit(2)(s.MCP)
	tools = append(tools,
		mcptest.Tool{Name: "echo", Schema: echoSchema, ReadOnly: true, Handler: func(_ context.Context, call mcptest.Call) (string, error) {
			return string(call.Arguments), nil
		}},
		mcptest.Tool{Name: "fail", Handler: func(context.Context, mcptest.Call) (string, error) { return "", io.ErrNoProgress }},
		mcptest.Tool{Name: "hang", Handler: func(ctx context.Context, _ mcptest.Call) (string, error) {
			report("hang began")
			<-ctx.Done()
			report("hang was cancelled")
			return "", ctx.Err()
		}},
		answering("grow", func() string { s.SetTools(append(tools, mcptest.Tool{Name: "grown"})...); return "" }),
	)
	s.SetTools(tools...)
	return s
}
