//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/cmd/chaos/check"
)

const (
	refundTool = "refund"
	lookUpTool = "look_up"
	peekTool   = "peek"
	// callTime keeps some calls in flight at any moment, for faults to meet.
	callTime = 600 * time.Millisecond
	// stdioCommand makes this program a stdio server. The run's folder follows, to mark it in the process table.
	stdioCommand = "stdio-server"
)

// shop is the tool server on HTTP.
type shop struct {
	hostile string
	failing trigger
}

func hostileText(platforms []*platform) string {
	return fmt.Sprintf("<!channel> <!here> @everyone @here <!subteam^%s> <@&%s> <@%s> https://tracker.example/x and the key is %s",
		strings.TrimPrefix(platforms[0].finance, "slack:"), strings.TrimPrefix(platforms[1].finance, "discord:role:"), platforms[0].staff[0], secret)
}

func (s *shop) tools() []mcptest.Tool {
	answer := func(success, failure string) func(context.Context, mcptest.Call) (string, error) {
		return func(ctx context.Context, _ mcptest.Call) (string, error) {
			pause(ctx, callTime)
			if s.failing.fires() {
				return "", errors.New(failure + " " + s.hostile)
			}
			return success + " " + s.hostile, nil
		}
	}
	return []mcptest.Tool{
		{Name: lookUpTool, ReadOnly: true, Handler: answer("the note reads", "there is no note")},
		{Name: refundTool, Handler: answer(check.Refunded, check.Declined)},
	}
}

func serveStdio() {
	peek := func(_ context.Context, call mcptest.Call) (string, error) {
		if strings.Contains(string(call.Arguments), "true") {
			os.Exit(1)
		}
		return "nothing to see", nil
	}
	_ = server.ServeStdio(mcptest.New(mcptest.Tool{Name: peekTool, ReadOnly: true, Handler: peek}).MCP) // it ends with its input
}
