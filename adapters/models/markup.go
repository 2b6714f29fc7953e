package models

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// The markup is the one that most open models have met in training.
const (
	callOpen    = "<tool_call>"
	callClose   = "</tool_call>"
	resultOpen  = "<tool_result"
	resultClose = "</tool_result>"
)

// parseCalls splits a reply into its text and its calls. Words after the first call are dropped, as
// is everything from a result on: the model wrote them without knowing the outcome.
func parseCalls(reply string) (text string, calls []agent.ToolCall) {
	text, rest := cutAtMarkup(reply)
	for strings.HasPrefix(rest, callOpen) && len(calls) <= wire.MaxCalls {
		call, after := parseCall(rest[len(callOpen):])
		calls = append(calls, call)
		_, rest = cutAtMarkup(after)
	}
	return text, calls
}

// parseCall reads what follows an opening tag. A broken call gets arguments that are not JSON, so
// it cannot run and the model is told why.
func parseCall(text string) (call agent.ToolCall, rest string) {
	// The decoder finds the end of the value, even if a string in it holds a closing tag.
	decoder := json.NewDecoder(strings.NewReader(text))
	var value json.RawMessage
	if decoder.Decode(&value) == nil && value[0] == '{' {
		rest = strings.TrimLeft(text[decoder.InputOffset():], spaces)
		if rest == "" || strings.HasPrefix(rest, callClose) || strings.HasPrefix(rest, callOpen) {
			object := gjson.ParseBytes(value)
			// String gives an object's own JSON, so arguments may come as either.
			arguments := cmp.Or(object.Get("arguments").String(), object.Get("parameters").String(), "{}")
			return agent.ToolCall{Name: object.Get("name").Str, Arguments: arguments}, rest
		}
	}
	// Where a broken call ends is a guess, so nothing after it is trusted to be a call.
	body, _, _ := strings.Cut(text, callClose)
	return agent.ToolCall{Name: gjson.Get(body, "name").Str, Arguments: callOpen + body}, ""
}

// cutAtMarkup splits before the first call or result, and drops a code fence opened for it.
func cutAtMarkup(reply string) (text, markup string) {
	for at := 0; ; at++ {
		next := strings.Index(reply[at:], "<tool_")
		if next < 0 {
			return reply, ""
		}
		at += next
		if markup = reply[at:]; strings.HasPrefix(markup, callOpen) || strings.HasPrefix(markup, resultOpen) {
			text = strings.TrimRight(reply[:at], spaces)
			if fence := strings.LastIndex(text, "```"); strings.Count(text, "```")%2 == 1 && !strings.ContainsAny(text[fence:], spaces) {
				text = strings.TrimRight(text[:fence], spaces)
			}
			return text, markup
		}
	}
}

// textSoFar also holds back an ending that may yet become markup.
func textSoFar(reply string) string {
	text, markup := cutAtMarkup(reply)
	if at := strings.LastIndexByte(text, '<'); markup == "" && at >= 0 &&
		(strings.HasPrefix(callOpen, text[at:]) || strings.HasPrefix(resultOpen, text[at:])) {
		return text[:at]
	}
	return text
}
