package slacktest

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

const (
	maxSockets = 10
	maxAckSize = 20480
)

type sockets struct {
	tickets  map[string]bool
	open     []*socket
	turn     int
	crowded  bool
	reopened signal
}

type socket struct {
	conn  *websocket.Conn
	queue [][]byte
	wake  chan struct{}
	// A silent socket sends nothing. A leaving one was told to disconnect, and gets no more payloads.
	silent, leaving bool
}

func (k *socket) send(frame []byte) {
	if k.silent {
		return
	}
	k.queue = append(k.queue, frame)
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (s *Server) connectionsOpen(params) (object, error) {
	ticket := s.newID("ticket")
	s.tickets[ticket] = true
	return object{"url": "ws" + strings.TrimPrefix(s.http.URL, "http") + "/link/" + ticket + "?app_id=" + appID}, nil
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.workers.Add(1)
	defer s.workers.Done()
	s.mu.Lock()
	valid := s.tickets[r.PathValue("ticket")]
	delete(s.tickets, r.PathValue("ticket"))
	s.mu.Unlock()
	if !valid {
		http.Error(w, "used or unknown ticket", http.StatusUnauthorized)
		return
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	k := &socket{conn: conn, wake: make(chan struct{}, 1)}
	if !s.attach(k) {
		_ = conn.WriteMessage(websocket.TextMessage, disconnectFrame("too_many_websockets"))
		return
	}
	defer s.detach(k)
	done := make(chan struct{})
	defer close(done)
	s.workers.Go(func() { s.write(k, done) })
	s.readAcks(k)
}

func (s *Server) attach(k *socket) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.crowded || len(s.open) == maxSockets || s.closing.Err() != nil {
		return false
	}
	s.open = append(s.open, k)
	k.send(encode(object{"type": "hello", "num_connections": len(s.open), "connection_info": object{"app_id": appID}}))
	s.sendParked()
	s.reopened.notify()
	return true
}

func (s *Server) detach(k *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(other *socket) bool { return other == k })
	s.retryLostWith(k)
	s.reopened.notify()
}

func (s *Server) write(k *socket, done <-chan struct{}) {
	pings := time.NewTicker(s.options.PingInterval)
	defer pings.Stop()
	for {
		ping := false
		select {
		case <-done:
			return
		case <-pings.C:
			ping = true
		case <-k.wake:
		}
		s.mu.Lock()
		frames, silent := k.queue, k.silent
		k.queue = nil
		s.mu.Unlock()
		// A failed write shows up as a failed read, which ends the socket.
		if ping && !silent {
			_ = k.conn.WriteMessage(websocket.PingMessage, []byte("Ping from slacktest"))
		}
		for _, frame := range frames {
			_ = k.conn.WriteMessage(websocket.TextMessage, frame)
		}
	}
}

func (s *Server) readAcks(k *socket) {
	pong := k.conn.PingHandler()
	k.conn.SetPingHandler(func(data string) error {
		s.mu.Lock()
		silent := k.silent
		s.mu.Unlock()
		if silent {
			return nil
		}
		return pong(data)
	})
	for {
		_, frame, err := k.conn.ReadMessage()
		if err != nil {
			return
		}
		var ack struct {
			EnvelopeID string          `json:"envelope_id"`
			Payload    json.RawMessage `json:"payload"`
		}
		if len(frame) < maxAckSize && json.Unmarshal(frame, &ack) == nil {
			s.acknowledge(ack.EnvelopeID, ack.Payload)
		}
	}
}

// nextSocket takes the sockets in turn. Slack cannot tell that one is silent, so neither does this.
func (s *Server) nextSocket() *socket {
	for range s.open {
		s.turn++
		if k := s.open[s.turn%len(s.open)]; !k.leaving {
			return k
		}
	}
	return nil
}

func disconnectFrame(reason string) []byte {
	return encode(object{"type": "disconnect", "reason": reason})
}

// WaitSockets waits until exactly n sockets are open, not counting those silenced or sent away.
func (s *Server) WaitSockets(ctx context.Context, n int) error {
	return s.await(ctx, "sockets", &s.reopened, func() bool {
		working := 0
		for _, k := range s.open {
			if !k.silent && !k.leaving {
				working++
			}
		}
		return working == n
	})
}

// Sockets counts the open sockets, working or not.
func (s *Server) Sockets() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

// SilenceSockets makes the open sockets send nothing more, not even pings. New ones work.
func (s *Server) SilenceSockets() { s.eachSocket(func(k *socket) { k.silent = true }) }

// Disconnect asks the open sockets to go, with a reason such as "refresh_requested".
func (s *Server) Disconnect(reason string) {
	s.eachSocket(func(k *socket) {
		k.send(disconnectFrame(reason))
		k.leaving = true
	})
}

// DropSockets cuts the open sockets without a word.
func (s *Server) DropSockets() {
	s.eachSocket(func(k *socket) {
		k.leaving = true
		_ = k.conn.Close()
	})
}

// SetCrowded makes new sockets get "too_many_websockets", as if ten were open.
func (s *Server) SetCrowded(crowded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crowded = crowded
}

func (s *Server) eachSocket(change func(*socket)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.open {
		change(k)
	}
	s.reopened.notify()
}
