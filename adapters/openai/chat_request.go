package openai

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// skipSignature is the value that Google documents for a call which Gemini did not make.
const skipSignature = `{"extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}}}`

// encodeChat gives the same bytes for the same request, and puts the part that grows last.
func (x *exchange) encodeChat() []byte {
	request, tools := x.shaped()
	if x.active.has(mergedUsers) {
		request.Messages = wire.MergeUsers(request.Messages)
	}
	body := x.appendChatSettings(x.openBody(request, tools), len(tools) > 0)
	body = x.appendToolChoice(body, `{"type":"function","function":{"name":`, "}}")
	if len(tools) > 0 {
		body = body.Raw(`,"tools":[`)
		for _, tool := range tools {
			body = body.Comma().Raw(`{"type":"function","function":{`).Tool(tool, "parameters").Raw("}}")
		}
		body = body.Raw("]")
	}

	body = body.Raw(`,"messages":[`)
	if request.Instructions != "" {
		body = body.Raw(`{"role":"system","content":`).Quoted(request.Instructions).Raw("}")
	}
	for i, message := range request.Messages {
		switch message.Role {
		case agent.RoleUser:
			if x.active.has(assistantAfterTool) && i > 0 && request.Messages[i-1].Role == agent.RoleTool {
				body = x.appendAssistant(body.Comma(), agent.Message{})
			}
			body = chatParts.appendUser(body.Comma(), message)
		case agent.RoleAssistant:
			body = x.appendAssistant(body.Comma(), message)
		case agent.RoleTool:
			body = body.Comma().Raw(`{"role":"tool","tool_call_id":`).Quoted(string(message.CallID)).
				Raw(`,"content":`).Quoted(wire.ResultText(message)).Raw("}")
		}
	}
	return body.Raw("]}")
}

func (x *exchange) appendChatSettings(body wire.JSON, hasTools bool) wire.JSON {
	if !x.active.has(withoutStreamOptions) {
		body = body.Raw(`,"stream_options":{"include_usage":true}`)
	}
	if limit := x.endpoint.OutputLimit(x.request); limit > 0 {
		field := `,"max_tokens":`
		if x.active.has(completionTokens) {
			field = `,"max_completion_tokens":`
		}
		body = body.Raw(field).Int(limit)
	}
	effort := x.endpoint.Options.ReasoningEffort
	if hasTools && x.active.has(toolsWithoutReasoning) {
		effort = cmp.Or(effort, "none")
	}
	if effort != "" {
		body = body.Raw(`,"reasoning_effort":`).Quoted(effort)
	}
	if x.active.has(cacheControl) {
		body = body.Raw(`,"cache_control":{"type":"ephemeral"}`)
	}
	return body
}

func (x *exchange) appendAssistant(body wire.JSON, message agent.Message) wire.JSON {
	body = body.Raw(`{"role":"assistant","content":`)
	if len(message.Calls) > 0 && wire.IsBlank(message.Text) {
		body = body.Raw("null")
	} else {
		body = body.Quoted(wire.OrPlaceholder(message.Text, wire.NoAssistantText))
	}
	if len(message.Calls) > 0 {
		body = x.appendCalls(body.Raw(`,"tool_calls":[`), message.Calls).Raw("]")
	}
	fields := x.ownFields(message.Provider)
	if x.active.has(reasoningEverywhere) && !gjson.Get(fields, "reasoning_content").Exists() {
		body = body.Raw(`,"reasoning_content":""`)
	}
	return body.Members(fields).Raw("}")
}

func (x *exchange) appendCalls(body wire.JSON, calls []agent.ToolCall) wire.JSON {
	// Gemini signs only the first of the calls that it makes together.
	unsigned := x.active.has(signedCalls) && !slices.ContainsFunc(calls, func(c agent.ToolCall) bool { return x.ownFields(c.Provider) != "" })
	for i, call := range calls {
		fields := x.ownFields(call.Provider)
		if unsigned && i == 0 {
			fields = skipSignature
		}
		body = body.Comma().Raw(`{"id":`).Quoted(string(call.ID)).
			Raw(`,"type":"function","function":{"name":`).Quoted(wire.ReplayableName(call.Name)).
			Raw(`,"arguments":`).Quoted(wire.ReplayableArguments(call.Arguments)).Raw("}").Members(fields).Raw("}")
	}
	return body
}

// ownFields is a JSON object, or empty unless this model made the fields.
func (m *Model) ownFields(provider *agent.ProviderFields) string {
	if provider == nil || provider.Origin != m.origin {
		return ""
	}
	return string(provider.Fields)
}
