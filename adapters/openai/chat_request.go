package openai

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/agent"
)

// Providers refuse empty content, so these stand in for it.
const (
	noUserText      = "(empty message)"
	noAssistantText = "(no answer)"
	noToolText      = "(no output)"
	imageLeftOut    = "\n(An image was attached, but the model could not take it.)"
)

// jsonText is JSON under construction. Appending lets encoded tools and provider fields go in as
// they are, where encoding/json would scan all of them again for each request.
type jsonText []byte

func (j jsonText) raw(text string) jsonText    { return append(j, text...) }
func (j jsonText) quoted(text string) jsonText { return gjson.AppendJSONString(j, text) }

// comma separates the items of an array or object, so it adds nothing before the first.
func (j jsonText) comma() jsonText {
	if last := j[len(j)-1]; last == '[' || last == '{' {
		return j
	}
	return append(j, ',')
}

// encodeChat gives the same bytes for the same request, and puts the part that grows last.
func (m *Model) encodeChat(request agent.Request, active quirks) []byte {
	tools := m.tools.offer(request.Tools, active.has(cappedTools))
	body := make(jsonText, 0, estimateSize(request, tools))
	body = m.appendSettings(body.raw(`{"model":`).quoted(m.name), active, len(tools) > 0)
	if len(tools) > 0 {
		body = body.raw(`,"tools":[`)
		for _, tool := range tools {
			body = body.comma().raw(`{"type":"function","function":`).raw(tool.function).raw("}")
		}
		body = body.raw("]")
	}

	body = body.raw(`,"messages":[`)
	if request.Instructions != "" {
		body = body.raw(`{"role":"system","content":`).quoted(request.Instructions).raw("}")
	}
	for i, message := range request.Messages {
		switch message.Role {
		case agent.RoleUser:
			if active.has(assistantAfterTool) && i > 0 && request.Messages[i-1].Role == agent.RoleTool {
				body = m.appendAssistant(body.comma(), agent.Message{})
			}
			body = appendUser(body.comma(), message, active)
		case agent.RoleAssistant:
			body = m.appendAssistant(body.comma(), message)
		case agent.RoleTool:
			body = appendResult(body.comma(), message)
		}
	}
	return body.raw("]}")
}

func estimateSize(request agent.Request, tools []*portableTool) int {
	const framing = 64
	size := 4*framing + len(request.Instructions)
	for _, tool := range tools {
		size += framing + len(tool.function)
	}
	for _, message := range request.Messages {
		size += framing + len(message.Text)
		for _, call := range message.Calls {
			size += 2*framing + len(call.Arguments)
		}
		for _, image := range message.Images {
			size += framing + base64.StdEncoding.EncodedLen(len(image.Data))
		}
	}
	return size + size/8 // for escapes
}

func (m *Model) appendSettings(body jsonText, active quirks, hasTools bool) jsonText {
	body = body.raw(`,"stream":true`)
	if !active.has(withoutStreamOptions) {
		body = body.raw(`,"stream_options":{"include_usage":true}`)
	}
	if limit := m.options.MaxOutputTokens; limit > 0 {
		field := `,"max_tokens":`
		if active.has(completionTokens) {
			field = `,"max_completion_tokens":`
		}
		body = body.raw(field).raw(strconv.Itoa(limit))
	}
	if m.options.Temperature != nil && !active.has(withoutTemperature) {
		body = body.raw(`,"temperature":`).raw(strconv.FormatFloat(*m.options.Temperature, 'f', -1, 64))
	}
	effort := m.options.ReasoningEffort
	if hasTools && active.has(toolsWithoutReasoning) {
		effort = cmp.Or(effort, "none")
	}
	if effort != "" {
		body = body.raw(`,"reasoning_effort":`).quoted(effort)
	}
	if active.has(cacheControl) {
		body = body.raw(`,"cache_control":{"type":"ephemeral"}`)
	}
	return body
}

func appendUser(body jsonText, message agent.Message, active quirks) jsonText {
	body = body.raw(`{"role":"user","content":`)
	if len(message.Images) == 0 {
		return body.quoted(orPlaceholder(message.Text, noUserText)).raw("}")
	}
	if active.has(withoutImages) {
		return body.quoted(message.Text + imageLeftOut).raw("}")
	}
	body = body.raw("[")
	if strings.TrimSpace(message.Text) != "" {
		body = body.raw(`{"type":"text","text":`).quoted(message.Text).raw("}")
	}
	for _, image := range message.Images {
		body = body.comma().raw(`{"type":"image_url","image_url":{"url":`).quoted("data:" + image.MediaType + ";base64,")
		body = body[:len(body)-1] // the data goes inside the quotes
		body = jsonText(base64.StdEncoding.AppendEncode(body, image.Data)).raw(`"}}`)
	}
	return body.raw("]}")
}

func (m *Model) appendAssistant(body jsonText, message agent.Message) jsonText {
	body = body.raw(`{"role":"assistant","content":`)
	if len(message.Calls) > 0 && strings.TrimSpace(message.Text) == "" {
		body = body.raw("null")
	} else {
		body = body.quoted(orPlaceholder(message.Text, noAssistantText))
	}
	if len(message.Calls) > 0 {
		body = body.raw(`,"tool_calls":[`)
		for _, call := range message.Calls {
			arguments := call.Arguments
			if !isJSONObject(arguments) {
				arguments = "{}"
			}
			body = body.comma().raw(`{"id":`).quoted(string(call.ID)).
				raw(`,"type":"function","function":{"name":`).quoted(replayableName(call.Name)).
				raw(`,"arguments":`).quoted(arguments).raw("}")
			body = m.appendProviderFields(body, call.Provider).raw("}")
		}
		body = body.raw("]")
	}
	return m.appendProviderFields(body, message.Provider).raw("}")
}

func appendResult(body jsonText, message agent.Message) jsonText {
	text := orPlaceholder(message.Text, noToolText)
	// The wire format has no flag for a failure.
	if message.IsError && !strings.HasPrefix(text, "Error") {
		text = "Error: " + text
	}
	return body.raw(`{"role":"tool","tool_call_id":`).quoted(string(message.CallID)).raw(`,"content":`).quoted(text).raw("}")
}

// appendProviderFields adds the fields to the open object, if this model made them.
func (m *Model) appendProviderFields(body jsonText, provider *agent.ProviderFields) jsonText {
	if provider == nil || provider.Origin != m.origin {
		return body
	}
	gjson.ParseBytes(provider.Fields).ForEach(func(key, value gjson.Result) bool {
		body = body.raw(",").quoted(key.Str).raw(":").raw(value.Raw)
		return true
	})
	return body
}

func orPlaceholder(text, placeholder string) string {
	if strings.TrimSpace(text) == "" {
		return placeholder
	}
	return text
}

func isJSONObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && gjson.Valid(text)
}

var refusedInNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// replayableName keeps a name that the model made up from failing every later request.
func replayableName(name string) string {
	const maxLength = 64
	name = refusedInNames.ReplaceAllLiteralString(cmp.Or(name, "unnamed"), "_")
	return name[:min(len(name), maxLength)]
}
