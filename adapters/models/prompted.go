package models

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

const toolInstructions = `You can use the tools listed below. To call one, write exactly this, with valid JSON:
` + callOpen + `{"name": "TOOL_NAME", "arguments": {"KEY": "VALUE"}}` + callClose + `
You may write several calls in a row. Then stop: their results come in the next message, each inside ` + resultOpen + `> tags.
Never write a result yourself, and write these tags only to call a tool. If you need no tool, just answer.

Tools, one a line, with the JSON Schema of their arguments:`

// promptedTools gives tools to a model that only reads and writes text.
type promptedTools struct {
	model agent.Model
	tools *wire.ToolCache
}

func (m promptedTools) Stream(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
	if request.MustCall != "" {
		request, onText = wire.AskForCall(request), nil
	}
	reply, err := m.model.Stream(ctx, agent.Request{
		Instructions:    m.instructions(request),
		Messages:        asText(request.Messages),
		MaxOutputTokens: request.MaxOutputTokens,
	}, showing(textSoFar, onText))
	if err != nil {
		return reply, err
	}

	text, calls := parseCalls(reply.Text)
	// A server may know the markup, and have parsed some of it itself.
	reply.Text, reply.Calls, reply.Provider = text, append(reply.Calls, calls...), nil
	err = errors.Join(wire.CheckSize(0, len(reply.Calls)), wire.CheckForcedCall(request, reply))
	if reply.Truncated {
		if reply.Text = textSoFar(text); len(reply.Calls) > 0 || reply.Text == "" {
			err = &wire.Failure{Kind: wire.OutputLimit, Detail: "the output limit came within a call"}
		}
	}
	if failed, ok := errors.AsType[*wire.Failure](err); ok {
		return agent.Reply{}, failed.ForPeople(reply.Model)
	}
	return reply, nil
}

func (m promptedTools) instructions(request agent.Request) string {
	var listing wire.JSON
	for _, tool := range m.tools.Offer(request.Tools, false) {
		listing = listing.Raw("\n{").Tool(tool, "parameters").Raw("}")
	}
	if listing == nil {
		return request.Instructions
	}
	return strings.TrimLeft(request.Instructions+"\n\n", "\n") + toolInstructions + defuseJSON(string(listing))
}

// asText writes calls as the model does, and results as user messages.
func asText(messages []agent.Message) []agent.Message {
	plain := make([]agent.Message, len(messages))
	names := map[agent.CallID]string{}
	for i, message := range messages {
		if message.Role == agent.RoleTool {
			text := resultOpen + ` name="` + names[message.CallID] + `">` + "\n" + defuse(wire.ResultText(message)) + "\n" + resultClose
			plain[i] = agent.Message{Role: agent.RoleUser, Text: text}
			continue
		}
		text := wire.JSON(defuse(message.Text))
		for _, call := range message.Calls {
			names[call.ID] = wire.ReplayableName(call.Name)
			if len(text) > 0 {
				text = text.Raw("\n")
			}
			text = text.Raw(callOpen + `{"name": `).Quoted(names[call.ID]).
				Raw(`, "arguments": `).Raw(defuseJSON(wire.ReplayableArguments(call.Arguments))).Raw("}" + callClose)
		}
		plain[i] = agent.Message{Role: message.Role, Text: string(text), Images: message.Images}
	}
	return wire.MergeUsers(plain)
}

var imitation = regexp.MustCompile(`(?i)<(\s*/?\s*tool_(?:call|result))`)

// defuse keeps text from passing for a call or a result, also if the model repeats it.
func defuse(text string) string { return imitation.ReplaceAllString(text, "&lt;$1") }

// defuseJSON does the same without changing any value.
func defuseJSON(text string) string { return imitation.ReplaceAllString(text, `\u003c$1`) }
