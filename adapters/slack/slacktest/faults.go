package slacktest

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// The methods that create a message and those that change one, for Inject and Calls.
var (
	PostMethods = []string{"chat.postMessage", "chat.startStream"}
	EditMethods = []string{"chat.update", "chat.appendStream", "chat.stopStream"}
)

// Fault is a way for a Web API call to go wrong.
type Fault struct {
	// RetryAfter answers 429. Slack counts it in whole seconds.
	RetryAfter time.Duration
	// Status answers with this HTTP status, such as 503.
	Status int
	// Error answers "ok": false with this code.
	Error string
	// Hold keeps the call waiting until Release. One whose caller goes away meanwhile is abandoned.
	Hold bool

	// AfterEffect lets the call take effect first.
	AfterEffect bool
	// Skip is how many calls pass before the first is struck, and Times how many are struck. 0 Times means once.
	Skip, Times int
}

// Injection is a Fault that has been set.
type Injection struct {
	fault   Fault
	methods []string
	seen    int

	struck     chan struct{}
	markStruck func()
	released   context.Context
	release    context.CancelFunc
}

type traffic struct {
	calls      map[string]int
	throttled  int
	called     signal
	injections []*Injection
	windows    map[string]*window
}

type window struct {
	ends time.Time
	used int
}

// Inject sets a fault for the next calls to any of these methods.
func (s *Server) Inject(fault Fault, methods ...string) *Injection {
	fault.Times = max(fault.Times, 1)
	i := &Injection{fault: fault, methods: methods, struck: make(chan struct{})}
	i.markStruck = sync.OnceFunc(func() { close(i.struck) })
	i.released, i.release = context.WithCancel(s.closing)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.injections = append(s.injections, i)
	return i
}

// Struck is closed once the fault has met a call.
func (i *Injection) Struck() <-chan struct{} { return i.struck }

// Release lets held calls go on, and ends the fault.
func (i *Injection) Release() { i.release() }

// strike reports whether it has dealt with the call.
func (i *Injection) strike(w http.ResponseWriter, r *http.Request) bool {
	i.markStruck()
	if i.fault.Hold {
		select {
		case <-i.released.Done():
		case <-r.Context().Done():
			return true
		}
	}
	switch {
	case i.fault.RetryAfter > 0:
		writeRateLimit(w, i.fault.RetryAfter)
	case i.fault.Status != 0:
		w.WriteHeader(i.fault.Status)
	case i.fault.Error != "":
		writeAnswer(w, nil, refusal(i.fault.Error))
	default:
		return false
	}
	return true
}

// admit counts a call, and returns the fault that it meets or how long it is rate limited for.
func (s *Server) admit(name, channel string) (*Injection, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[name]++
	s.called.notify()
	if wait := s.spend(name, channel); wait > 0 {
		s.throttled++
		return nil, wait
	}
	for _, i := range s.injections {
		if slices.Contains(i.methods, name) && i.released.Err() == nil && i.seen-i.fault.Skip < i.fault.Times {
			if i.seen++; i.seen > i.fault.Skip {
				return i, 0
			}
		}
	}
	return nil, 0
}

func (s *Server) spend(name, channel string) time.Duration {
	m, known := methods[name]
	if !s.options.RateLimits || !known {
		return 0
	}
	key, limit, span := name, m.perMinute, s.options.Minute
	if name == "chat.postMessage" {
		// One a second in each channel, in bursts of up to three.
		key, limit, span = name+channel, limit/20, span/20
	}
	w, now := s.windows[key], time.Now()
	if w == nil || !now.Before(w.ends) {
		w = &window{ends: now.Add(span)}
		s.windows[key] = w
	}
	if w.used == limit {
		return w.ends.Sub(now)
	}
	w.used++
	return 0
}

// Calls counts the calls to these methods, refused ones included. With none named, it counts all.
func (s *Server) Calls(methods ...string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count(methods)
}

func (s *Server) count(methods []string) (total int) {
	for name, n := range s.calls {
		if len(methods) == 0 || slices.Contains(methods, name) {
			total += n
		}
	}
	return total
}

// CallsByMethod counts the calls to each method.
func (s *Server) CallsByMethod() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.calls)
}

// WaitCalls waits until at least n calls to these methods have arrived.
func (s *Server) WaitCalls(ctx context.Context, n int, methods ...string) error {
	return s.await(ctx, "calls", &s.called, func() bool { return s.count(methods) >= n })
}

// Throttled counts the calls that Options.RateLimits refused.
func (s *Server) Throttled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.throttled
}
