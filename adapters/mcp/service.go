package mcp

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/agent"
)

// service is one configured server as the agent sees it: its entry in the registry, and its Runner.
type service struct {
	dialer
	registry *agent.Registry
	backend  backend
	// runner is the service itself, or a wrapper that can do more.
	runner agent.Runner
	// protected is nil without Auth.
	protected *oauth.Server
	stop      context.CancelCauseFunc

	// slots is nil without MaxConcurrent. calls is held for reading by each call under way.
	slots chan struct{}
	calls sync.RWMutex

	publishing sync.Mutex
	silenced   bool
	shown      atomic.Pointer[state]
}

// backend has a service's connections: one for everybody, or one for each person.
type backend interface {
	// run returns when ctx has ended and every connection is closed.
	run(ctx context.Context)
	perform(ctx context.Context, j job) (agent.Result, error)
}

var errReconfigured = errors.New("its configuration has changed")

func newService(registry *agent.Registry, d dialer, stop context.CancelCauseFunc) *service {
	s := &service{dialer: d, registry: registry, stop: stop}
	s.runner = s
	s.shown.Store(&state{})
	if d.config.MaxConcurrent > 0 {
		s.slots = make(chan struct{}, d.config.MaxConcurrent)
	}
	return s
}

// publish tells the registry only of real changes, since each one makes every *agent.Tool anew.
func (s *service) publish(next state) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if s.silenced {
		return
	}
	previous := s.shown.Swap(&next)
	newTools := !slices.EqualFunc(previous.tools.specs, next.tools.specs, sameSpec)
	if !newTools && previous.status == next.status && previous.problem == next.problem && reflect.DeepEqual(previous.tools.prompts, next.tools.prompts) {
		return
	}
	err := s.registry.Set(agent.Server{
		Name: s.config.Name, Endpoint: s.config.endpoint(), Status: next.status, Problem: next.problem,
		Tools: next.tools.specs, Prompts: next.tools.prompts, Personal: s.config.Auth == AuthUser, Runner: s.runner,
	})
	if err != nil && newTools {
		s.log.Warn("MCP tools are left out", "reason", err)
	}
}

// silence leaves the server's entry in the registry to whoever comes next.
func (s *service) silence() {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.silenced = true
}

// drain stops the service once its calls have ended.
func (s *service) drain(ctx context.Context) {
	pause(ctx, s.timing.exit, nil) // a call may be on its way here from an older catalog
	s.calls.Lock()                 // for good: no call may start after this
	s.stop(errReconfigured)
}

// Run implements agent.Runner.
func (s *service) Run(ctx context.Context, call agent.Invocation) (agent.Result, error) {
	expected := s.shown.Load().tools.byName[call.Tool]
	if expected == nil {
		return agent.Result{}, s.failure(ctx, errToolChanged, false)
	}
	return s.admit(ctx, job{call, expected.ReadOnly, func(e *exchange, offered toolList) (agent.Result, error) {
		t := offered.byName[call.Tool]
		if t == nil || !sameContract(t.ToolSpec, expected.ToolSpec) {
			return agent.Result{}, unsentError{errToolChanged}
		}
		return t.call(e)
	}})
}

// admit performs a job when there is room for it.
func (s *service) admit(ctx context.Context, j job) (agent.Result, error) {
	if s.backend == nil || !s.calls.TryRLock() {
		return agent.Result{}, s.failure(ctx, errReconfigured, false)
	}
	defer s.calls.RUnlock()
	if s.slots != nil {
		waiting, cancel := withLimit(ctx, s.callTimeout())
		defer cancel()
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-waiting.Done():
			return agent.Result{}, s.failure(ctx, fmt.Errorf("it stayed at its limit of %d calls at once for %s", cap(s.slots), s.callTimeout()), false)
		}
	}
	return s.backend.perform(ctx, j)
}
