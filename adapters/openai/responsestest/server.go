// Package responsestest is a scripted Responses API, for a model that takes tools only there. It
// refuses what OpenAI's documents say that it refuses.
package responsestest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/tidwall/gjson"
)

// Referral is the refusal that Chat Completions gives.
const Referral = "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. Please use /v1/responses instead."

// Reply is what the server does with a valid request.
type Reply struct {
	// Items are the output, as JSON. See Message, Call and Reasoning.
	Items []string
	// Ending is the last event. The default is response.completed.
	Ending string
	// Refusal, if set, is the message of a 400 in place of all that.
	Refusal string
}

// Message is an output item with text, which is streamed a character at a time.
func Message(id, text string) string {
	return fmt.Sprintf(`{"id":%q,"type":"message","role":"assistant","status":"completed","phase":"commentary",`+
		`"content":[{"type":"output_text","annotations":[],"text":%s}]}`, id, quote(text))
}

// Call is an output item that calls a tool.
func Call(id, name, arguments string) string {
	return fmt.Sprintf(`{"id":%q,"type":"function_call","status":"completed","call_id":"call_0","name":%q,"arguments":%s}`, id, name, quote(arguments))
}

// Reasoning is an output item that the server accepts back.
func Reasoning(id string) string {
	return fmt.Sprintf(`{"id":%q,"type":"reasoning","summary":[{"type":"summary_text","text":"private"}],"encrypted_content":"sealed-%s"}`, id, id)
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

// Server is a fake provider on a loopback port.
type Server struct {
	// URL is the base URL to give a client.
	URL string

	mu      sync.Mutex
	replies []Reply
	seen    Seen
}

// Seen is what has reached a Server.
type Seen struct {
	// Requests are the bodies sent to the Responses API, refused ones included.
	Requests []gjson.Result
	// Refusals has the reason for each of them that was malformed.
	Refusals     []string
	ChatRequests int
	Connections  int
}

// New starts a Server that gives the replies in order, repeats the last, and closes when the test ends.
func New(t interface{ Cleanup(func()) }, replies ...Reply) *Server {
	s := &Server{replies: replies}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/responses", s.serve)
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
		s.locked(func() { s.seen.ChatRequests++ })
		refuse(w, Referral)
	})
	server := httptest.NewUnstartedServer(routes)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.locked(func() { s.seen.Connections++ })
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

// Seen returns what has arrived so far.
func (s *Server) Seen() (seen Seen) {
	s.locked(func() { seen = s.seen })
	return seen
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func refuse(w http.ResponseWriter, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_, _ = io.WriteString(w, `{"error":{"type":"invalid_request_error","message":`+quote(message)+"}}")
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a part of a body is refused below
	request := gjson.ParseBytes(body)
	reply := Reply{Refusal: check(request)}
	s.locked(func() {
		s.seen.Requests = append(s.seen.Requests, request)
		if reply.Refusal != "" {
			s.seen.Refusals = append(s.seen.Refusals, reply.Refusal)
			return
		}
		reply = s.replies[0]
		s.replies = s.replies[min(1, len(s.replies)-1):]
	})
	if reply.Refusal != "" {
		refuse(w, reply.Refusal)
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event string) {
		_, _ = io.WriteString(w, "event: "+gjson.Get(event, "type").Str+"\ndata: "+event+"\n\n")
		_ = http.NewResponseController(w).Flush()
	}
	send(`{"type":"response.created","response":{"status":"in_progress","output":[],"error":null}}`)
	for _, item := range reply.Items {
		send(`{"type":"response.output_item.added","item":` + gjson.Get(item, "{id,type,name}").Raw + "}")
		send(`{"type":"response.reasoning_summary_text.delta","delta":` + quote(gjson.Get(item, "summary.0.text").Str) + "}")
		for _, character := range gjson.Get(item, "content.0.text").Str {
			send(`{"type":"response.output_text.delta","delta":` + quote(string(character)) + "}")
		}
		send(`{"type":"response.output_item.done","item":` + item + "}")
	}
	if reply.Ending == "" {
		reply.Ending = `{"type":"response.completed","response":{"status":"completed","error":null,"usage":` +
			`{"input_tokens":100,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},"output_tokens":9}}}`
	}
	send(reply.Ending)
}

// check returns the reason to refuse a request, if there is one.
func check(request gjson.Result) string {
	switch limit := request.Get("max_output_tokens"); {
	case !gjson.Valid(request.Raw) || request.Get("model").Str == "" || !request.Get("input.0").Exists():
		return "A model and an input are required."
	case request.Get("[messages,max_tokens,stream_options,reasoning_effort]").Raw != "[]":
		return "Unsupported parameter."
	case limit.Exists() && limit.Int() < 16:
		return "Invalid 'max_output_tokens': integer below minimum value."
	}
	for _, tool := range request.Get("tools").Array() {
		if tool.Get("name").Str == "" || tool.Get("parameters.type").Str != "object" {
			return "A function needs a name and an object schema."
		}
	}
	var open []string
	items := request.Get("input").Array()
	for i, item := range items {
		switch id := item.Get("call_id").Str; item.Get("type").Str {
		case "reasoning":
			if item.Get("encrypted_content").Str != "sealed-"+item.Get("id").Str {
				return "invalid_encrypted_content: the encrypted content could not be verified."
			}
			if i+1 == len(items) || items[i+1].Get("role").Str == "user" {
				return "Item of type 'reasoning' was provided without its required following item."
			}
		case "function_call":
			open = append(open, id)
		case "function_call_output":
			at := slices.Index(open, id)
			if at < 0 {
				return "No tool call found for function call output with call_id " + id
			}
			open = slices.Delete(open, at, at+1)
		}
	}
	if len(open) > 0 {
		return "No tool output found for function call " + open[0]
	}
	return ""
}
