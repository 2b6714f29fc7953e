// Package mcptest runs a real MCP server whose tools are Go functions, and records their calls.
package mcptest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// Tool declares one tool.
type Tool struct {
	Name, Description string
	// Schema is JSON Schema, served as it is. Empty means an object with any members.
	Schema   string
	ReadOnly bool
	// Question, if set, is put to the caller first, in either revision. The call is recorded, and
	// Handler runs, only once it has an Answer.
	Question *Question
	// Scope is one more OAuth scope that a Protected server demands for this tool.
	Scope string
	// Handler may block; ctx ends when the client cancels or the server closes. An error reaches
	// the client as the tool's own failure (isError). With no Handler the answer is "ok".
	Handler func(ctx context.Context, call Call) (string, error)
}

// Question is a form with a Schema, or a URL to open.
type Question struct{ Message, Schema, URL string }

// Answer is the reply to a Question.
type Answer struct {
	// Action is "accept", "decline" or "cancel".
	Action string
	// Values is a JSON object with sorted keys, or "null".
	Values string
}

// Call is a call that reached a tool.
type Call struct {
	Tool string
	// Arguments are the bytes that arrived. Go clients spell <, > and & as \u escapes.
	Arguments json.RawMessage
	Header    http.Header
	At        time.Time
	// Account is whose token a Protected server saw.
	Account string
	Answer  Answer
	// Progress reports a step, if the caller asked for that.
	Progress func(message string)
}

// Server is safe for concurrent use.
type Server struct {
	// URL is the Streamable HTTP endpoint of a Server from Start.
	URL string
	// MCP is the server underneath, for serving it in other ways.
	MCP *server.MCPServer

	web    *httptest.Server
	closed context.Context
	close  context.CancelFunc

	mu     sync.Mutex
	tools  []Tool
	byTool map[string][]Call
	// arrived is closed and replaced at each call.
	arrived chan struct{}
}

// New returns a Server that listens nowhere.
func New(tools ...Tool) *Server {
	s := &Server{
		MCP:     server.NewMCPServer("mcptest", "1", server.WithToolCapabilities(true)),
		byTool:  map[string][]Call{},
		arrived: make(chan struct{}),
	}
	s.closed, s.close = context.WithCancel(context.Background())
	s.SetTools(tools...)
	return s
}

// Start serves the tools on a free loopback port, in every protocol revision.
func Start(tools ...Tool) *Server {
	s := New(tools...)
	s.web = httptest.NewServer(server.NewStreamableHTTPServer(s.MCP))
	s.URL = s.web.URL + "/mcp"
	return s
}

// Close cancels the handlers that still run, and stops listening.
func (s *Server) Close() {
	s.close()
	if s.web != nil {
		_ = s.web.Config.Close() // unlike httptest, it does not wait for clients' event streams
		s.web.Close()
	}
}

// SetTools replaces the tools and tells the clients.
func (s *Server) SetTools(tools ...Tool) {
	served := make([]server.ServerTool, len(tools))
	for i, tool := range tools {
		schema := json.RawMessage(cmp.Or(tool.Schema, `{"type":"object","properties":{}}`))
		served[i] = server.ServerTool{Tool: mcp.NewToolWithRawSchema(tool.Name, tool.Description, schema), Handler: s.handler(tool)}
		served[i].Tool.Annotations.ReadOnlyHint = &tool.ReadOnly
	}
	s.mu.Lock()
	s.tools = tools
	s.mu.Unlock()
	s.MCP.SetTools(served...)
}

func (s *Server) handler(tool Tool) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		call := Call{Tool: tool.Name, Arguments: slices.Clone(request.Params.RawArguments), Header: request.Header, At: time.Now()}
		call.Account, _ = ctx.Value(accountKey{}).(string)
		call.Progress = s.reporter(ctx, request.Params.Meta)
		if tool.Question != nil {
			answer := server.ElicitationResponse(request.Params.InputResponses, "question")
			if answer == nil {
				return server.NewInputRequestBuilder("asked").Elicit("question", tool.Question.params()).ToolResult(), nil
			}
			values, _ := json.Marshal(answer.Content) // it was decoded from JSON
			call.Answer = Answer{string(answer.Action), string(values)}
		}
		s.record(call)
		if tool.Handler == nil {
			return mcp.NewToolResultText("ok"), nil
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.closed, cancel)()
		text, err := tool.Handler(ctx, call)
		if err != nil {
			return mcp.NewToolResultError(err.Error()), nil
		}
		return mcp.NewToolResultText(text), nil
	}
}

func (q *Question) params() mcp.ElicitationParams {
	if q.URL != "" {
		return mcp.ElicitationParams{Mode: mcp.ElicitationModeURL, Message: q.Message, URL: q.URL, ElicitationID: "question"}
	}
	return mcp.ElicitationParams{Message: q.Message, RequestedSchema: json.RawMessage(q.Schema)}
}

func (s *Server) reporter(ctx context.Context, meta *mcp.Meta) func(string) {
	steps := 0
	return func(message string) {
		if steps++; meta != nil && meta.ProgressToken != nil {
			report := map[string]any{"progressToken": meta.ProgressToken, "progress": steps, "message": message}
			_ = s.MCP.SendNotificationToClient(ctx, string(mcp.MethodNotificationProgress), report) // the caller has left
		}
	}
}

func (s *Server) record(call Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byTool[call.Tool] = append(s.byTool[call.Tool], call)
	close(s.arrived)
	s.arrived = make(chan struct{})
}

// Calls lists the calls that have reached a tool, oldest first, finished or not. It must not be changed.
func (s *Server) Calls(tool string) []Call {
	calls, _ := s.snapshot(tool)
	return calls
}

// Wait returns Calls once there are at least count of them.
func (s *Server) Wait(ctx context.Context, tool string, count int) ([]Call, error) {
	for {
		calls, arrived := s.snapshot(tool)
		if len(calls) >= count {
			return calls, nil
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return calls, fmt.Errorf("%s got %d calls, not %d: %w", tool, len(calls), count, ctx.Err())
		}
	}
}

func (s *Server) snapshot(tool string) ([]Call, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.byTool[tool]), s.arrived
}
