package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/agent"
)

// maxQuestions bounds how often one call is repeated, and how much one call may ask of a person.
const maxQuestions = 10

// exchange is one job under way on a connection.
type exchange struct {
	job
	connection *connection
	// id is its progress token.
	id int64
	// ctx ends with the exchange, or when the server has used up its time.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// answered is set before ended is closed, if the server is known to have finished with the call.
	answered bool
	ended    chan struct{}

	// asking is held while a question is open. It guards the clock and the count.
	asking   sync.Mutex
	clock    *time.Timer
	deadline time.Time
	asked    int
}

type exchangeKey struct{}

func (c *connection) begin(ctx context.Context, j job) *exchange {
	limit := c.dialer.callTimeout()
	e := &exchange{job: j, connection: c, id: c.lastID.Add(1), deadline: time.Now().Add(limit), ended: make(chan struct{})}
	e.ctx, e.cancel = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, e))
	e.clock = time.AfterFunc(limit, func() { e.cancel(timeoutError(limit)) })
	c.roster.add(e)
	return e
}

func (e *exchange) end() {
	e.connection.roster.remove(e)
	close(e.ended)
	e.cancel(nil)
	e.clock.Stop()
}

// ask stops the call's clock while the person thinks.
func (e *exchange) ask(question agent.Question) (agent.Answer, error) {
	e.asking.Lock()
	defer e.asking.Unlock()
	if e.asked++; e.call.Ask == nil || e.asked > maxQuestions || !e.clock.Stop() {
		return agent.Answer{}, errors.New("nobody can be asked")
	}
	left := time.Until(e.deadline)
	c := e.connection
	c.questions.Add(1)
	defer c.questions.Add(-1)
	defer context.AfterFunc(c.unclosed, func() { e.cancel(context.Cause(c.alive)) })()
	answer, err := e.call.Ask(e.ctx, question)
	if e.deadline = time.Now().Add(left); e.ctx.Err() == nil {
		e.clock.Reset(left)
	}
	return answer, err
}

// inputRequired is how a modern server asks: it ends the request, and wants it again with the answers.
type inputRequired struct {
	ResultType string `json:"resultType"`
	Requests   map[string]struct {
		Method mcp.MCPMethod `json:"method"`
		Params elicitation   `json:"params"`
	} `json:"inputRequests"`
	State json.RawMessage `json:"requestState"`
}

// converse makes a request, and repeats it only to deliver answers that the server asked for.
func (e *exchange) converse(method mcp.MCPMethod, p params, header http.Header) (json.RawMessage, error) {
	const marker = "input_required"
	c := e.connection
	if e.call.Progress != nil {
		p.Meta = withProgressToken(c.meta, e.id)
	}
	for round := 0; ; round++ {
		raw, err := c.request(e.ctx, method, p, header)
		if refusal, ok := errors.AsType[rpcError](err); ok {
			return nil, e.offerLinks(refusal)
		}
		if err != nil && round > 0 {
			// The first round did reach the server, so this one must not pass for unsent.
			return nil, fmt.Errorf("after it asked for more input: %s", c.dialer.describe(err))
		}
		var wanted inputRequired
		if err != nil || !bytes.Contains(raw, []byte(marker)) || json.Unmarshal(raw, &wanted) != nil || wanted.ResultType != marker {
			return raw, err
		}
		switch {
		case !c.modern || len(wanted.Requests) == 0 && !e.readOnly:
			return nil, errors.New("it asked for more input without a question, and the call is not sent twice")
		case round == maxQuestions:
			return nil, fmt.Errorf("it asked for more input over %d times", maxQuestions)
		}
		p.RequestState, p.InputResponses = wanted.State, map[string]reply{}
		for _, name := range slices.Sorted(maps.Keys(wanted.Requests)) {
			request := wanted.Requests[name]
			if request.Method != mcp.MethodElicitationCreate {
				return nil, fmt.Errorf("it asked for %.40q, which is not supported", request.Method)
			}
			if p.InputResponses[name], err = e.elicit(request.Params); err != nil {
				return nil, err
			}
		}
	}
}

func withProgressToken(meta json.RawMessage, token int64) json.RawMessage {
	if meta == nil {
		return fmt.Appendf(nil, `{"progressToken":%d}`, token)
	}
	return fmt.Appendf(nil, `{"progressToken":%d,%s`, token, meta[len("{"):])
}

func (c *connection) onProgress(fields map[string]any) {
	token, _ := fields["progressToken"].(float64)
	e := c.roster.find(int64(token))
	if e == nil || e.call.Progress == nil {
		return
	}
	done, _ := fields["progress"].(float64)
	text, _ := fields["message"].(string)
	if total, _ := fields["total"].(float64); total > 0 {
		text = fmt.Sprintf("%s %.0f%%", text, 100*min(done/total, 1))
	} else if text == "" {
		text = fmt.Sprintf("step %g", done)
	}
	e.call.Progress(strings.TrimSpace(text))
}
