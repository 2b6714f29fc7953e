package mcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/secret"
)

// supervisor owns one server. Its run goroutine alone connects and publishes; calls read state.
type supervisor struct {
	dialer
	registry *agent.Registry
	state    atomic.Pointer[state]
	// wanted cuts short the delay before the next attempt, because a call is waiting.
	wanted   signal
	draining sync.WaitGroup
}

// state is a server at one moment. It never changes.
type state struct {
	status  agent.ServerStatus
	problem string
	// connection is nil unless the server is up, and may have been lost since.
	connection *connection
	tools      toolList
	// attemptFailed marks a server that is down after an attempt to connect, and final one that
	// will never be tried again.
	attemptFailed, final bool
	replaced             chan struct{}
}

func newSupervisor(registry *agent.Registry, config ServerConfig, log *slog.Logger, timing timing) *supervisor {
	s := &supervisor{
		dialer:   dialer{config: config, secrets: config.secrets(), log: log, timing: timing},
		registry: registry,
		wanted:   newSignal(),
	}
	s.state.Store(&state{replaced: make(chan struct{})})
	s.publish(state{status: agent.ServerConnecting})
	return s
}

func (s *supervisor) run(ctx context.Context) {
	if err := s.config.Validate(); err != nil {
		s.log.Error("MCP server is misconfigured", "reason", err)
		s.markDown(err, state{final: true})
		return
	}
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
			s.markDown(errHostClosed, state{final: true})
			return
		}
		s.log.Warn("MCP server is unavailable", "reason", describe(err, s.secrets), "retry_in", delay)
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
		var err error
		if tools, err = connection.listTools(listing); err != nil {
			connection.lose(err)
		}
		cancel()
	}
	if connection.kind != TransportHTTP {
		return connection.close()
	}
	// Each call has a request of its own here, so those under way may still be answered.
	s.draining.Go(func() { connection.closeWhenIdle(ctx) })
	return context.Cause(connection.alive)
}

func (s *supervisor) callTimeout() time.Duration { return cmp.Or(s.config.Timeout, DefaultTimeout) }

func (s *supervisor) markDown(reason error, next state) {
	next.status, next.problem, next.tools = agent.ServerDown, describe(reason, s.secrets), s.state.Load().tools
	s.publish(next)
}

// publish tells the registry only of real changes, since each one makes every *agent.Tool anew.
func (s *supervisor) publish(next state) {
	next.replaced = make(chan struct{})
	previous := s.state.Swap(&next)
	close(previous.replaced)

	newTools := !slices.EqualFunc(previous.tools.specs, next.tools.specs, sameSpec)
	if newTools || previous.status != next.status || previous.problem != next.problem {
		err := s.registry.Set(agent.Server{
			Name: s.config.Name, Endpoint: s.config.endpoint(), Status: next.status, Problem: next.problem,
			Tools: next.tools.specs, Runner: s,
		})
		if err != nil && newTools {
			s.log.Warn("MCP tools are left out", "reason", err)
		}
	}
	for _, reason := range next.tools.leftOut {
		if !slices.Contains(previous.tools.leftOut, reason) {
			s.log.Warn("MCP tool is left out", "reason", reason)
		}
	}
}

// describe words an error without the server's URL or secrets.
func describe(err error, secrets *secret.Scrubber) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return secrets.Scrub(err.Error())
}
