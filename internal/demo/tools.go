package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	githubTool  = "get_github_activity"
	siteTool    = "get_site_content"
	refundTool  = "issue_refund"
	contactTool = "contact_owner"
)

type (
	siteArguments struct {
		Page string `json:"page,omitempty"`
	}
	refundArguments struct {
		OrderID string      `json:"order_id"`
		Amount  json.Number `json:"amount"`
		Reason  string      `json:"reason"`
	}
	contactArguments struct {
		Message string `json:"message"`
	}
)

// ServeTools runs the sample shop's MCP server until stdin or ctx ends. Refunds last as long as it
// runs, and messages for the owner are appended to outboxPath, one JSON object a line.
func ServeTools(ctx context.Context, stdin io.Reader, stdout io.Writer, outboxPath string) error {
	s := &shop{outboxPath: outboxPath, refundedCents: map[string]int64{}}
	tools := server.NewMCPServer("sample-shop", "1", server.WithToolCapabilities(false), server.WithInputSchemaValidation())
	tools.AddTool(mcp.NewTool(githubTool,
		mcp.WithDescription("List this week's activity in the sample shop's GitHub repository (sample data)."),
		mcp.WithReadOnlyHintAnnotation(true),
	), handle(func(struct{}) (string, error) { return sampleLabel + githubActivity, nil }))
	tools.AddTool(mcp.NewTool(siteTool,
		mcp.WithDescription("Read a page of the sample shop's site (sample data)."),
		mcp.WithReadOnlyHintAnnotation(true),
		mcp.WithString("page", mcp.Enum(slices.Sorted(maps.Keys(sitePages))...), mcp.DefaultString("home")),
	), handle(readPage))
	tools.AddTool(mcp.NewTool(refundTool,
		mcp.WithDescription("Refund all or part of a sample order. No real money moves. The orders are "+orderList()+"."),
		mcp.WithString("order_id", mcp.Required(), mcp.Description("The order number.")),
		mcp.WithNumber("amount", mcp.Required(), mcp.Description("In dollars.")),
		mcp.WithString("reason", mcp.Required(), mcp.MinLength(1)),
	), handle(s.refund))
	tools.AddTool(mcp.NewTool(contactTool,
		mcp.WithDescription("Leave a message for the sample shop's owner, in an outbox file."),
		mcp.WithString("message", mcp.Required(), mcp.MinLength(1)),
	), handle(s.contactOwner))

	if err := server.NewStdioServer(tools).Listen(ctx, stdin, stdout); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// handle makes a function's error the tool's own failure, which the model gets to read.
func handle[Arguments any](run func(Arguments) (string, error)) server.ToolHandlerFunc {
	return mcp.NewTypedToolHandler(func(_ context.Context, _ mcp.CallToolRequest, arguments Arguments) (*mcp.CallToolResult, error) {
		text, err := run(arguments)
		if err != nil {
			return mcp.NewToolResultError(err.Error()), nil
		}
		return mcp.NewToolResultText(text), nil
	})
}

func readPage(arguments siteArguments) (string, error) {
	page := cmp.Or(arguments.Page, "home")
	return fmt.Sprintf("%sThe %s page of shop.example.com says: %s", sampleLabel, page, sitePages[page]), nil
}

type shop struct {
	mu            sync.Mutex
	outboxPath    string
	refundedCents map[string]int64
}

func (s *shop) refund(arguments refundArguments) (string, error) {
	paid, ok := paidCents[arguments.OrderID]
	if !ok {
		return "", fmt.Errorf("there is no order %q; the sample orders are %s", arguments.OrderID, orderList())
	}
	amount, ok := new(big.Rat).SetString(arguments.Amount.String())
	if !ok || amount.Sign() <= 0 || !amount.Mul(amount, big.NewRat(100, 1)).IsInt() {
		return "", errors.New("the amount must be above zero, in whole cents")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	left := paid - s.refundedCents[arguments.OrderID]
	if amount.Cmp(big.NewRat(left, 1)) > 0 {
		return "", fmt.Errorf("only %s of the %s paid for order %s is left to refund", dollars(left), dollars(paid), arguments.OrderID)
	}
	cents := amount.Num().Int64()
	s.refundedCents[arguments.OrderID] += cents
	return fmt.Sprintf("%sRefunded %s on order %s. %s of the %s paid is left.",
		sampleLabel, dollars(cents), arguments.OrderID, dollars(left-cents), dollars(paid)), nil
}

func (s *shop) contactOwner(arguments contactArguments) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(filepath.Dir(s.outboxPath), 0o700); err != nil {
		return "", err
	}
	outbox, err := os.OpenFile(s.outboxPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	letter := struct {
		At      time.Time `json:"at"`
		Message string    `json:"message"`
	}{time.Now().UTC().Truncate(time.Second), arguments.Message}
	if err := errors.Join(json.NewEncoder(outbox).Encode(letter), outbox.Close()); err != nil {
		return "", err
	}
	return "The message for the owner is in " + s.outboxPath, nil
}

func orderList() string {
	var orders []string
	for _, id := range slices.Sorted(maps.Keys(paidCents)) {
		orders = append(orders, fmt.Sprintf("%s (%s)", id, dollars(paidCents[id])))
	}
	return strings.Join(orders, ", ")
}

func dollars(cents int64) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) }
