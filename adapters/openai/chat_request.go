package openai

import (
	"cmp"
	"strconv"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// encode gives the same bytes for the same request, and puts the part that grows last.
func (x *chatExchange) encode() []byte {
	request, capped := x.request, x.active.has(cappedTools)
	// The cap on tools could leave out the very one that is forced.
	if x.active.has(withoutToolChoice) || (capped && len(request.Tools) > wire.MaxTools) {
		request = wire.AskForCall(request)
	}
	if x.active.has(withoutImages) {
		request.Messages = wire.WithoutImages(request.Messages)
	}
	tools := x.endpoint.Tools.Offer(request.Tools, capped)
	body := x.appendSettings(wire.NewBody(request, tools).Raw(`{"model":`).Quoted(x.name), len(tools) > 0)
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
			body = appendUser(body.Comma(), message)
		case agent.RoleAssistant:
			body = x.appendAssistant(body.Comma(), message)
		case agent.RoleTool:
			body = body.Comma().Raw(`{"role":"tool","tool_call_id":`).Quoted(string(message.CallID)).
				Raw(`,"content":`).Quoted(wire.ResultText(message)).Raw("}")
		}
	}
	return body.Raw("]}")
}

func (x *chatExchange) appendSettings(body wire.JSON, hasTools bool) wire.JSON {
	options := &x.endpoint.Options
	body = body.Raw(`,"stream":true`)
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
	if options.Temperature != nil && !x.active.has(withoutTemperature) {
		body = body.Raw(`,"temperature":`).Raw(strconv.FormatFloat(*options.Temperature, 'f', -1, 64))
	}
	effort := options.ReasoningEffort
	if hasTools && x.active.has(toolsWithoutReasoning) {
		effort = cmp.Or(effort, "none")
	}
	if effort != "" {
		body = body.Raw(`,"reasoning_effort":`).Quoted(effort)
	}
	if x.active.has(cacheControl) {
		body = body.Raw(`,"cache_control":{"type":"ephemeral"}`)
	}
	if x.request.MustCall != "" && hasTools && !x.active.has(withoutToolChoice) {
		body = body.Raw(`,"tool_choice":{"type":"function","function":{"name":`).Quoted(x.request.MustCall).Raw("}}")
	}
	return body
}

func appendUser(body wire.JSON, message agent.Message) wire.JSON {
	body = body.Raw(`{"role":"user","content":`)
	if len(message.Images) == 0 {
		return body.Quoted(wire.OrPlaceholder(message.Text, wire.NoUserText)).Raw("}")
	}
	body = body.Raw("[")
	if !wire.IsBlank(message.Text) {
		body = body.Raw(`{"type":"text","text":`).Quoted(message.Text).Raw("}")
	}
	for _, image := range message.Images {
		body = body.Comma().Raw(`{"type":"image_url","image_url":{"url":`).Base64("data:"+image.MediaType+";base64,", image.Data).Raw("}}")
	}
	return body.Raw("]}")
}

func (m *Model) appendAssistant(body wire.JSON, message agent.Message) wire.JSON {
	body = body.Raw(`{"role":"assistant","content":`)
	if len(message.Calls) > 0 && wire.IsBlank(message.Text) {
		body = body.Raw("null")
	} else {
		body = body.Quoted(wire.OrPlaceholder(message.Text, wire.NoAssistantText))
	}
	if len(message.Calls) > 0 {
		body = body.Raw(`,"tool_calls":[`)
		for _, call := range message.Calls {
			body = body.Comma().Raw(`{"id":`).Quoted(string(call.ID)).
				Raw(`,"type":"function","function":{"name":`).Quoted(wire.ReplayableName(call.Name)).
				Raw(`,"arguments":`).Quoted(wire.ReplayableArguments(call.Arguments)).Raw("}")
			body = m.appendProviderFields(body, call.Provider).Raw("}")
		}
		body = body.Raw("]")
	}
	return m.appendProviderFields(body, message.Provider).Raw("}")
}

// appendProviderFields adds the fields to the open object, if this model made them.
func (m *Model) appendProviderFields(body wire.JSON, provider *agent.ProviderFields) wire.JSON {
	if provider == nil || provider.Origin != m.origin {
		return body
	}
	return body.Members(string(provider.Fields))
}
