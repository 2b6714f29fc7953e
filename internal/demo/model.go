package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

// Suggestions are messages that Model understands, one for each tool.
var Suggestions = []string{
	"What happened on GitHub this week?",
	"What does the site say about refunds?",
	"Refund $40 on order 1002 because it arrived late",
	"Tell the owner that the checkout page is slow",
}

// Model is an agent.Model made of a few rules. It says only what the tools told it.
type Model struct{}

// Stream implements agent.Model.
func (Model) Stream(ctx context.Context, request agent.Request, onText func(soFar string)) (agent.Reply, error) {
	reply := respond(request)
	end := 0
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		if err := ctx.Err(); err != nil {
			return agent.Reply{}, err
		}
		if end += len(word); word != "" {
			onText(reply.Text[:end])
		}
	}
	return reply, nil
}

func respond(request agent.Request) agent.Reply {
	if len(request.Messages) == 0 {
		return agent.Reply{Text: help()}
	}
	last := request.Messages[len(request.Messages)-1]
	if last.Role == agent.RoleTool {
		return agent.Reply{Text: report(request.Messages)}
	}
	_, text, _ := strings.Cut(last.Text, "\n") // the first line says who spoke, and when
	wishes, otherwise := understand(strings.TrimSpace(text))
	if len(wishes) == 0 {
		return agent.Reply{Text: otherwise}
	}
	var reply agent.Reply
	for _, wish := range wishes {
		i := slices.IndexFunc(request.Tools, func(tool *agent.Tool) bool { return strings.HasSuffix(tool.ModelName, "__"+wish.tool) })
		if i < 0 {
			return agent.Reply{Text: fmt.Sprintf("That needs the tool `%s`, which is not available.", wish.tool)}
		}
		arguments, _ := json.Marshal(wish.arguments) // strings and checked numbers always encode
		reply.Calls = append(reply.Calls, agent.ToolCall{Name: request.Tools[i].ModelName, Arguments: string(arguments)})
	}
	return reply
}

// report repeats the outcomes that end the transcript.
func report(messages []agent.Message) string {
	var outcomes []string
	for _, message := range slices.Backward(messages) {
		if message.Role != agent.RoleTool {
			break
		}
		text := message.Text
		// The harness's own words already say whether the call ran, and may say that nobody knows.
		if message.IsError && !message.FromHarness {
			text = "The tool reported a failure: " + text
		}
		outcomes = append(outcomes, text)
	}
	slices.Reverse(outcomes)
	return strings.Join(outcomes, "\n\n")
}

func help() string {
	return "I am a small rule-based stand-in for a language model, and understand only messages like these:\n\n- " +
		strings.Join(Suggestions, "\n- ")
}
