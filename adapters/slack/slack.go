// Package slack is the Slack platform: events by Socket Mode or signed HTTP, and messages by the Web API.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/sync/singleflight"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Name is the first part of every Slack id in configuration.
const Name = "slack"

// Options configure a Platform. With neither AppToken nor SigningSecret it can send but not Run.
type Options struct {
	// BotToken is the app's "Bot User OAuth Token", which starts with xoxb-.
	BotToken string
	// AppToken is the app-level token for Socket Mode, which starts with xapp-.
	AppToken string
	// SigningSecret turns on HTTP events, if there is no AppToken. See Platform.Handler.
	SigningSecret string
	// APIURL is the base of the Web API. The default is https://slack.com/api/.
	APIURL string
	// PingTimeout is how long a socket may go without a ping. A dead one is replaced within twice
	// that. The default is 30 s.
	PingTimeout time.Duration
	Log         *slog.Logger
}

// Platform is one Slack app in one workspace.
type Platform struct {
	options   Options
	log       *slog.Logger
	transport *transport
	api       *slack.Client
	self      *slack.AuthTestResponse

	connected atomic.Bool
	webhook   webhook
	// storedMentions lets the second of a mention's two events be dropped without asking the store.
	storedMentions *memo[struct{}]
	// privacy says whether a channel is private.
	privacy        *memo[bool]
	privacyLookups singleflight.Group

	// streams are the messages that this process is streaming. A message has one writer, so they need no lock.
	streams *memo[*shown]
	// owners has the key of each message that this process has lately streamed or edited.
	owners *memo[string]
	// noStreamsUntil holds the end of a pause in streaming, for one channel or for anyChannel.
	noStreamsUntil *memo[time.Time]
	surface        agentSurface

	// chores are cosmetic calls that run in the background until closed ends.
	choresMu  sync.Mutex
	chores    sync.WaitGroup
	closed    context.Context
	setClosed context.CancelFunc
}

var _ interface {
	bot.Platform
	bot.Groups
	bot.AddressBook
	bot.StatusShower
	bot.Historian
	bot.FileHost
} = (*Platform)(nil)

// New checks the bot token with Slack and learns who the app is.
func New(ctx context.Context, options Options) (*Platform, error) {
	if err := options.checkTokens(); err != nil {
		return nil, err
	}
	options.APIURL = strings.TrimSuffix(cmp.Or(options.APIURL, slack.APIURL), "/") + "/"
	options.PingTimeout = cmp.Or(options.PingTimeout, 30*time.Second)
	p := &Platform{
		options:        options,
		log:            cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("platform", Name),
		transport:      newTransport(),
		webhook:        webhook{signatures: newMemo[struct{}](replayWindow)},
		storedMentions: newMemo[struct{}](twinWindow),
		privacy:        newMemo[bool](privacyLifetime),
		streams:        newMemo[*shown](streamLifetime),
		owners:         newMemo[string](streamLifetime),
		noStreamsUntil: newMemo[time.Time](refusalPause),
		surface:        agentSurface{turns: map[string]*turn{}, prompted: newMemo[struct{}](time.Hour)},
	}
	p.api = slack.New(options.BotToken,
		slack.OptionAppLevelToken(options.AppToken), slack.OptionAPIURL(options.APIURL), slack.OptionHTTPClient(p.transport))

	var err error
	if p.self, err = p.api.AuthTestContext(ctx); err != nil {
		p.transport.client.CloseIdleConnections()
		if refused(err) {
			return nil, fmt.Errorf("slack refused the bot token: %s: %w", whereBotToken, translate(err))
		}
		return nil, fmt.Errorf("check the bot token at %s: %w", options.APIURL, err)
	}
	if p.self.UserID == "" || p.self.BotID == "" {
		p.transport.client.CloseIdleConnections()
		return nil, errors.New("the Slack bot token does not belong to a bot: " + whereBotToken)
	}
	p.closed, p.setClosed = context.WithCancel(context.WithoutCancel(ctx))
	return p, nil
}

const (
	whereBotToken = `set SLACK_BOT_TOKEN to the xoxb- token under "OAuth & Permissions"`                                              //nolint:gosec // advice, not a credential
	whereAppToken = `set SLACK_APP_TOKEN to an xapp- token with connections:write, from "App-Level Tokens" under "Basic Information"` //nolint:gosec // advice, not a credential
)

func (o Options) checkTokens() error {
	botIsApp, appIsBot := strings.HasPrefix(o.BotToken, "xapp-"), strings.HasPrefix(o.AppToken, "xoxb-")
	switch {
	case o.BotToken == "":
		return errors.New("the Slack bot token is missing: " + whereBotToken)
	case botIsApp && appIsBot:
		return errors.New("the Slack tokens are swapped: SLACK_BOT_TOKEN starts with xoxb- and SLACK_APP_TOKEN with xapp-")
	case botIsApp:
		return errors.New("the Slack bot token is an app-level token: " + whereBotToken)
	case appIsBot:
		return errors.New("the Slack app token is a bot token: " + whereAppToken)
	}
	return nil
}

// Traits gives Slack's limits, less a margin where they are reported but not documented.
func (p *Platform) Traits() bot.Traits {
	return bot.Traits{
		Name:      Name,
		TextLimit: textLimit,
		Measure:   func(markdown string) int { return len(escapeMarkdown(markdown)) },

		CardLimit: 8000, CardFields: 25, FieldLimit: 3000,
		FormFields: 20, FormValueLimit: 3000,

		DraftInterval: time.Second,
		// Any draft may turn into a chat.update, which allows 50 a minute and also finishes answers and cards.
		DraftsPerMinute: 40,
		ShowsActivity:   true,
	}
}

// Run passes events to the receiver until ctx ends.
func (p *Platform) Run(ctx context.Context, receiver bot.Receiver) error {
	switch {
	case p.options.AppToken != "":
		return p.runSocket(ctx, receiver)
	case p.options.SigningSecret != "":
		p.runWebhook(ctx, receiver)
		return nil
	}
	return errors.New("slack has no way to deliver events: " + whereAppToken + ", or give a signing secret")
}

// Connected reports whether a socket is open or, with HTTP events, whether Run is running.
func (p *Platform) Connected() bool { return p.connected.Load() }

// Close clears any status that still shows, and closes idle connections. Call it once the bot has stopped.
func (p *Platform) Close() {
	p.choresMu.Lock()
	p.setClosed()
	p.choresMu.Unlock()
	p.chores.Wait()
	p.transport.client.CloseIdleConnections()
}

// chore runs cosmetic work in the background, unless the Platform is closed.
func (p *Platform) chore(work func(ctx context.Context)) {
	p.choresMu.Lock()
	defer p.choresMu.Unlock()
	if p.closed.Err() == nil {
		p.chores.Go(func() { work(p.closed) })
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

func person(user string) agent.PersonID { return agent.NewPersonID(Name, user) }

// messageKey names a message, or the thread under it.
func messageKey(channel, ts string) string { return channel + "/" + ts }
