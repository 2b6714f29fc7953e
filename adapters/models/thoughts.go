package models

import (
	"context"
	"strings"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

const spaces = " \t\r\n"

var thoughtTags = [...]struct{ open, close string }{
	{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"},
}

// withoutThoughts takes out the reasoning that some servers leave at the start of the answer.
type withoutThoughts struct{ agent.Model }

func (m withoutThoughts) Stream(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
	reply, err := m.Model.Stream(ctx, request, showing(answerSoFar, onText))
	if err != nil {
		return reply, err
	}
	if reply.Text = afterThoughts(reply.Text); reply.Truncated && reply.Text == "" {
		failed := wire.Failure{Kind: wire.OutputLimit, Detail: "the output limit came within the reasoning"}
		return agent.Reply{}, failed.ForPeople(reply.Model)
	}
	return reply, nil
}

// afterThoughts is empty while a thought is still open.
func afterThoughts(text string) string {
	for again := true; again; {
		again = false
		for _, tag := range thoughtTags {
			if thought, ok := strings.CutPrefix(strings.TrimLeft(text, spaces), tag.open); ok {
				_, text, again = strings.Cut(thought, tag.close)
				text = strings.TrimLeft(text, spaces)
			}
		}
	}
	return text
}

// answerSoFar also holds back what may yet become a thought.
func answerSoFar(text string) string {
	text = afterThoughts(text)
	for _, tag := range thoughtTags {
		if strings.HasPrefix(tag.open, strings.TrimLeft(text, spaces)) {
			return ""
		}
	}
	return text
}
