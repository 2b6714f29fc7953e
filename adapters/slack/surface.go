package slack

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const (
	// statusDelay is how long a turn works before that is worth two calls.
	statusDelay = time.Second
	// statusLifetime is when Slack drops "processing" by itself.
	statusLifetime = time.Hour
	// statusTimeout bounds a status call, which Close waits for.
	statusTimeout = 5 * time.Second
	clearAttempts = 3
)

var suggestedPrompts = []slack.AssistantThreadsPrompt{
	{Title: "What can you do?", Message: "What can you do for me?"},
	{Title: "List your tools", Message: "!tools"},
	{Title: "List the commands", Message: "!help"},
}

// agentSurface is what Slack adds for an app that is set up as an agent. Whether this app is one is
// learned from the first refusal.
type agentSurface struct {
	noStatus, noPrompts atomic.Bool
	prompted            *memo[struct{}]

	mu    sync.Mutex
	turns map[string]*turn
}

// turn is a thread's unbroken stretch of work.
type turn struct {
	slow  *time.Timer
	ended chan struct{}
}

// ShowStatus shows Slack's working indicator and stop button once a turn has lasted a second. A
// thread that waits for approval shows as idle: no process stays behind to undo anything else.
func (p *Platform) ShowStatus(place agent.Place, status bot.Status, title string) {
	s, key := &p.surface, messageKey(place.Channel, place.Thread)
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.turns[key]
	switch {
	case status != bot.StatusWorking && t != nil:
		t.slow.Stop()
		close(t.ended)
		delete(s.turns, key)
	case status == bot.StatusWorking && t == nil && place.Thread != "" && !s.noStatus.Load():
		ended := make(chan struct{})
		s.turns[key] = &turn{ended: ended, slow: time.AfterFunc(statusDelay, func() {
			p.chore(func(ctx context.Context) { p.showWorking(ctx, place, title, ended) })
		})}
	}
}

func (p *Platform) showWorking(ctx context.Context, place agent.Place, title string, ended <-chan struct{}) {
	if p.surface.noStatus.Load() {
		return
	}
	if err := p.setStatus(place, slack.AgentSessionStatusProcessing, title); refused(err) || retryAfter(err) > 0 {
		return
	}
	select {
	case <-ended:
	case <-ctx.Done():
	case <-time.After(statusLifetime):
	}
	p.clearStatus(place)
}

// clearStatus tries more than once, or the indicator would stay for an hour.
func (p *Platform) clearStatus(place agent.Place) {
	for range clearAttempts {
		err := p.setStatus(place, slack.AgentSessionStatusActive, "")
		if err == nil || refused(err) || !sleep(p.closed, max(retryAfter(err), defaultRetryAfter)) {
			return
		}
	}
}

func (p *Platform) setStatus(place agent.Place, status, title string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.closed), statusTimeout)
	defer cancel()
	_, err := p.api.SetAgentSessionStatusContext(ctx, slack.AgentSessionSetStatusParameters{
		ChannelID: place.Channel, ThreadTS: place.Thread, Status: status, Title: shorten(title, 200),
	})
	p.learnFrom(err, "status", &p.surface.noStatus)
	return err
}

func (p *Platform) suggestPrompts(channel string) {
	if p.surface.noPrompts.Load() || !p.surface.prompted.put(channel, struct{}{}) {
		return
	}
	p.chore(func(ctx context.Context) {
		err := p.api.SetAssistantThreadsSuggestedPromptsContext(ctx, slack.AssistantThreadsSetSuggestedPromptsParameters{
			ChannelID: channel, Prompts: suggestedPrompts,
		})
		p.learnFrom(err, "prompts", &p.surface.noPrompts)
	})
}

func (p *Platform) learnFrom(err error, feature string, missing *atomic.Bool) {
	switch {
	case hasCode(err, "feature_disabled", "not_authorized", "not_agent_app", "missing_scope", "unknown_method"):
		if !missing.Swap(true) {
			p.log.Info("the app is not set up as an agent, so this stays off", "feature", feature, "error", err)
		}
	case err != nil:
		p.log.Debug("a cosmetic call failed", "feature", feature, "error", err)
	}
}
