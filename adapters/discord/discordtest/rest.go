package discordtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Route is a method and a path of the REST API.
type Route string

// The routes that the fake serves.
const (
	GetGateway      Route = "GET /gateway/bot"
	GetApplication  Route = "GET /applications/@me"
	PutCommands     Route = "PUT /applications/{app}/commands"
	GetUser         Route = "GET /users/{user}"
	ListGuilds      Route = "GET /users/@me/guilds"
	OpenDM          Route = "POST /users/@me/channels"
	GetGuild        Route = "GET /guilds/{guild}"
	ListChannels    Route = "GET /guilds/{guild}/channels"
	GetMember       Route = "GET /guilds/{guild}/members/{user}"
	SearchMembers   Route = "GET /guilds/{guild}/members/search"
	GetChannel      Route = "GET /channels/{channel}"
	EditChannel     Route = "PATCH /channels/{channel}"
	GetThreadMember Route = "GET /channels/{channel}/thread-members/{user}"
	Typing          Route = "POST /channels/{channel}/typing"
	ListMessages    Route = "GET /channels/{channel}/messages"
	CreateMessage   Route = "POST /channels/{channel}/messages"
	GetMessage      Route = "GET /channels/{channel}/messages/{message}"
	EditMessage     Route = "PATCH /channels/{channel}/messages/{message}"
	DeleteMessage   Route = "DELETE /channels/{channel}/messages/{message}"
	StartThread     Route = "POST /channels/{channel}/messages/{message}/threads"
	Callback        Route = "POST /interactions/{interaction}/{token}/callback"
	FollowUp        Route = "POST /webhooks/{app}/{token}"
)

const requestLimit = 25 << 20

// traffic is what the REST API has seen.
type traffic struct {
	calls                  map[Route]int
	faults                 []*Injection
	windows                map[string]*window
	limited                int
	pings                  []Ping
	unfurls, invalidBodies []string
}

type window struct {
	ends time.Time
	used int
}

// request is a call with its body read, and with the server and channel that its path names.
type request struct {
	*http.Request
	body    []byte
	guild   *guild
	channel *channel
}

// failure is Discord's error body.
type failure struct {
	status     int
	Code       int     `json:"code"`
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after,omitempty"`
	Global     bool    `json:"global,omitempty"`
}

func fail(status, code int, message string) *failure {
	return &failure{status: status, Code: code, Message: message}
}

// handler runs under the Server's lock. It answers with a *failure, nil for 204, or a body.
type handler func(*request) any

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for route, handle := range map[Route]handler{
		GetGateway: s.getGateway, GetApplication: s.getApplication, PutCommands: s.putCommands,
		GetUser: s.getUser, ListGuilds: s.listGuilds, OpenDM: s.openDM,
		GetGuild: getGuild, ListChannels: listChannels, GetMember: getMember, SearchMembers: searchMembers,
		GetChannel: getChannel, EditChannel: s.editChannel, GetThreadMember: getThreadMember, Typing: s.typing,
		ListMessages: s.listMessages, CreateMessage: s.createMessage, GetMessage: s.withMessage(s.getMessage),
		EditMessage: s.withMessage(s.editMessage), DeleteMessage: s.withMessage(s.deleteMessage),
		StartThread: s.withMessage(s.createThread), Callback: s.callback, FollowUp: s.followUp,
	} {
		mux.HandleFunc(strings.Replace(string(route), " ", " /api/v10", 1), func(w http.ResponseWriter, r *http.Request) {
			s.serve(w, r, route, handle)
		})
	}
	mux.HandleFunc("GET /gateway/", s.serveSocket)
	mux.HandleFunc("GET /resume/", s.serveSocket)
	mux.HandleFunc("GET /attachments/{id}", s.serveFile)
	return mux
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, route Route, handle handler) {
	body, err := io.ReadAll(io.LimitReader(r.Body, requestLimit+1))
	if err != nil {
		return
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	var fault Fault
	var status int
	var answer []byte
	s.mu.Lock()
	injection := s.count(route)
	if injection != nil {
		fault = injection.fault
	}
	if injection == nil || fault.AfterEffect {
		status, answer = s.answer(header, &request{Request: r, body: body}, route, handle)
	}
	s.mu.Unlock()

	switch {
	case injection == nil:
	case fault.Hold:
		select {
		case <-injection.released:
		case <-r.Context().Done():
			return
		}
		if !fault.AfterEffect {
			s.mu.Lock()
			status, answer = s.answer(header, &request{Request: r, body: body}, route, handle)
			s.mu.Unlock()
		}
	case fault.Status == 0:
		panic(http.ErrAbortHandler)
	default:
		f := failure{fault.Status, fault.Code, http.StatusText(fault.Status), fault.RetryAfter.Seconds(), fault.Global}
		if status, answer = f.write(header); fault.HTML {
			header.Set("Content-Type", "text/html")
			answer = []byte("<html>error</html>")
		}
	}
	w.WriteHeader(status)
	_, _ = w.Write(answer)
}

func (s *Server) answer(header http.Header, r *request, route Route, handle handler) (int, []byte) {
	if refused := s.admit(header, r, route); refused != nil {
		return refused.write(header)
	}
	switch result := handle(r).(type) {
	case nil:
		return http.StatusNoContent, nil
	case *failure:
		if result.Code == codeInvalidBody {
			s.traffic.invalidBodies = append(s.traffic.invalidBodies, string(route)+": "+result.Message)
		}
		return result.write(header)
	default:
		return http.StatusOK, encode(result)
	}
}

func (f *failure) write(header http.Header) (int, []byte) {
	if f.status == http.StatusTooManyRequests {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(f.RetryAfter))))
	}
	if f.Global {
		header.Set("X-RateLimit-Global", "true")
	}
	return f.status, encode(f)
}

func (s *Server) admit(header http.Header, r *request, route Route) *failure {
	if len(r.body) > requestLimit {
		return fail(http.StatusRequestEntityTooLarge, 40005, "Request entity too large")
	}
	if id := r.PathValue("app"); id != "" && id != AppID {
		return fail(http.StatusNotFound, 10002, "Unknown Application")
	}
	if route == Callback || route == FollowUp {
		return nil
	}
	if r.Header.Get("Authorization") != "Bot "+BotToken {
		return fail(http.StatusUnauthorized, 0, "401: Unauthorized")
	}
	if limited := s.limit(header, route, r.PathValue("channel")); limited != nil {
		s.traffic.limited++
		return limited
	}
	if id := r.PathValue("guild"); id != "" {
		if r.guild = s.guilds[id]; r.guild == nil {
			return fail(http.StatusNotFound, 10004, "Unknown Guild")
		}
	}
	if id := r.PathValue("channel"); id != "" {
		if r.channel = s.channels[id]; r.channel == nil {
			return fail(http.StatusNotFound, 10003, "Unknown Channel")
		}
		if !s.botMay(r.channel, ViewChannel) {
			return fail(http.StatusForbidden, 50001, "Missing Access")
		}
	}
	return nil
}

func (s *Server) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * s.options.Minute.Minutes())
}

func (s *Server) limit(header http.Header, route Route, channelID string) *failure {
	if !s.options.RateLimits {
		return nil
	}
	const message = "You are being rate limited."
	if left, reset := s.use("global", 50, time.Second); left < 0 {
		return &failure{status: http.StatusTooManyRequests, Message: message, RetryAfter: reset, Global: true}
	}
	if route != CreateMessage && route != EditMessage {
		return nil
	}
	left, reset := s.use(string(route)+channelID, 5, 5*time.Second)
	header.Set("X-RateLimit-Bucket", strconv.Itoa(len(route)))
	header.Set("X-RateLimit-Limit", "5")
	header.Set("X-RateLimit-Remaining", strconv.Itoa(max(left, 0)))
	header.Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", reset))
	if left < 0 {
		return &failure{status: http.StatusTooManyRequests, Message: message, RetryAfter: reset}
	}
	return nil
}

// use counts a call, and gives how many more fit and the seconds until the count starts again.
func (s *Server) use(key string, limit int, length time.Duration) (left int, reset float64) {
	now, w := time.Now(), s.traffic.windows[key]
	if w == nil || !now.Before(w.ends) {
		w = &window{ends: now.Add(s.scaled(length))}
		s.traffic.windows[key] = w
	}
	w.used++
	return limit - w.used, math.Ceil(w.ends.Sub(now).Seconds()*1000) / 1000
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	data, exists := s.files[r.PathValue("id")]
	s.mu.Unlock()
	// The CDN needs the signature, and must never be given the token.
	if !exists || r.URL.Query().Get("hm") == "" || r.Header.Get("Authorization") != "" {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(data)
}

// Calls counts the requests to these routes, refused ones included. With none named, it counts all.
func (s *Server) Calls(routes ...Route) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls(routes)
}

func (s *Server) calls(routes []Route) (total int) {
	for route, count := range s.traffic.calls {
		if len(routes) == 0 || slices.Contains(routes, route) {
			total += count
		}
	}
	return total
}

// CallsByRoute counts the requests to each route.
func (s *Server) CallsByRoute() map[Route]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.traffic.calls)
}

// WaitCalls waits until at least n requests to these routes have arrived.
func (s *Server) WaitCalls(ctx context.Context, n int, routes ...Route) error {
	_, err := await(ctx, s, "calls", func() bool { return s.calls(routes) >= n }, isTrue)
	return err
}

// Throttled counts the requests that Options.RateLimits refused.
func (s *Server) Throttled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.traffic.limited
}

// Violations lists the requests that broke one of Discord's limits, with the limit.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.traffic.invalidBodies)
}

func queryInt(r *request, name string, fallback int) int {
	value, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get(name), strconv.Itoa(fallback))) // nonsense is 0, which no limit allows
	return value
}
