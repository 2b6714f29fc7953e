package mcp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
)

const patience = 60 * time.Second

var quick = timing{
	connect: patience, firstDelay: 5 * time.Millisecond, lastDelay: time.Hour,
	reconnect: patience, poll: time.Hour, exit: 200 * time.Millisecond,
	attribute: patience, idle: time.Hour, maxIdle: 100, now: time.Now,
}

// rig is a Host with its registry and its log.
type rig struct {
	testing.TB
	*Host
	registry *agent.Registry

	mu     sync.Mutex
	log    strings.Builder
	logged signal
}

func newRig(t testing.TB, timing timing, servers ...ServerConfig) *rig {
	return newRigWith(t, Options{}, timing, servers...)
}

func newRigWith(t testing.TB, options Options, timing timing, servers ...ServerConfig) *rig {
	r := &rig{TB: t, registry: agent.NewRegistry(), logged: newSignal()}
	options.Log = slog.New(slog.NewTextHandler(r, nil))
	r.Host = start(r.registry, servers, options, timing)
	t.Cleanup(r.Close)
	return r
}

// connected starts one server, named "s", and waits until it is up.
func connected(t testing.TB, config ServerConfig) *rig {
	t.Helper()
	config.Name, config.TrustHints = "s", true
	r := newRig(t, quick, config)
	if server := r.settled("s"); server.Status != agent.ServerUp {
		t.Fatalf("the server is down: %s", server.Problem)
	}
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.logged.raise()
	return r.log.Write(line)
}

func (r *rig) logText() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) awaitLog(text string, times int) {
	r.Helper()
	for deadline := time.After(patience); strings.Count(r.logText(), text) < times; {
		select {
		case <-r.logged:
		case <-deadline:
			r.Fatalf("the log lacks %q:\n%s", text, r.logText())
		}
	}
}

func (r *rig) await(done func(*agent.Catalog) bool) *agent.Catalog {
	r.Helper()
	for deadline := time.After(patience); ; {
		catalog := r.registry.Catalog()
		if done(catalog) {
			return catalog
		}
		select {
		case <-catalog.Replaced():
		case <-deadline:
			r.Fatalf("the catalog stayed %+v:\n%s", catalog.Servers, r.logText())
		}
	}
}

func (r *rig) awaitStatus(name string, status agent.ServerStatus) *agent.Catalog {
	r.Helper()
	return r.await(func(c *agent.Catalog) bool { return c.Server(name).Status == status })
}

// settled waits for the end of a server's first attempt.
func (r *rig) settled(name string) agent.Server {
	r.Helper()
	return r.await(func(c *agent.Catalog) bool { return c.Server(name).Status != agent.ServerConnecting }).Server(name)
}

func (r *rig) toolNames() string {
	var names []string
	for _, tool := range r.registry.Catalog().Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// run calls a tool of the server "s".
func (r *rig) run(ctx context.Context, name, arguments string) (agent.Result, error) {
	return r.invoke(ctx, agent.Invocation{Tool: name}, arguments)
}

func (r *rig) invoke(ctx context.Context, call agent.Invocation, arguments string) (agent.Result, error) {
	name := call.Tool
	frozen, err := agent.ParseArguments(arguments)
	tool := r.registry.Catalog().Tool("s__" + name)
	if err != nil || tool == nil {
		r.Errorf("cannot call %s with %s: %v", name, arguments, err)
		return agent.Result{}, errors.New("the test is wrong")
	}
	call.Arguments = frozen
	return tool.Runner.Run(ctx, call)
}

func (r *rig) mustRun(name, arguments string) agent.Result {
	r.Helper()
	result, err := r.run(r.Context(), name, arguments)
	if err != nil || result.IsError {
		r.Fatalf("%s: %+v, %v\n%s", name, result, err, r.logText())
	}
	return result
}

func (r *rig) expectUnknown(name, arguments, words string) {
	r.Helper()
	if result, err := r.run(r.Context(), name, arguments); err == nil || errors.Is(err, agent.ErrNotSent) || !strings.Contains(err.Error(), words) {
		r.Fatalf("got %+v, %v; want an unknown outcome with %q", result, err, words)
	}
}

// serveHTTP serves on loopback until after the test's rigs have closed.
func serveHTTP(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { stopServing(server) })
	return server
}

func stopServing(server *httptest.Server) {
	server.Config.Close()
	server.Close()
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}
