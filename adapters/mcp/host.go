// Package mcp keeps MCP servers connected and offers their tools to the agent.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/secret"
)

// Options are a Host's surroundings. All but Log and Secrets matter only to servers with Auth.
type Options struct {
	Log *slog.Logger
	// Secrets is told of each token for as long as a connection uses it.
	Secrets *secret.Scrubber
	// Store keeps sign-ins. bot.Shared is one.
	Store oauth.Store
	// Key gives the 32 bytes that encrypt them. Start or Reload calls it for the first server with Auth.
	Key func() ([]byte, error)
	// PublicURL is where browsers reach Handler, without "/oauth".
	PublicURL func() string
	// ClientMetadataURL replaces the address of the client metadata document that Handler serves.
	ClientMetadataURL string
	// OnSignedIn is told when a person has signed in through a SignInLink, and gets its resume.
	OnSignedIn func(ctx context.Context, resume, server string, person agent.PersonID) error
}

// Host supervises a set of servers.
type Host struct {
	registry *agent.Registry
	options  Options
	timing   timing
	life     context.Context
	stop     context.CancelCauseFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	services map[string]*service
	// broker and its pages are nil until a server has Auth.
	broker *oauth.Broker
	pages  http.Handler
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
	// attribute is how long a question waits to learn which call it belongs to.
	attribute time.Duration
	// idle is how long a person's connection outlasts their last call, and maxIdle how many may.
	idle    time.Duration
	maxIdle int
	now     func() time.Time
}

var defaultTiming = timing{
	connect:    30 * time.Second,
	firstDelay: 250 * time.Millisecond,
	lastDelay:  30 * time.Second,
	reconnect:  10 * time.Second,
	poll:       time.Minute,
	exit:       time.Second,
	attribute:  10 * time.Second,
	idle:       10 * time.Minute,
	maxIdle:    256,
	now:        time.Now,
}

var errHostClosed = errors.New("the bot is shutting down")

// Start registers every server as connecting and returns. From then on each server is connected,
// watched and reconnected on its own, and the registry follows its status and tools.
func Start(registry *agent.Registry, servers []ServerConfig, options Options) *Host {
	return start(registry, servers, options, defaultTiming)
}

func start(registry *agent.Registry, servers []ServerConfig, options Options, timing timing) *Host {
	options.Log, options.Secrets = cmp.Or(options.Log, quiet), cmp.Or(options.Secrets, new(secret.Scrubber))
	h := &Host{registry: registry, options: options, timing: timing}
	h.life, h.stop = context.WithCancelCause(context.Background())
	h.Reload(servers)
	return h
}

// Reload makes these the servers, and returns at once. One that is unchanged keeps its connection.
// One that is changed or gone leaves the registry now, and is closed when its calls have ended.
func (h *Host) Reload(servers []ServerConfig) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return
	}
	previous := h.services
	h.services = map[string]*service{}
	for _, config := range servers {
		s := previous[config.Name]
		delete(previous, config.Name)
		if s == nil || !reflect.DeepEqual(s.config, config) {
			h.retire(s)
			s = h.launch(config)
		}
		h.services[config.Name] = s
	}
	for name, s := range previous {
		h.retire(s)
		h.registry.Remove(name)
	}
}

func (h *Host) launch(config ServerConfig) *service {
	ctx, stop := context.WithCancelCause(h.life)
	d := dialer{config: config, secrets: config.secrets(), tokens: h.options.Secrets, log: h.options.Log.With("server", config.Name), timing: h.timing}
	s := newService(h.registry, d, stop)
	err := config.Validate()
	if err == nil && config.Auth != "" {
		s.protected, err = h.protect(d)
	}
	switch {
	case err != nil:
		d.log.Error("MCP server is misconfigured", "reason", err)
		s.publish(state{status: agent.ServerDown, problem: d.describe(err)})
		return s
	case config.Auth == AuthUser:
		people := newPeople(ctx, s)
		s.backend, s.runner = people, personalRunner{s, people}
	case config.Auth == AuthShared:
		s.backend = newSupervisor(d.as(s.protected.Account(operator)), s.publish)
	default:
		s.backend = newSupervisor(d, s.publish)
	}
	s.publish(state{status: agent.ServerConnecting})
	h.running.Go(func() { s.backend.run(ctx) })
	return s
}

func (h *Host) retire(s *service) {
	if s != nil {
		s.silence()
		h.running.Go(func() { s.drain(h.life) })
	}
}

// Close ends every connection, and returns once every child process is gone.
func (h *Host) Close() {
	h.mu.Lock()
	h.stop(errHostClosed)
	h.mu.Unlock()
	h.running.Wait()
}
