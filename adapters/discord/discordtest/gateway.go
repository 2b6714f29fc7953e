package discordtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// replayable is how many events a session keeps for a resume.
	replayable  = 8192
	dailyLogins = 1000

	intentGuilds         = 1
	intentGuildMessages  = 512
	intentDirectMessages = 4096
	intentMessageContent = 32768

	frameAck       = `{"t":null,"s":null,"op":11,"d":null}`
	frameReconnect = `{"t":null,"s":null,"op":7,"d":null}`
	frameInvalid   = `{"t":null,"s":null,"op":9,"d":false}`
)

// GatewayStats count what happened on the gateway.
type GatewayStats struct {
	// Identifies counts every attempt to log in, and Resumes the resumes that worked.
	Identifies, Resumes int
	// Live is how many sockets are receiving events now, and Open how many are connected at all.
	Live, Open int
}

type gateway struct {
	shards    int
	sessions  map[string]*session
	open      map[*socket]bool
	stats     GatewayStats
	faults    []LoginFault
	spent     int
	lastLogin time.Time
	closed    bool
}

type event struct {
	name string
	data []byte
}

// session is a login. It outlives its socket, so that it can be resumed.
type session struct {
	id                     string
	shard, shards, intents int
	seq                    int
	replay                 []event
	socket                 *socket
}

// socket writes from a queue, so that a slow reader never holds the Server's lock.
type socket struct {
	conn    *websocket.Conn
	queue   []frame
	wake    chan struct{}
	session *session
	silent  bool
}

// frame is text to send, or else a close code.
type frame struct {
	text []byte
	code int
}

func (k *socket) push(f frame) {
	if k.silent {
		return
	}
	k.queue = append(k.queue, f)
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *socket) say(text string) { k.push(frame{text: []byte(text)}) }

// detach stops events from reaching the socket. They are kept for a resume.
func (k *socket) detach() {
	if k.session != nil {
		k.session.socket, k.session = nil, nil
	}
}

func (k *socket) closeWith(code int) {
	k.detach()
	k.push(frame{code: code})
}

func (n *session) send(e event) {
	n.seq++
	n.replay = append(n.replay[max(len(n.replay)+1-replayable, 0):], e)
	if n.socket != nil {
		n.socket.push(e.frame(n.seq))
	}
}

func (e event) frame(seq int) frame {
	return frame{text: fmt.Appendf(make([]byte, 0, len(e.data)+64), `{"t":%q,"s":%d,"op":0,"d":%s}`, e.name, seq, e.data)}
}

func (n *session) holds(g *guild) bool {
	if g == nil {
		return n.shard == 0
	}
	return (number(g.id)>>timeShift)%uint64(n.shards) == uint64(n.shard) //nolint:gosec // checked at login
}

// dispatch sends an event of a server, or of direct messages if that is nil, to every login that wants it.
func (s *Server) dispatch(g *guild, name string, data any) {
	needed := intentGuilds
	switch {
	case name == "INTERACTION_CREATE":
		needed = 0
	case g == nil:
		needed = intentDirectMessages
	case strings.HasPrefix(name, "MESSAGE_"):
		needed = intentGuildMessages | intentMessageContent // without the latter there is nothing to read
	}
	e := event{name, encode(data)}
	for _, n := range s.gateway.sessions {
		if n.holds(g) && n.intents&needed == needed {
			n.send(e)
		}
	}
}

func (s *Server) socketURL(path string) string {
	return "ws" + strings.TrimPrefix(s.http.URL, "http") + path
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.sockets.Add(1)
	defer s.sockets.Done()
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	k, ended := &socket{conn: conn, wake: make(chan struct{}, 1)}, make(chan struct{})
	defer close(ended)
	s.sockets.Go(func() { s.writeFrames(k, ended) })
	if !s.greet(k, r) {
		return
	}
	for {
		_, text, err := conn.ReadMessage()
		s.mu.Lock()
		if err == nil {
			s.receive(k, text, r.URL.Path)
		} else {
			if k.session != nil && websocket.IsCloseError(err, websocket.CloseNormalClosure, websocket.CloseGoingAway) {
				delete(s.gateway.sessions, k.session.id)
			}
			k.detach()
			delete(s.gateway.open, k)
		}
		s.changed("gateway")
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *Server) greet(k *socket, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gateway.closed {
		return false
	}
	s.gateway.open[k] = true
	switch {
	case r.URL.Query().Get("v") != "10" || r.URL.Query().Get("encoding") != "json":
		k.closeWith(4012)
	case s.takeLoginFault(ReconnectBeforeHello):
		k.say(frameReconnect)
	default:
		k.say(fmt.Sprintf(`{"t":null,"s":null,"op":10,"d":{"heartbeat_interval":%d}}`, s.options.Heartbeat.Milliseconds()))
	}
	return true
}

func (s *Server) writeFrames(k *socket, ended <-chan struct{}) {
	for {
		select {
		case <-k.wake:
		case <-ended:
			return
		}
		s.mu.Lock()
		frames := k.queue
		k.queue = nil
		s.mu.Unlock()
		for _, f := range frames { // the reader notices a broken socket
			if f.code != 0 {
				_ = k.conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(f.code, ""))
				return
			}
			_ = k.conn.WriteMessage(websocket.TextMessage, f.text)
		}
	}
}

type credentials struct {
	Token     string `json:"token"`
	Intents   int    `json:"intents"`
	Shard     [2]int `json:"shard"`
	SessionID string `json:"session_id"`
	Seq       int    `json:"seq"`
}

func (s *Server) receive(k *socket, text []byte, path string) {
	var packet struct {
		Op   int             `json:"op"`
		Data json.RawMessage `json:"d"`
	}
	if len(text) > 4096 || json.Unmarshal(text, &packet) != nil {
		k.closeWith(4002)
		return
	}
	if packet.Op == 2 {
		s.gateway.stats.Identifies++
	}
	var login credentials
	switch {
	case packet.Op == 1:
		k.say(frameAck)
	case packet.Op != 2 && packet.Op != 6:
		k.closeWith(4001)
	case json.Unmarshal(packet.Data, &login) != nil:
		k.closeWith(4002)
	case strings.TrimPrefix(login.Token, "Bot ") != BotToken:
		k.closeWith(4004)
	case k.session != nil:
		k.closeWith(4005)
	case s.spoilLogin(k):
	case packet.Op == 2:
		s.identify(k, login)
	default:
		s.resume(k, login, path)
	}
}

func (s *Server) identify(k *socket, login credentials) {
	n := &session{id: s.newID(), shard: login.Shard[0], shards: max(login.Shard[1], 1), intents: login.Intents}
	switch {
	case s.gateway.stats.Identifies+s.gateway.spent > dailyLogins:
		k.closeWith(4004)
	case n.shard < 0 || n.shard >= n.shards:
		k.closeWith(4010)
	case n.shards < s.gateway.shards:
		k.closeWith(4011)
	case s.options.NoMessageContent && n.intents&intentMessageContent != 0:
		k.closeWith(4014)
	case s.options.RateLimits && time.Since(s.gateway.lastLogin) < s.scaled(5*time.Second):
		k.say(frameInvalid)
	default:
		s.gateway.lastLogin = time.Now()
		s.gateway.sessions[n.id], n.socket, k.session = n, k, n
		stubs, guilds := []object{}, []event{}
		for _, g := range s.guilds {
			if n.holds(g) {
				stubs, guilds = append(stubs, object{"id": g.id, "unavailable": true}), append(guilds, event{"GUILD_CREATE", encode(g.full())})
			}
		}
		n.send(event{"READY", encode(object{
			"v": 10, "session_id": n.id, "resume_gateway_url": s.socketURL("/resume"),
			"user": s.users[BotUserID], "application": object{"id": AppID}, "guilds": stubs,
		})})
		for _, e := range guilds {
			n.send(e)
		}
	}
}

func (s *Server) resume(k *socket, login credentials, path string) {
	n := s.gateway.sessions[login.SessionID]
	switch {
	case n == nil || !strings.HasPrefix(path, "/resume") || n.seq-login.Seq > len(n.replay):
		k.say(frameInvalid)
	case login.Seq > n.seq:
		k.closeWith(4007)
	default:
		if n.socket != nil {
			n.socket.detach()
		}
		n.socket, k.session = k, n
		for i, e := range n.replay[len(n.replay)-(n.seq-login.Seq):] {
			k.push(e.frame(login.Seq + 1 + i))
		}
		n.send(event{"RESUMED", []byte("{}")})
		s.gateway.stats.Resumes++
	}
}

// Gateway gives the gateway's counts.
func (s *Server) Gateway() GatewayStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gatewayStats()
}

func (s *Server) gatewayStats() GatewayStats {
	stats := s.gateway.stats
	stats.Open = len(s.gateway.open)
	for k := range s.gateway.open {
		if k.session != nil {
			stats.Live++
		}
	}
	return stats
}

// WaitGateway waits until the gateway's counts satisfy done.
func (s *Server) WaitGateway(ctx context.Context, done func(GatewayStats) bool) error {
	_, err := await(ctx, s, "gateway", s.gatewayStats, done)
	return err
}

// WaitSockets waits until exactly n sockets are receiving events.
func (s *Server) WaitSockets(ctx context.Context, n int) error {
	return s.WaitGateway(ctx, func(stats GatewayStats) bool { return stats.Live == n })
}
