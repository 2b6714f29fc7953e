package discordtest

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

// Fault is a way for a REST call to go wrong. The zero value drops the connection without an answer.
type Fault struct {
	// RetryAfter answers 429, for every route if Global.
	RetryAfter time.Duration
	Global     bool
	// Status answers with this HTTP status, and Code is Discord's own code for the error.
	Status, Code int
	// HTML answers as Discord's edge does, with a page in place of JSON.
	HTML bool
	// Hold keeps the call waiting until Release. One whose caller goes away meanwhile is abandoned.
	Hold bool

	// AfterEffect lets the call take effect first.
	AfterEffect bool
	// Skip is how many calls pass before the first is struck, and Times how many are struck. 0 Times means once.
	Skip, Times int
}

// Injection is a Fault that has been set.
type Injection struct {
	fault            Fault
	routes           []Route
	calls            int
	struck, released chan struct{}
	release          sync.Once
}

// Inject sets a fault for the next calls to any of these routes.
func (s *Server) Inject(fault Fault, routes ...Route) *Injection {
	if fault.RetryAfter > 0 {
		fault.Status = http.StatusTooManyRequests
	}
	injection := &Injection{fault: fault, routes: routes, struck: make(chan struct{}), released: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.traffic.faults = append(s.traffic.faults, injection)
	return injection
}

// Struck is closed once the fault has met a call.
func (i *Injection) Struck() <-chan struct{} { return i.struck }

// Release lets held calls go on, and ends the fault.
func (i *Injection) Release() { i.release.Do(func() { close(i.released) }) }

func (i *Injection) over() bool {
	select {
	case <-i.released:
		return true
	default:
		return i.calls >= i.fault.Skip+max(i.fault.Times, 1)
	}
}

// count notes a call, and gives the injection that strikes it, if any.
func (s *Server) count(route Route) *Injection {
	s.traffic.calls[route]++
	s.changed("calls")
	s.traffic.faults = slices.DeleteFunc(s.traffic.faults, (*Injection).over)
	for _, i := range s.traffic.faults {
		if !slices.Contains(i.routes, route) {
			continue
		}
		if i.calls++; i.calls == i.fault.Skip+1 {
			close(i.struck)
		}
		if i.calls > i.fault.Skip {
			return i
		}
	}
	return nil
}

// LoginFault spoils one identify or resume. A number from 4000 up is a close code.
type LoginFault int

// The ways in which a login goes wrong, besides close codes.
const (
	ReconnectBeforeHello LoginFault = iota + 1
	ReconnectBeforeReady
	// AckBeforeReady sends a heartbeat reply first, and then goes on as usual.
	AckBeforeReady
	SilenceBeforeReady
	InvalidLogin
)

// FailLogins spoils the next logins, one for each fault.
func (s *Server) FailLogins(faults ...LoginFault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateway.faults = append(s.gateway.faults, faults...)
}

func (s *Server) takeLoginFault(fault LoginFault) bool {
	if len(s.gateway.faults) == 0 || s.gateway.faults[0] != fault {
		return false
	}
	s.gateway.faults = s.gateway.faults[1:]
	return true
}

// spoilLogin reports whether a fault has ended this login.
func (s *Server) spoilLogin(k *socket) bool {
	if len(s.gateway.faults) == 0 {
		return false
	}
	fault := s.gateway.faults[0]
	s.gateway.faults = s.gateway.faults[1:]
	switch fault {
	case AckBeforeReady:
		k.say(frameAck)
		return false
	case ReconnectBeforeHello, ReconnectBeforeReady:
		k.say(frameReconnect)
	case SilenceBeforeReady:
		k.silent = true
	case InvalidLogin:
		k.say(frameInvalid)
	default:
		k.closeWith(int(fault))
	}
	return true
}

func (s *Server) eachSocket(do func(*socket)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for k := range s.gateway.open {
		do(k)
		k.detach()
	}
	s.changed("gateway")
}

// DropSockets cuts every gateway connection without a word. The logins can be resumed.
func (s *Server) DropSockets() { s.eachSocket(func(k *socket) { _ = k.conn.Close() }) }

// CloseSockets closes every gateway connection with a code, such as 4004 for a token that was reset.
func (s *Server) CloseSockets(code int) { s.eachSocket(func(k *socket) { k.closeWith(code) }) }

// RequestReconnect sends op 7.
func (s *Server) RequestReconnect() { s.eachSocket(func(k *socket) { k.say(frameReconnect) }) }

// SilenceSockets leaves the present connections open, but sends nothing more on them.
func (s *Server) SilenceSockets() { s.eachSocket(func(k *socket) { k.silent = true }) }

// InvalidateSessions ends every login with op 9. Events from now until the next login are lost.
func (s *Server) InvalidateSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.gateway.sessions)
	for k := range s.gateway.open {
		k.say(frameInvalid)
		k.detach()
	}
	s.changed("gateway")
}

// RequireShards recommends this many shards from now on, and refuses logins that have fewer.
func (s *Server) RequireShards(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateway.shards = count
}

// SpendLogins uses up some of the day's 1,000 logins. Past those, the token is refused.
func (s *Server) SpendLogins(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gateway.spent += count
}

// ExpireNonces is as if some minutes had passed since each message was sent.
func (s *Server) ExpireNonces() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.nonces)
}

// ExpireInteractions is as if 15 minutes had passed since each interaction.
func (s *Server) ExpireInteractions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range s.interactions {
		i.began = i.began.Add(-tokenLifetime)
	}
}
