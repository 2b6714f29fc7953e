package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/agent"
)

// Run implements agent.Runner. It tries a second time only if the first try never left this
// process, or if a read-only call met a server that had forgotten our session.
func (s *supervisor) Run(ctx context.Context, call agent.Invocation) (agent.Result, error) {
	expected := s.state.Load().tools.byName[call.Tool]
	if expected == nil {
		return agent.Result{}, s.failure(ctx, errToolChanged, false)
	}
	raw, err := s.send(ctx, expected, call.Arguments)
	sent := !isUnsent(err)
	if lost, ok := errors.AsType[lostError](err); ok && (!sent || expected.ReadOnly) {
		s.log.Debug("MCP call waits for a new connection", "tool", call.Tool, "reason", describe(lost, s.secrets))
		raw, err = s.send(ctx, expected, call.Arguments)
		sent = sent || !isUnsent(err)
	}
	if answer, ok := errors.AsType[rpcError](err); ok && (answer.code == mcp.INVALID_PARAMS || answer.code == mcp.METHOD_NOT_FOUND) {
		return agent.Result{Text: "The server refused the call: " + describe(answer, s.secrets), IsError: true}, nil
	}
	var result agent.Result
	if err == nil {
		result, err = parseResult(raw)
	}
	if err != nil {
		return agent.Result{}, s.failure(ctx, err, sent)
	}
	return result, nil
}

var errToolChanged = errors.New("the tool has changed or is no longer offered")

// lostError is a failure that a new connection may mend.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

func (s *supervisor) send(ctx context.Context, expected *tool, arguments agent.Arguments) (json.RawMessage, error) {
	current, err := s.acquire(ctx)
	if err != nil {
		return nil, unsentError{err}
	}
	c := current.connection
	defer c.calls.RUnlock()
	t := current.tools.byName[expected.Name]
	if t == nil || !sameContract(t.ToolSpec, expected.ToolSpec) {
		return nil, unsentError{errToolChanged}
	}

	limited, cancel := withLimit(ctx, s.callTimeout())
	defer cancel()
	p := params{Name: t.Name, Arguments: json.RawMessage(arguments.String())}
	raw, err := c.request(limited, mcp.MethodToolsCall, p, t.headerFor(p.Arguments))
	switch {
	case err == nil || ctx.Err() != nil:
	case limited.Err() == nil && (isUnsent(err) || errors.Is(err, errForgotten)):
		c.lose(err)
		return nil, lostError{err}
	default:
		c.stale.raise()
	}
	return raw, err
}

// acquire returns a state with a live connection, whose calls lock the caller must release. If
// there is none it waits for one more attempt to connect.
func (s *supervisor) acquire(ctx context.Context) (*state, error) {
	var expired <-chan time.Time
	for current := s.state.Load(); ; current = s.state.Load() {
		if c := current.connection; c != nil && c.alive.Err() == nil && c.calls.TryRLock() {
			return current, nil
		}
		if current.final || (expired != nil && current.attemptFailed) {
			return nil, fmt.Errorf("it is down: %s", current.problem)
		}
		if expired == nil {
			expired = time.After(s.timing.reconnect)
		}
		s.wanted.raise()
		select {
		case <-current.replaced:
		case <-expired:
			return nil, fmt.Errorf("it did not reconnect within %s", s.timing.reconnect)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// failure keeps only the words of err, whose chain may hold the server's URL.
func (s *supervisor) failure(ctx context.Context, err error, sent bool) error {
	cause := errors.New(describe(err, s.secrets))
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if !sent {
		return fmt.Errorf("%w to the MCP server %q: %w", agent.ErrNotSent, s.config.Name, cause)
	}
	return fmt.Errorf("the MCP server %q: %w", s.config.Name, cause)
}
