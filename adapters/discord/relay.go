package discord

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"
)

const (
	opDispatch       = 0
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11

	handshakeTimeout = 30 * time.Second
	// controlFrameSize is more than any frame that asks for a reconnect takes.
	controlFrameSize = 256
)

var (
	errReconnect      = errors.New("the gateway asked for a reconnect")
	errInvalidSession = errors.New("the gateway ended the login")
)

// relay owns one gateway connection and stands between it and a discordgo session, which sees only
// an in-memory pipe. Given the real socket, the library would:
//   - deadlock on op 7 or 11 before READY, and wait for ever on a silent socket;
//   - answer op 9 by logging in again at once, outside any budget;
//   - close with 1000 after a drop, which ends the login that it then tries to resume;
//   - hide close codes, dial v9, and ignore resume_gateway_url.
type relay struct {
	remote       *websocket.Conn
	near, theirs net.Conn
}

// dialRelay connects to the gateway and prepares session for one Open.
func dialRelay(ctx context.Context, address string, session *discordgo.Session) (*relay, error) {
	dialer := websocket.Dialer{Proxy: http.ProxyFromEnvironment, HandshakeTimeout: handshakeTimeout}
	//nolint:bodyclose // the handshake's body needs no closing
	remote, _, err := dialer.DialContext(ctx, strings.TrimRight(address, "/")+"/?v="+apiVersion+"&encoding=json", nil)
	if err != nil {
		return nil, err
	}
	r := &relay{remote: remote}
	r.near, r.theirs = net.Pipe()
	session.Client = &http.Client{Transport: pipeAddress{}}
	session.Dialer = &websocket.Dialer{NetDial: func(_, _ string) (net.Conn, error) { return r.theirs, nil }}
	return r, nil
}

// run passes frames both ways until the connection is of no more use, and says why.
func (r *relay) run(ctx context.Context) error {
	defer r.close()
	defer context.AfterFunc(ctx, r.close)()
	local, err := acceptPipe(r.near)
	if err != nil {
		return err
	}
	local.SetCloseHandler(func(int, string) error { return nil })
	// Echoing a close with 1000 or 1001 would end the login too.
	r.remote.SetCloseHandler(func(int, string) error { return nil })
	go r.passUp(local)
	return r.passDown(local)
}

// close sends no close frame, so the login can be resumed.
func (r *relay) close() {
	_ = r.remote.Close()
	_ = r.near.Close()
}

func (r *relay) passUp(local *websocket.Conn) {
	for {
		kind, frame, err := local.ReadMessage()
		if err != nil {
			r.close()
			return
		}
		_ = r.remote.SetWriteDeadline(time.Now().Add(handshakeTimeout))
		_ = r.remote.WriteMessage(kind, frame) // passDown sees a broken socket, and its close code
	}
}

func (r *relay) passDown(local *websocket.Conn) error {
	silence, opening := handshakeTimeout, true
	for {
		_ = r.remote.SetReadDeadline(time.Now().Add(silence))
		kind, frame, err := r.remote.ReadMessage()
		if err != nil {
			return err
		}
		if opening || len(frame) <= controlFrameSize {
			var control struct {
				Op   int             `json:"op"`
				Data json.RawMessage `json:"d"`
			}
			if err := json.Unmarshal(frame, &control); err != nil {
				return err
			}
			switch control.Op {
			case opDispatch:
				opening = false
			case opHello:
				if silence, err = silenceAllowed(control.Data); err != nil {
					return err
				}
			case opReconnect:
				return errReconnect
			case opInvalidSession:
				if string(control.Data) == "true" {
					return errReconnect
				}
				return errInvalidSession
			case opHeartbeatAck:
				if opening {
					continue
				}
			}
		}
		if err := local.WriteMessage(kind, frame); err != nil {
			return err
		}
	}
}

// silenceAllowed is one heartbeat interval, and some time for the reply.
func silenceAllowed(hello json.RawMessage) (time.Duration, error) {
	var data struct {
		Millis int `json:"heartbeat_interval"`
	}
	if err := json.Unmarshal(hello, &data); err != nil || data.Millis <= 0 {
		return 0, errors.New("the gateway gave no heartbeat interval")
	}
	interval := time.Duration(data.Millis) * time.Millisecond
	return interval + min(interval, 15*time.Second), nil
}

// pipeAddress answers discordgo's question about where the gateway is. The name is never resolved.
type pipeAddress struct{}

func (pipeAddress) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"url":"ws://pipe.invalid"}`))}, nil
}

func acceptPipe(conn net.Conn) (*websocket.Conn, error) {
	buffer := bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))
	request, err := http.ReadRequest(buffer.Reader)
	if err != nil {
		return nil, err
	}
	upgrader := websocket.Upgrader{Error: func(http.ResponseWriter, *http.Request, int, error) {}}
	return upgrader.Upgrade(hijacked{conn: conn, buffer: buffer}, request, nil)
}

// hijacked is a ResponseWriter that can only be hijacked.
type hijacked struct {
	http.ResponseWriter
	conn   net.Conn
	buffer *bufio.ReadWriter
}

func (h hijacked) Hijack() (net.Conn, *bufio.ReadWriter, error) { return h.conn, h.buffer, nil }
