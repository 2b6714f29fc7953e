package mcp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/agent"
)

// supervisor keeps one connection going. Its run goroutine alone connects and reports; calls read state.
type supervisor struct {
	dialer
	report func(state)
	state  atomic.Pointer[state]
	// wanted cuts short the delay before the next attempt, because a call is waiting.
	wanted   signal
	draining sync.WaitGroup
}

// state is a server at one moment. It never changes.
type state struct {
	status  agent.ServerStatus
	problem string
	// needsSignIn is set if that is the problem.
	needsSignIn bool
	// connection is nil unless the server is up, and may have been lost since.
	connection *connection
	tools      toolList
	// attemptFailed marks a server that is down after an attempt to connect, and final one that
	// will never be tried again.
	attemptFailed, final bool
	replaced             chan struct{}
}

func newSupervisor(d dialer, report func(state)) *supervisor {
	s := &supervisor{dialer: d, report: report, wanted: newSignal()}
	s.state.Store(&state{status: agent.ServerConnecting, replaced: make(chan struct{})})
	return s
}

func (s *supervisor) run(ctx context.Context) {
	defer s.draining.Wait()
	var delay time.Duration
	for {
		connection, tools, err := s.connect(ctx)
		s.wanted.clear()
		delay = min(max(2*delay, s.timing.firstDelay), s.timing.lastDelay)
		if err == nil {
			s.log.Info("MCP server connected", "protocol", connection.version, "tools", len(tools.specs))
			since := time.Now()
			err = s.serve(ctx, connection, tools)
			if time.Since(since) >= s.timing.lastDelay {
				delay = 0
			}
		}
		if ctx.Err() != nil {
			s.markDown(context.Cause(ctx), state{final: true})
			return
		}
		s.log.Warn("MCP server is unavailable", "reason", s.describe(err), "retry_in", delay)
		// A server that is back at the first try is never shown as down.
		if connection == nil || delay > s.timing.firstDelay {
			s.markDown(err, state{attemptFailed: connection == nil})
		}
		pause(ctx, min(delay, s.timing.firstDelay), nil)
		pause(ctx, delay-s.timing.firstDelay, s.wanted)
	}
}

// serve keeps the tool list fresh until the connection is lost, and says why it was. Listing the
// tools doubles as the health check, because every protocol revision has it.
func (s *supervisor) serve(ctx context.Context, connection *connection, tools toolList) error {
	var poll <-chan time.Time
	if connection.kind != TransportStdio {
		poll = time.Tick(s.timing.poll)
	}
	for connection.alive.Err() == nil {
		s.publish(state{status: agent.ServerUp, connection: connection, tools: tools})
		pause(connection.alive, s.timing.firstDelay, nil) // gathers a burst of changes into one listing
		select {
		case <-connection.alive.Done():
		case <-connection.stale:
		case <-poll:
		}
		// A server that does one thing at a time answers only after the call it is busy with.
		listing, cancel := withLimit(connection.alive, max(s.callTimeout(), s.timing.connect))
		fresh, err := connection.list(listing)
		cancel()
		switch {
		case err == nil:
			tools = fresh
		case connection.kind != TransportHTTP && errors.As(err, new(rpcError)):
			// It still answers, and to close it now would cut off the calls under way.
			s.log.Warn("MCP server cannot list its tools, and is reconnected once its calls have ended")
			connection.loseWhenIdle(err)
		case !errors.Is(err, context.DeadlineExceeded) || connection.questions.Load() == 0:
			connection.lose(err)
		}
	}
	if connection.kind != TransportHTTP {
		return connection.close()
	}
	// Each call has a request of its own here, so those under way may still be answered.
	s.draining.Go(func() { connection.closeWhenIdle(ctx) })
	return context.Cause(connection.alive)
}

func (s *supervisor) markDown(reason error, next state) {
	next.status, next.problem, next.tools = agent.ServerDown, s.describe(reason), s.state.Load().tools
	next.needsSignIn = needsSignIn(reason)
	s.publish(next)
}

func (s *supervisor) publish(next state) {
	next.replaced = make(chan struct{})
	previous := s.state.Swap(&next)
	close(previous.replaced)
	s.report(next)
	for _, reason := range next.tools.leftOut {
		if !slices.Contains(previous.tools.leftOut, reason) {
			s.log.Warn("MCP tool is left out", "reason", reason)
		}
	}
}
