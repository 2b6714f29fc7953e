package web

import (
	"context"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// refusals is a bot.Observer that shows what the rules say of each refused call. A rule that names
// approvers on another platform can be tried that way, with nobody standing in for them.
type refusals struct {
	chat     *Chat
	tools    *agent.Registry
	describe func(policy.Verdict) []string
}

func (r refusals) Audited(entry bot.AuditEntry, _ time.Duration) {
	if entry.Event != bot.EventRefused || entry.Arguments == nil {
		return
	}
	card := &bot.Card{Title: "Refused " + string(entry.Tool), Intro: []bot.Line{{{Text: entry.Detail}}}}
	if tool := r.tools.Catalog().ToolByID(entry.Tool); tool != nil {
		if verdict := r.chat.bot.Explain(context.Background(), tool, *entry.Arguments, Operator, r.chat.View().Place); verdict.Action == policy.Ask {
			card.Intro = append(card.Intro, bot.Line{{Text: "This page reaches nobody but you, and stands in for no one else."}})
			lead := "The rules say: "
			for _, line := range r.describe(verdict) {
				card.Notes, lead = append(card.Notes, bot.Line{{Text: lead + line}}), ""
			}
		}
	}
	r.chat.show(entry.Thread, Entry{ID: string(entry.Request), Card: card})
}

func (refusals) Holding(ctx context.Context, _ bot.ThreadID) (context.Context, func()) {
	return ctx, func() {}
}

func (refusals) ModelCall(ctx context.Context) (context.Context, func(agent.Spent, error)) {
	return ctx, func(agent.Spent, error) {}
}

func (refusals) ToolCall(ctx context.Context, _ *agent.Tool, _ agent.CallID) (context.Context, func(bool, error)) {
	return ctx, func(bool, error) {}
}
func (refusals) Heard(string, time.Duration) {}
func (refusals) Sent(string, string, error)  {}
