package openai

import (
	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// minResponsesLimit is the lowest max_output_tokens that the API takes.
const minResponsesLimit = 16

// responsesOrigin keeps the provider fields of the two formats apart.
func (m *Model) responsesOrigin() string { return m.origin + "/responses" }

// encodeResponses asks the provider to store nothing, so every request carries the whole history.
func (x *exchange) encodeResponses() []byte {
	request, tools := x.shaped()
	body := x.openBody(request, tools).Raw(`,"store":false`)
	if !x.active.has(withoutEncryptedReasoning) {
		body = body.Raw(`,"include":["reasoning.encrypted_content"]`)
	}
	if limit := x.endpoint.OutputLimit(request); limit > 0 {
		body = body.Raw(`,"max_output_tokens":`).Int(max(limit, minResponsesLimit))
	}
	if effort := x.endpoint.Options.ReasoningEffort; effort != "" {
		body = body.Raw(`,"reasoning":{"effort":`).Quoted(effort).Raw("}")
	}
	body = x.appendToolChoice(body, `{"type":"function","name":`, "}")
	if len(tools) > 0 {
		body = body.Raw(`,"tools":[`)
		for _, tool := range tools {
			// Left out, strict is on, and makes every optional argument required.
			body = body.Comma().Raw(`{"type":"function","strict":false`).Tool(tool, "parameters").Raw("}")
		}
		body = body.Raw("]")
	}
	if request.Instructions != "" {
		body = body.Raw(`,"instructions":`).Quoted(request.Instructions)
	}

	body = body.Raw(`,"input":[`)
	origin := x.responsesOrigin()
	for _, message := range wire.SinceRestart(request.Messages, origin, x.active.has(withoutEarlierReasoning)) {
		switch message.Role {
		case agent.RoleUser:
			body = responsesParts.appendUser(body.Comma(), message)
		case agent.RoleAssistant:
			for _, piece := range wire.Replay(message, origin) {
				body = appendItem(body.Comma(), piece)
			}
		case agent.RoleTool:
			body = body.Comma().Raw(`{"type":"function_call_output","call_id":`).Quoted(string(message.CallID)).
				Raw(`,"output":`).Quoted(wire.ResultText(message)).Raw("}")
		}
	}
	return body.Raw("]}")
}

func appendItem(body wire.JSON, piece wire.Piece) wire.JSON {
	switch call := piece.Call; {
	case piece.Reasoning != "":
		return body.Raw(piece.Reasoning)
	case call != nil:
		body = body.Raw(`{"type":"function_call","call_id":`).Quoted(string(call.ID)).
			Raw(`,"name":`).Quoted(wire.ReplayableName(call.Name)).Raw(`,"arguments":`).Quoted(wire.ReplayableArguments(call.Arguments))
	default:
		body = body.Raw(`{"type":"message","role":"assistant","content":[{"type":"output_text","annotations":[],"text":`).Quoted(piece.Text).Raw("}]")
	}
	return body.Members(piece.Labels).Raw("}")
}
