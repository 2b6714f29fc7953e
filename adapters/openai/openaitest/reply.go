package openaitest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Reply is what the server does with a request. Reply{Text: "hi"} is a whole answer.
type Reply struct {
	Text string
	// Chunks is how many pieces Text is cut into, at most one a character. Zero means one.
	Chunks int
	// Calls follow the text: id and name first, then the arguments in two pieces.
	Calls []Call
	// FinishReason defaults to "tool_calls" or "stop".
	FinishReason string
	// Usage defaults to an estimate of four bytes a token.
	Usage Usage
	// Raw replaces all of the above. Each string is written and flushed as it is; see Data and Delta.
	Raw []string

	// Interval is the time from one chunk to the next.
	Interval time.Duration
	// Gate, if set, holds the stream after GateAfter chunks until it yields a value or is closed.
	Gate      <-chan struct{}
	GateAfter int
	// OnChunk is called just before each chunk is sent, counting from 0.
	OnChunk func(chunk int)
	// End is what happens after the last chunk.
	End Ending

	// Status, if set, answers with Body as a plain document and no stream.
	Status int
	Body   string
	Header http.Header
}

// Usage is the token count that a Reply reports.
type Usage struct{ Input, CachedInput, Output int }

// Ending is how a stream ends.
type Ending int

const (
	// Finish sends the finish reason and the usage, unless the reply is Raw, and then [DONE].
	Finish Ending = iota
	// Stall falls silent until the client leaves.
	Stall
	// Close ends the HTTP response properly, with nothing more in it.
	Close
	// Cut drops the connection.
	Cut
)

// Error is a failure in OpenAI's shape.
func Error(status int, code, message string) Reply {
	const shape = `{"error":{"message":%s,"type":"invalid_request_error","param":null,"code":%s}}`
	return Reply{Status: status, Body: fmt.Sprintf(shape, quote(message), quote(code))}
}

// Data frames one payload as a server-sent event.
func Data(payload string) string { return "data: " + payload + "\n\n" }

// Delta is an event with this JSON delta. An empty finishReason is null.
func Delta(delta, finishReason string) string {
	reason := "null"
	if finishReason != "" {
		reason = quote(finishReason)
	}
	return Data(chunkHead + `"choices":[{"index":0,"delta":` + delta + `,"logprobs":null,"finish_reason":` + reason + `}],"usage":null}`)
}

// chunkHead has the fields that OpenAI repeats in every chunk, since skipping them costs a client time.
const chunkHead = `{"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk","created":1798761600,` +
	`"model":"openaitest","service_tier":"default","system_fingerprint":"fp_0123456789",`

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func (s *Server) write(w http.ResponseWriter, request *Request, reply Reply) {
	if reply.Status == 0 && !request.Stream {
		reply.Status, reply.Body = http.StatusOK, s.completion(request, reply)
	}
	contentType := "text/event-stream"
	if reply.Status != 0 {
		contentType = "application/json"
	}
	w.Header().Set("Content-Type", contentType)
	maps.Copy(w.Header(), reply.Header)
	if reply.Status == 0 {
		s.stream(w, request, reply)
		return
	}
	w.WriteHeader(reply.Status)
	_, _ = io.WriteString(w, reply.Body)
}

func (s *Server) stream(w http.ResponseWriter, request *Request, reply Reply) {
	chunks, closing := reply.Raw, Data("[DONE]")
	if chunks == nil {
		chunks = s.chunks(reply)
		if request.StreamOptions.IncludeUsage {
			closing = Data(chunkHead+`"choices":[],"usage":`+reply.usage(request)+"}") + closing
		}
		closing = Delta("{}", reply.finishReason()) + closing
	}
	passGate := func(sent int) bool {
		return reply.Gate == nil || sent != min(reply.GateAfter, len(chunks)) || await(s, request, reply.Gate)
	}
	var due time.Time
	for i, chunk := range chunks {
		if !passGate(i) {
			return
		}
		// Deadlines count from the first chunk, so that a busy machine does not stretch the stream.
		if i == 0 || (reply.Gate != nil && i == reply.GateAfter) {
			due = time.Now()
		}
		if wait := time.Until(due); wait > 0 && !await(s, request, time.After(wait)) {
			return
		}
		due = due.Add(reply.Interval)
		if reply.OnChunk != nil {
			reply.OnChunk(i)
		}
		_, _ = io.WriteString(w, chunk)
		if http.NewResponseController(w).Flush() != nil {
			return
		}
	}
	if !passGate(len(chunks)) {
		return
	}
	switch reply.End {
	case Finish:
		_, _ = io.WriteString(w, closing) //nolint:gosec // an event stream of a fake, not a page
	case Stall:
		await[struct{}](s, request, nil)
	case Cut:
		panic(http.ErrAbortHandler)
	case Close:
	}
}

// await reports whether event came before the client left or the server closed.
func await[T any](s *Server, request *Request, event <-chan T) bool {
	select {
	case <-event:
		return true
	case <-request.Context.Done():
	case <-s.closing:
	}
	return false
}

func (s *Server) chunks(reply Reply) (chunks []string) {
	role := `"role":"assistant",`
	add := func(fields string) {
		chunks, role = append(chunks, Delta("{"+role+fields+"}", "")), ""
	}
	for _, piece := range split(reply.Text, max(reply.Chunks, 1)) {
		add(`"content":` + quote(piece))
	}
	for i, call := range reply.Calls {
		add(`"tool_calls":[` + s.call(i, Call{ID: call.ID, Name: call.Name}) + `]`)
		for _, piece := range split(call.Arguments, 2) {
			add(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(piece)))
		}
	}
	return chunks
}

// completion is the answer to a client that did not ask for a stream.
func (s *Server) completion(request *Request, reply Reply) string {
	calls := make([]string, len(reply.Calls))
	for i, call := range reply.Calls {
		calls[i] = s.call(i, call)
	}
	return fmt.Sprintf(`{"id":"chatcmpl-0","object":"chat.completion","created":1798761600,"model":"openaitest","choices":[`+
		`{"index":0,"message":{"role":"assistant","content":%s,"tool_calls":[%s]},"finish_reason":%s}],"usage":%s}`,
		quote(reply.Text), strings.Join(calls, ","), quote(reply.finishReason()), reply.usage(request))
}

func (s *Server) call(index int, call Call) string {
	id := cmp.Or(call.ID, fmt.Sprintf("call_%d", s.callIDs.Add(1)))
	return fmt.Sprintf(`{"index":%d,"id":%s,"type":"function","function":{"name":%s,"arguments":%s}}`,
		index, quote(id), quote(call.Name), quote(call.Arguments))
}

func (r Reply) finishReason() string {
	if len(r.Calls) > 0 {
		return cmp.Or(r.FinishReason, "tool_calls")
	}
	return cmp.Or(r.FinishReason, "stop")
}

func (r Reply) usage(request *Request) string {
	usage := cmp.Or(r.Usage, Usage{Input: len(request.Body) / 4, Output: len(r.Text)/4 + 1})
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		usage.Input, usage.Output, usage.Input+usage.Output, usage.CachedInput)
}

func split(text string, count int) []string {
	characters := []rune(text)
	pieces := make([]string, min(count, len(characters)))
	for i := range pieces {
		pieces[i] = string(characters[i*len(characters)/len(pieces) : (i+1)*len(characters)/len(pieces)])
	}
	return pieces
}
