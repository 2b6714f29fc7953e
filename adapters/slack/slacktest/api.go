package slacktest

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// object is a JSON object that is only ever written.
type object map[string]any

// params are a call's arguments. Those that are not strings hold JSON.
type params map[string]string

// refusal is the error code of an answer with "ok": false.
type refusal string

func (r refusal) Error() string { return string(r) }

type method struct {
	perMinute int
	serve     func(*Server, params) (object, error)
}

var methods = map[string]method{
	"auth.test":                             {600, (*Server).authTest},
	"apps.connections.open":                 {50, (*Server).connectionsOpen},
	"chat.postMessage":                      {60, (*Server).postMessage},
	"chat.postEphemeral":                    {100, (*Server).postEphemeral},
	"chat.update":                           {50, (*Server).update},
	"chat.delete":                           {50, (*Server).delete},
	"chat.startStream":                      {20, (*Server).startStream},
	"chat.appendStream":                     {100, (*Server).appendStream},
	"chat.stopStream":                       {20, (*Server).stopStream},
	"conversations.history":                 {50, (*Server).history},
	"conversations.replies":                 {50, (*Server).replies},
	"conversations.info":                    {50, (*Server).conversationsInfo},
	"conversations.members":                 {100, (*Server).conversationsMembers},
	"conversations.open":                    {50, (*Server).conversationsOpen},
	"users.info":                            {100, (*Server).usersInfo},
	"users.list":                            {20, (*Server).usersList},
	"users.conversations":                   {50, (*Server).usersConversations},
	"usergroups.users.list":                 {20, (*Server).groupMembers},
	"views.open":                            {100, (*Server).openView},
	"views.publish":                         {100, (*Server).publishView},
	"files.info":                            {100, (*Server).filesInfo},
	"files.getUploadURLExternal":            {100, (*Server).beginUpload},
	"files.completeUploadExternal":          {100, (*Server).completeUpload},
	"agents.sessions.setStatus":             {600, (*Server).setStatus},
	"assistant.threads.setStatus":           {600, (*Server).setLegacyStatus},
	"assistant.threads.setSuggestedPrompts": {100, (*Server).setPrompts},
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("method")
	p, err := readParams(r)
	if err != nil {
		writeAnswer(w, nil, refusal("invalid_form_data"))
		return
	}
	injection, wait := s.admit(name, p["channel"])
	if wait > 0 {
		writeRateLimit(w, wait)
		return
	}
	if injection != nil && !injection.fault.AfterEffect && injection.strike(w, r) {
		return
	}
	answer, err := s.call(name, cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), p["token"]), p)
	if injection != nil && injection.fault.AfterEffect && injection.strike(w, r) {
		return
	}
	if name == "auth.test" && err == nil {
		w.Header().Set("X-OAuth-Scopes", s.scopesHeader())
	}
	writeAnswer(w, answer, err)
}

func (s *Server) call(name, token string, p params) (object, error) {
	m, known := methods[name]
	switch {
	case !known:
		return nil, refusal("unknown_method")
	case token == "":
		return nil, refusal("not_authed")
	case token != BotToken && token != AppToken:
		return nil, refusal("invalid_auth")
	case (token == AppToken) != (name == "apps.connections.open"):
		return nil, refusal("not_allowed_token_type")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if needed := methodScopes[name]; slices.Contains(s.revoked, needed) {
		return object{"needed": needed}, refusal("missing_scope")
	}
	return m.serve(s, p)
}

func readParams(r *http.Request) (params, error) {
	p := params{}
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") || r.ContentLength == 0 {
		err := r.ParseForm()
		for name, values := range r.Form {
			p[name] = values[0]
		}
		return p, err
	}
	var fields map[string]json.RawMessage
	err := json.NewDecoder(r.Body).Decode(&fields)
	for name, raw := range fields {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		p[name] = text
	}
	return p, err
}

func writeAnswer(w http.ResponseWriter, answer object, err error) {
	if answer == nil {
		answer = object{}
	}
	answer["ok"] = err == nil
	if err != nil {
		answer["error"] = err.Error()
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_, _ = w.Write(encode(answer))
}

func writeRateLimit(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(http.StatusTooManyRequests)
	_, _ = w.Write([]byte(`{"ok":false,"error":"ratelimited"}`))
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic("slacktest: " + err.Error())
	}
	return encoded
}
