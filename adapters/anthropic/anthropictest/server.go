// Package anthropictest is a scripted Messages API that refuses what Anthropic's documents say it refuses.
package anthropictest

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// APIKey is the only key that a Server accepts.
const APIKey = "sk-ant-test-0123456789" //nolint:gosec // a fake's key

// Script answers one valid request. It is called from many goroutines at once.
type Script func(*Request) Reply

// Sequence gives the replies in order, and then repeats the last.
func Sequence(replies ...Reply) Script {
	var served atomic.Int64
	return func(*Request) Reply { return replies[min(int(served.Add(1)), len(replies))-1] }
}

// Server is a fake provider on a loopback port.
type Server struct {
	// URL is the base URL to give a client.
	URL string

	script      Script
	connections atomic.Int64
	mu          sync.Mutex
	requests    []*Request
	refusals    []string
}

// New starts a Server that is closed when the test ends.
func New(t interface{ Cleanup(func()) }, script Script) *Server {
	s := &Server{script: script}
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Requests returns the authenticated requests, refused ones included, in order of arrival.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns the reason for each request that did not reach the script.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// Connections counts the connections accepted so far.
func (s *Server) Connections() int { return int(s.connections.Load()) }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := &Request{Header: r.Header, Body: body}
	reply := s.answer(r, request)
	reply.write(w, request)
	if reply.Stall {
		<-r.Context().Done()
	}
}

func (s *Server) answer(r *http.Request, request *Request) Reply {
	switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case r.Method != http.MethodPost || r.URL.Path != "/v1/messages":
		return Error(http.StatusNotFound, "not_found_error", "Not found")
	case key != APIKey:
		return Error(http.StatusUnauthorized, "authentication_error", "invalid key "+key)
	}
	refusal := json.Unmarshal(request.Body, request)
	if refusal == nil {
		refusal = request.check()
	}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	if refusal != nil {
		s.refusals = append(s.refusals, refusal.Error())
	}
	s.mu.Unlock()
	if refusal != nil {
		return Invalid(refusal.Error())
	}
	return s.script(request)
}
