// Package slacktest is a fake Slack: the Web API, Socket Mode and signed HTTP events on a loopback
// port. It refuses what Slack is documented or reported to refuse, and plays the people in a workspace.
//
// Methods that are given an id which the Server never issued panic, since that is a bug in the caller.
package slacktest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// The credentials that the Server accepts, and the ids of the app and its workspace.
const (
	BotToken      = "xoxb-slacktest-bot"       //nolint:gosec // opens only this fake
	AppToken      = "xapp-slacktest-app"       //nolint:gosec // opens only this fake
	SigningSecret = "slacktest-signing-secret" //nolint:gosec // opens only this fake

	BotUserID = "U0BOT"
	BotID     = "B0BOT"
	TeamID    = "T0HOME"

	appID = "A0BOT"
)

// Options change how the Server behaves. The zero value is a workspace with no rate limits.
type Options struct {
	// RateLimits enforces the documented budget of each method.
	RateLimits bool
	// Minute scales rate limits, late retries and the life of streams. The default is a real minute.
	Minute time.Duration
	// AckTimeout is how long an acknowledgement or the opening of a dialog may take. The default is 3 s.
	AckTimeout time.Duration
	// PingInterval is the time between pings on a socket. The default is 5 s.
	PingInterval time.Duration
	// Agent gives the app the agent surface: status, title, stop button and suggested prompts.
	Agent bool
	// NoStreaming refuses chat.startStream.
	NoStreaming bool
}

// Server is one workspace with one app installed. It is safe for concurrent use.
type Server struct {
	options Options
	http    *httptest.Server
	closing context.Context
	close   context.CancelFunc
	workers sync.WaitGroup

	// mu guards everything below, and every Thread. What runs under it touches one thread at most.
	mu       sync.Mutex
	serial   int
	lastTS   int64
	users    map[string]*user
	groups   map[string][]string
	channels map[string]*channel
	files    map[string]*File
	pings    []Ping
	unfurls  []string
	revoked  []string
	traffic
	sockets
	deliveries
	views
}

// New starts a Server. Close it when done.
func New(options Options) *Server {
	options.Minute = cmp.Or(options.Minute, time.Minute)
	options.AckTimeout = cmp.Or(options.AckTimeout, 3*time.Second)
	options.PingInterval = cmp.Or(options.PingInterval, 5*time.Second)
	s := &Server{
		options:    options,
		users:      map[string]*user{BotUserID: {id: BotUserID, name: "bot", kind: Bot}},
		groups:     map[string][]string{},
		channels:   map[string]*channel{},
		files:      map[string]*File{},
		traffic:    traffic{calls: map[string]int{}, windows: map[string]*window{}},
		sockets:    sockets{tickets: map[string]bool{}},
		deliveries: deliveries{unacked: map[string]*delivery{}},
		views:      views{triggers: map[string]*Click{}},
	}
	s.closing, s.close = context.WithCancel(context.Background())
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("GET /link/{ticket}", s.serveSocket)
	mux.HandleFunc("GET /files/{id}", s.serveDownload)
	mux.HandleFunc("POST /files/{id}", s.serveUpload)
	mux.HandleFunc("GET /signin", serveSignIn)
	s.http = httptest.NewServer(mux)
	return s
}

// APIURL is the base of the Web API, with its trailing slash.
func (s *Server) APIURL() string { return s.http.URL + "/api/" }

// Close ends every connection and held call.
func (s *Server) Close() {
	s.mu.Lock()
	s.close()
	for _, d := range s.unacked {
		d.stopTimer()
	}
	s.mu.Unlock()
	s.DropSockets()
	s.http.Close()
	s.workers.Wait()
}

func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%08d", prefix, s.serial)
}

// newTS returns timestamps that only grow, and so sort as strings.
func (s *Server) newTS() string {
	s.lastTS = max(s.lastTS+1, time.Now().UnixMicro())
	return fmt.Sprintf("%d.%06d", s.lastTS/1e6, s.lastTS%1e6)
}

// signal wakes those who wait for one thing, and costs nothing while nobody does.
type signal struct{ waiting chan struct{} }

func (g *signal) notify() {
	if g.waiting != nil {
		close(g.waiting)
		g.waiting = nil
	}
}

func (g *signal) next() <-chan struct{} {
	if g.waiting == nil {
		g.waiting = make(chan struct{})
	}
	return g.waiting
}

// await returns once done, which runs under the lock, is true.
func (s *Server) await(ctx context.Context, what string, changed *signal, done func() bool) error {
	for {
		s.mu.Lock()
		finished, next := done(), changed.next()
		s.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		}
	}
}

func mustHave[V any](known map[string]V, id string) V {
	value, ok := known[id]
	if !ok {
		panic(fmt.Sprintf("slacktest: unknown id %q", id))
	}
	return value
}
