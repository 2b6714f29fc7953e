// Package openaitest is a scripted Chat Completions endpoint that refuses what real providers refuse.
package openaitest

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

// Script answers one valid request. It is called from many goroutines at once, and may block
// until Request.Context is done.
type Script func(*Request) Reply

// Sequence gives the replies in order, and then repeats the last.
func Sequence(replies ...Reply) Script {
	var served atomic.Int64
	return func(*Request) Reply { return replies[min(int(served.Add(1)), len(replies))-1] }
}

// Options changes what a Server demands and keeps.
type Options struct {
	// APIKey, if set, is the only key accepted.
	APIKey string
	// Record keeps every request for Requests.
	Record bool
	// AnyNumberOfTools lifts OpenAI's limit of 128, which other providers do not have.
	AnyNumberOfTools bool
}

// Server is a fake provider on a loopback port.
type Server struct {
	// URL is the base URL to give a client. It ends in /v1.
	URL string

	script      Script
	options     Options
	http        *httptest.Server
	closing     chan struct{}
	closeOnce   sync.Once
	connections atomic.Int64
	callIDs     atomic.Int64

	mu       sync.Mutex
	requests []*Request
	refusals []string
}

// Start serves script until Close.
func Start(script Script, options Options) *Server {
	s := &Server{script: script, options: options, closing: make(chan struct{})}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.http.Start()
	s.URL = s.http.URL + "/v1"
	return s
}

// New starts a recording Server that is closed when the test ends.
func New(t interface{ Cleanup(func()) }, script Script) *Server {
	s := Start(script, Options{Record: true})
	t.Cleanup(s.Close)
	return s
}

// Close ends every open stream and stops listening.
func (s *Server) Close() {
	s.closeOnce.Do(func() {
		close(s.closing)
		s.http.CloseClientConnections()
		s.http.Close()
	})
}

// Requests returns the recorded requests, refused ones included, in order of arrival.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns the reason for each request that was too malformed to reach the script.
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
	request := &Request{Context: r.Context(), URL: r.URL, Header: r.Header, Body: body}
	s.write(w, request, s.answer(r, request))
}

func (s *Server) answer(r *http.Request, request *Request) Reply {
	if r.Method != http.MethodPost || r.URL.Path != "/v1/chat/completions" {
		return Error(http.StatusNotFound, "unknown_url", "Unknown request URL: "+r.Method+" "+r.URL.Path)
	}
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if s.options.APIKey != "" && key != s.options.APIKey {
		return Error(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key)
	}
	refusal := json.Unmarshal(request.Body, request)
	if refusal == nil {
		refusal = request.check(s.options)
	}
	s.record(request, refusal)
	if refusal != nil {
		return Error(http.StatusBadRequest, "invalid_value", refusal.Error())
	}
	return s.script(request)
}

func (s *Server) record(request *Request, refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.Record {
		s.requests = append(s.requests, request)
	}
	if refusal != nil {
		s.refusals = append(s.refusals, refusal.Error())
	}
}
