// Package discordtest is a fake Discord: a gateway and a REST API on a loopback port that refuse what
// Discord refuses, with methods to act and look as a person would. It needs no *testing.T.
//
// As on Discord, a thread is a channel, and has the id of the message that it starts from.
package discordtest

import (
	"cmp"
	"context"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"
)

// The token that a Server accepts, and the ids that exist from the start.
const (
	BotToken = "discordtest-bot-token" //nolint:gosec // opens only this fake

	AppID     = "800000000000000001"
	BotUserID = "800000000000000002"
	// OwnerID owns the application, and is in no server.
	OwnerID = "800000000000000003"
	// GuildID is the first server.
	GuildID = "800000000000000004"
)

// BotMention is how Discord writes a mention of the bot.
const BotMention = "<@" + BotUserID + ">"

// Options configure a Server. The zero value is a healthy Discord without rate limits.
type Options struct {
	// RateLimits enforces 50 requests a second, 5 sends and 5 edits per channel in 5 seconds, and one
	// login in 5 seconds.
	RateLimits bool
	// Minute scales the rate limits. The default is a real minute.
	Minute time.Duration
	// AckTimeout is how long the answer to an interaction may take. The default is 3 s.
	AckTimeout time.Duration
	// Heartbeat is the gateway's interval. 0 is Discord's 41.25 seconds.
	Heartbeat time.Duration
	// NoMessageContent is an application whose Message Content intent is off.
	NoMessageContent bool
}

// Server is one application's view of Discord. Its methods are safe for concurrent use, and panic if
// given an id that they did not make.
type Server struct {
	options Options
	http    *httptest.Server
	sockets sync.WaitGroup

	mu           sync.Mutex
	lastID       uint64
	users        map[string]*user
	guilds       map[string]*guild
	channels     map[string]*channel
	directs      map[string]*channel
	messages     map[string]*message
	files        map[string][]byte
	nonces       map[string]*message
	interactions map[string]*interaction
	ephemerals   map[string][]*message
	commands     []command
	// interactionsURL is only reported: interactions still come by the gateway.
	interactionsURL string
	// watchers has a channel to close for each thing that someone waits for.
	watchers map[string]chan struct{}
	gateway  gateway
	traffic  traffic
}

// New starts a Server. Close it when done.
func New(options Options) *Server {
	options.Minute = cmp.Or(options.Minute, time.Minute)
	options.AckTimeout = cmp.Or(options.AckTimeout, 3*time.Second)
	options.Heartbeat = cmp.Or(options.Heartbeat, 41250*time.Millisecond)
	s := &Server{
		options: options,
		users:   map[string]*user{}, guilds: map[string]*guild{}, channels: map[string]*channel{}, directs: map[string]*channel{},
		messages: map[string]*message{}, files: map[string][]byte{}, nonces: map[string]*message{},
		interactions: map[string]*interaction{}, ephemerals: map[string][]*message{}, watchers: map[string]chan struct{}{},
		gateway: gateway{shards: 1, sessions: map[string]*session{}, open: map[*socket]bool{}},
		traffic: traffic{calls: map[Route]int{}, windows: map[string]*window{}},
	}
	s.users[BotUserID] = &user{ID: BotUserID, Username: "countersign", Bot: true}
	s.users[OwnerID] = &user{ID: OwnerID, Username: "owner"}
	s.addGuild(GuildID)
	s.http = httptest.NewServer(s.routes())
	return s
}

// APIURL is the base of the REST API, without a version.
func (s *Server) APIURL() string { return s.http.URL + "/api/" }

// Close stops the Server and drops its connections.
func (s *Server) Close() {
	s.mu.Lock()
	s.gateway.closed = true
	s.mu.Unlock()
	s.http.CloseClientConnections() // which also ends held calls
	s.http.Close()
	s.DropSockets()
	s.sockets.Wait()
}

const (
	epochMillis = 1420070400000
	timeShift   = 22
)

func (s *Server) newID() string {
	s.lastID = max(s.lastID+1, uint64(time.Now().UnixMilli()-epochMillis)<<timeShift) //nolint:gosec // after 2015
	return strconv.FormatUint(s.lastID, 10)
}

func number(id string) uint64 {
	n, _ := strconv.ParseUint(id, 10, 64) // what is not an id sorts first
	return n
}

func must[T any](things map[string]*T, id string) *T {
	thing := things[id]
	if thing == nil {
		panic("discordtest: unknown id " + strconv.Quote(id))
	}
	return thing
}

func (s *Server) changed(key string) {
	if watcher := s.watchers[key]; watcher != nil {
		close(watcher)
		delete(s.watchers, key)
	}
}

// await reads under the lock, and again after each change to key, until done is satisfied or ctx ends.
func await[T any](ctx context.Context, s *Server, key string, read func() T, done func(T) bool) (T, error) {
	for {
		s.mu.Lock()
		value := read()
		if s.watchers[key] == nil {
			s.watchers[key] = make(chan struct{})
		}
		watcher := s.watchers[key]
		s.mu.Unlock()
		if done(value) {
			return value, nil
		}
		select {
		case <-watcher:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}

// object is JSON for the rarer answers, whose shape nothing else shares.
type object = map[string]any
