package mcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// scripted is a legacy HTTP server written by hand, for answers that mcp-go's server will not give.
type scripted struct {
	*httptest.Server
	// session is the one that the server knows. Adding to it makes the server forget its client.
	session, calls, handshakes atomic.Int32
	tools                      atomic.Value
}

const (
	scriptedKey   = "Bearer a-key-of-the-operator"
	scriptedTools = `{"tools":[{"name":"write"},{"name":"read","annotations":{"readOnlyHint":true}}]}`
)

// answer writes the response to a call. reply takes the "result" or "error" member.
type answer func(w http.ResponseWriter, reply func(member string))

func answerWith(member string) answer {
	return func(_ http.ResponseWriter, reply func(string)) { reply(member) }
}

var answerOK = answerWith(`"result":{"content":[{"type":"text","text":"ok"}]}`)

func startScripted(t testing.TB, tools string, call answer) *scripted {
	s := &scripted{}
	s.tools.Store(tools)
	s.Server = serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		reply := func(member string) {
			if w.Header().Get("Content-Type") == "text/event-stream" {
				fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,%s}\n\n", request.ID, member)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, member)
		}
		if request.Method == "tools/call" {
			s.calls.Add(1)
		}
		switch session := fmt.Sprint(s.session.Load()); {
		case r.Header.Get("Authorization") != scriptedKey:
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case request.Method == "initialize":
			s.handshakes.Add(1)
			w.Header().Set("Mcp-Session-Id", session)
			reply(`"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`)
		case r.Header.Get("Mcp-Session-Id") != session:
			w.WriteHeader(http.StatusNotFound)
		case request.Method == "tools/list":
			reply(`"result":` + s.tools.Load().(string))
		case request.Method == "tools/call":
			call(w, reply)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	return s
}

func (s *scripted) config() ServerConfig {
	return ServerConfig{Name: "s", URL: s.URL + "/mcp?key=a-key-in-the-url", Headers: map[string]string{"Authorization": scriptedKey}}
}
