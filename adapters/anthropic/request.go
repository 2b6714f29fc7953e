package anthropic

import (
	"cmp"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

const (
	// defaultOutputLimit is there because the API demands one. It includes thinking.
	defaultOutputLimit = 16384
	noEffort           = "none"
	minBudget          = 1024
	breakpoint         = `,"cache_control":{"type":"ephemeral"}`
)

// budgets stand for efforts with the models that know only a number of tokens.
var budgets = map[string]int{"low": 2048, "medium": 4096, "high": 8192, "xhigh": 16384, "max": 32768}

// encode gives the same bytes for the same request. It uses all four cache breakpoints: the tools
// and the instructions, which threads share, and the last two user turns, of which one reads what
// the previous request wrote and the other writes for the next.
func (x *exchange) encode() []byte {
	request := x.request
	forced := request.MustCall != "" && !x.active.has(withoutToolChoice)
	if !forced {
		request = wire.AskForCall(request)
	}
	if x.active.has(withoutImages) {
		request.Messages = wire.WithoutImages(request.Messages)
	}
	request.Messages = wire.SinceRestart(request.Messages, x.origin, x.active.has(withoutEarlierThinking))
	tools := x.endpoint.Tools.Offer(request.Tools, false)
	limit := cmp.Or(x.endpoint.OutputLimit(request), defaultOutputLimit)

	body := wire.NewBody(request, tools).Raw(`{"model":`).Quoted(x.name).Raw(`,"stream":true,"max_tokens":`).Int(limit)
	body = x.appendThinking(body, limit)
	if forced {
		body = body.Raw(`,"tool_choice":{"type":"tool","name":`).Quoted(request.MustCall).Raw("}")
	}
	if len(tools) > 0 {
		body = body.Raw(`,"tools":[`)
		for _, tool := range tools {
			body = body.Comma().Raw("{").Tool(tool, "input_schema").Raw("}")
		}
		body = cacheUpToHere(body).Raw("]")
	}
	if !wire.IsBlank(request.Instructions) {
		body = cacheUpToHere(appendText(body.Raw(`,"system":[`), request.Instructions)).Raw("]")
	}
	return x.appendTurns(body.Raw(`,"messages":[`), request.Messages).Raw("]}")
}

// cacheUpToHere marks the block that was just closed.
func cacheUpToHere(body wire.JSON) wire.JSON { return body[:len(body)-1].Raw(breakpoint + "}") }

func (x *exchange) appendThinking(body wire.JSON, limit int) wire.JSON {
	switch effort := x.endpoint.Options.ReasoningEffort; {
	case effort == "", x.active.has(withoutThinking | alwaysThinks):
	case effort == noEffort:
		return body.Raw(`,"thinking":{"type":"disabled"}`)
	case !x.active.has(thinkingBudget):
		return body.Raw(`,"thinking":{"type":"adaptive"},"output_config":{"effort":`).Quoted(effort).Raw("}")
	case limit/2 >= minBudget:
		return body.Raw(`,"thinking":{"type":"enabled","budget_tokens":`).Int(min(budgets[effort], limit/2)).Raw("}")
	}
	return body
}

// appendTurns joins messages into turns that alternate, with tool results in the user's.
func (x *exchange) appendTurns(body wire.JSON, messages []agent.Message) wire.JSON {
	isUsers := func(i int) bool { return messages[i].Role != agent.RoleAssistant }
	endsTurn := func(i int) bool { return i == len(messages)-1 || isUsers(i) != isUsers(i+1) }
	cacheFrom := len(messages)
	for turns := 0; cacheFrom > 0 && turns < 2; {
		if cacheFrom--; isUsers(cacheFrom) && endsTurn(cacheFrom) {
			turns++
		}
	}

	for i, message := range messages {
		if i == 0 || endsTurn(i-1) {
			role := agent.RoleAssistant
			if isUsers(i) {
				role = agent.RoleUser
			}
			body = body.Comma().Raw(`{"role":`).Quoted(string(role)).Raw(`,"content":[`)
		}
		switch message.Role {
		case agent.RoleUser:
			body = appendUser(body, message)
		case agent.RoleAssistant:
			body = x.appendAssistant(body, message)
		case agent.RoleTool:
			body = appendResult(body, message)
		}
		if endsTurn(i) {
			if isUsers(i) && i >= cacheFrom {
				body = cacheUpToHere(body)
			}
			body = body.Raw("]}")
		}
	}
	return body
}

func appendText(body wire.JSON, text string) wire.JSON {
	return body.Comma().Raw(`{"type":"text","text":`).Quoted(text).Raw("}")
}

func appendUser(body wire.JSON, message agent.Message) wire.JSON {
	for _, image := range message.Images {
		body = body.Comma().Raw(`{"type":"image","source":{"type":"base64","media_type":`).Quoted(image.MediaType).
			Raw(`,"data":`).Base64("", image.Data).Raw("}}")
	}
	if len(message.Images) > 0 && wire.IsBlank(message.Text) {
		return body
	}
	return appendText(body, wire.OrPlaceholder(message.Text, wire.NoUserText))
}

func (x *exchange) appendAssistant(body wire.JSON, message agent.Message) wire.JSON {
	for _, piece := range wire.Replay(message, x.origin) {
		switch call := piece.Call; {
		case call != nil:
			body = body.Comma().Raw(`{"type":"tool_use","id":`).Quoted(string(call.ID)).Raw(`,"name":`).Quoted(wire.ReplayableName(call.Name)).
				Raw(`,"input":`).Raw(wire.ReplayableArguments(call.Arguments)).Raw("}")
		case piece.Reasoning != "":
			body = body.Comma().Raw(piece.Reasoning)
		default:
			body = appendText(body, piece.Text)
		}
	}
	return body
}

func appendResult(body wire.JSON, message agent.Message) wire.JSON {
	body = body.Comma().Raw(`{"type":"tool_result","tool_use_id":`).Quoted(string(message.CallID))
	if message.IsError {
		body = body.Raw(`,"is_error":true`)
	}
	return appendText(body.Raw(`,"content":[`), wire.OrPlaceholder(message.Text, wire.NoToolText)).Raw("]}")
}
