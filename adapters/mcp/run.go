package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/agent"
)

// job is something to do over a connection for a person.
type job struct {
	call     agent.Invocation
	readOnly bool
	do       func(*exchange, toolList) (agent.Result, error)
}

// refusedBy reports whether the error may be passed on as a plain refusal. Servers also use the common
// codes after a tool has acted: when its output breaks its schema, or a request of its own fails.
func (j job) refusedBy(answer rpcError) bool {
	switch answer.code {
	case mcp.INVALID_PARAMS, mcp.METHOD_NOT_FOUND, mcp.RESOURCE_NOT_FOUND:
		return j.readOnly
	}
	return answer.code == mcp.URL_ELICITATION_REQUIRED
}

// perform tries a second time only if the first try never left this process, or if a read-only
// call met a server that had forgotten our session.
func (s *supervisor) perform(ctx context.Context, j job) (agent.Result, error) {
	result, err := s.send(ctx, j)
	sent := !isUnsent(err)
	if lost, ok := errors.AsType[lostError](err); ok && (!sent || j.readOnly) {
		s.log.DebugContext(ctx, "MCP call waits for a new connection", "tool", j.call.Tool, "reason", s.describe(lost))
		result, err = s.send(ctx, j)
		sent = sent || !isUnsent(err)
	}
	if answer, ok := errors.AsType[rpcError](err); ok && j.refusedBy(answer) {
		return agent.Result{Text: "The server refused the call: " + s.describe(err), IsError: true}, nil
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

func (s *supervisor) send(ctx context.Context, j job) (agent.Result, error) {
	current, err := s.acquire(ctx)
	if err != nil {
		return agent.Result{}, unsentError{err}
	}
	c := current.connection
	defer c.calls.RUnlock()
	e := c.begin(ctx, j)
	defer e.end()
	result, err := j.do(e, current.tools)
	e.answered = err == nil || isUnsent(err) || errors.As(err, new(rpcError))
	switch {
	case err == nil || ctx.Err() != nil || errors.Is(err, errToolChanged):
	case e.ctx.Err() == nil && !isRefused(err) && (isUnsent(err) || errors.Is(err, errForgotten)):
		c.lose(err)
		return result, lostError{err}
	default:
		c.stale.raise()
	}
	return result, err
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
			if current.needsSignIn {
				return nil, oauth.ErrSignInNeeded
			}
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
func (d *dialer) failure(ctx context.Context, err error, sent bool) error {
	if !sent && d.config.Auth == AuthUser && needsSignIn(err) {
		return &agent.SignInNeeded{Server: d.config.Name}
	}
	cause := errors.New(d.describe(err))
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if !sent {
		return fmt.Errorf("%w to the MCP server %q: %w", agent.ErrNotSent, d.config.Name, cause)
	}
	return fmt.Errorf("the MCP server %q: %w", d.config.Name, cause)
}
