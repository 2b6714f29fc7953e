// Package mcp keeps MCP servers connected and offers their tools to the agent.
package mcp

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

// Host supervises a set of servers.
type Host struct {
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// timing is how patient a Host is.
type timing struct {
	// connect limits one attempt to connect.
	connect time.Duration
	// The delay between attempts doubles from firstDelay to lastDelay. It starts again once a
	// connection has lasted for lastDelay.
	firstDelay, lastDelay time.Duration
	// reconnect is how long a call waits for a connection.
	reconnect time.Duration
	// poll is how often a remote server is asked for its tools when nothing else prompts it.
	poll time.Duration
	// exit is how long a child gets at each step of being stopped.
	exit time.Duration
}

var defaultTiming = timing{
	connect:    30 * time.Second,
	firstDelay: 250 * time.Millisecond,
	lastDelay:  30 * time.Second,
	reconnect:  10 * time.Second,
	poll:       time.Minute,
	exit:       time.Second,
}

var errHostClosed = errors.New("the bot is shutting down")

// Start registers every server as connecting and returns. From then on each server is connected,
// watched and reconnected on its own, and the registry follows its status and tools.
func Start(registry *agent.Registry, servers []ServerConfig, log *slog.Logger) *Host {
	return start(registry, servers, log, defaultTiming)
}

func start(registry *agent.Registry, servers []ServerConfig, log *slog.Logger, timing timing) *Host {
	ctx, stop := context.WithCancelCause(context.Background())
	host := &Host{stop: stop}
	for _, config := range servers {
		s := newSupervisor(registry, config, log.With("server", config.Name), timing)
		host.running.Go(func() { s.run(ctx) })
	}
	return host
}

// Close ends every connection, and returns once every child process is gone.
func (h *Host) Close() {
	h.stop(errHostClosed)
	h.running.Wait()
}
