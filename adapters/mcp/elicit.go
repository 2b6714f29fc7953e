package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/countersign/countersign/agent"
)

// elicitation is a server's question.
type elicitation struct {
	Mode    string          `json:"mode"`
	Message string          `json:"message"`
	Schema  json.RawMessage `json:"requestedSchema"`
	URL     string          `json:"url"`
}

// reply is the answer to an elicitation.
type reply struct {
	Action  mcp.ElicitationResponseAction `json:"action"`
	Content *agent.Arguments              `json:"content,omitempty"`
}

func (q elicitation) question() (agent.Question, error) {
	if q.Mode == mcp.ElicitationModeURL {
		if address, err := url.Parse(q.URL); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			return agent.Question{}, errors.New("it asked to open an address that is not http or https")
		}
		return agent.Question{Message: q.Message, URL: q.URL}, nil
	}
	var form struct {
		Properties agent.Arguments `json:"properties"`
	}
	if _, err := agent.FormTool(q.Schema); err != nil || json.Unmarshal(q.Schema, &form) != nil {
		return agent.Question{}, errors.New("it asked with a malformed form")
	}
	var defaults []agent.Argument
	for _, property := range form.Properties.Members() {
		var field struct {
			Default json.RawMessage `json:"default"`
		}
		if json.Unmarshal(property.Value, &field) == nil && field.Default != nil && string(field.Default) != "null" {
			defaults = append(defaults, agent.Argument{Name: property.Name, Value: field.Default})
		}
	}
	frozen, err := agent.NewArguments(defaults)
	return agent.Question{Message: q.Message, Schema: q.Schema, Defaults: frozen}, err
}

// elicit fails only for a question that cannot be shown.
func (e *exchange) elicit(q elicitation) (reply, error) {
	question, err := q.question()
	if err != nil {
		return reply{}, err
	}
	answer, err := e.ask(question)
	switch {
	case err != nil:
		return reply{Action: mcp.ElicitationResponseActionCancel}, nil //nolint:nilerr // that is how MCP says "no answer"
	case answer.Declined:
		return reply{Action: mcp.ElicitationResponseActionDecline}, nil
	case question.URL != "":
		return reply{Action: mcp.ElicitationResponseActionAccept}, nil
	}
	values := answer.Values.Members()
	for _, fallback := range question.Defaults.Members() {
		if !slices.ContainsFunc(values, func(given agent.Argument) bool { return given.Name == fallback.Name }) {
			values = append(values, fallback)
		}
	}
	content, err := agent.NewArguments(values)
	return reply{mcp.ElicitationResponseActionAccept, &content}, err
}

// onRequest answers a legacy server. Over HTTP, ctx tells on which call's stream the request came.
func (c *connection) onRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	if request.Method == string(mcp.MethodPing) {
		return transport.NewJSONRPCResultResponse(request.ID, json.RawMessage("{}")), nil
	}
	if request.Method != string(mcp.MethodElicitationCreate) {
		return transport.NewJSONRPCErrorResponse(request.ID, mcp.METHOD_NOT_FOUND, "method not found", nil), nil
	}
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	if e == nil {
		e = c.roster.asker(c.alive, c.dialer.timing.attribute)
	}
	answer := reply{Action: mcp.ElicitationResponseActionCancel}
	var q elicitation
	err := recode(request.Params, &q)
	if e == nil {
		c.dialer.log.Warn("An MCP server's question was cancelled, since it is unclear which call it belongs to; max_concurrent: 1 helps")
	} else if err == nil {
		answer, err = e.elicit(q)
	}
	if err != nil {
		return transport.NewJSONRPCErrorResponse(request.ID, mcp.INVALID_PARAMS, err.Error(), nil), nil
	}
	raw, err := json.Marshal(answer)
	return transport.NewJSONRPCResultResponse(request.ID, raw), err
}

// recode gives a type to what mcp-go decoded without one.
func recode(from, to any) error {
	raw, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, to)
}

func requiredLinks(failure *mcp.JSONRPCErrorDetails) []elicitation {
	var data struct {
		Elicitations []elicitation `json:"elicitations"`
	}
	if failure.Code != mcp.URL_ELICITATION_REQUIRED || recode(failure.Data, &data) != nil {
		return nil
	}
	return data.Elicitations
}

// offerLinks shows the pages that a refusal names. Whether to call again is left to the model.
func (e *exchange) offerLinks(refusal rpcError) error {
	if len(refusal.links) == 0 {
		return refusal
	}
	for _, link := range refusal.links {
		link.Mode = mcp.ElicitationModeURL
		if answer, _ := e.elicit(link); answer.Action != mcp.ElicitationResponseActionAccept {
			return fmt.Errorf("%w. The person did not open the page that it needs", refusal)
		}
	}
	return fmt.Errorf("%w. The person has a link to the page that it needs; call again once they have finished there", refusal)
}
