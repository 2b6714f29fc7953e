package web

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// ErrNotShown refuses a token that is on no button of this conversation.
var ErrNotShown = errors.New("that button is not on a card of this chat")

// leaveTime is how long withdrawing a conversation's requests may take.
const leaveTime = 3 * time.Second

// Chat is a bot.Platform, and the operator's side of it.
type Chat struct {
	timeZone string
	bot      *bot.Bot
	stop     func()
	// listening is closed once receiver is set.
	listening chan struct{}
	receiver  bot.Receiver
	// sending keeps inputs one at a time, as the receiver demands.
	sending sync.Mutex

	mu      sync.Mutex
	view    View
	changed chan struct{}
}

// New makes a Chat that takes no input until Start.
func New(timeZone string) *Chat {
	return &Chat{timeZone: timeZone, listening: make(chan struct{}), view: emptyView(1), changed: make(chan struct{})}
}

// Start runs a bot for this platform alone, until Close. describe puts a verdict into words.
func (c *Chat) Start(options bot.Options, describe func(policy.Verdict) []string) {
	options.Platforms, options.Observer = []bot.Platform{c}, refusals{c, options.Tools, describe}
	options.Store = newOwnThreads(options.Store, c)
	// It is no replica: it reports no health, and deletes nobody's threads.
	options.Replica, options.Retention, options.Drain = "", 0, 2*time.Second
	// Whoever can run the console holds the configuration, so limits on who may talk and how often mean nothing here.
	options.Settings.Access, options.Settings.TurnsPerMinute = bot.Access{}, 0
	c.bot = bot.New(options)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = c.bot.Run(ctx) }) // only a platform makes it fail, and this one never does
	c.stop = func() { cancel(); running.Wait() }
	<-c.listening
}

// Close withdraws what is still open, and stops the bot.
func (c *Chat) Close() {
	c.StartOver(context.Background())
	c.stop()
}

// Health says how the chat's own bot and tool servers stand.
func (c *Chat) Health() bot.Health { return c.bot.Health() }

// Say sends a message from the operator.
func (c *Chat) Say(ctx context.Context, text string) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	view := c.View()
	c.show(view.Thread(), Entry{ID: newID(), Said: text})
	return c.send(ctx, view, text)
}

func (c *Chat) send(ctx context.Context, view View, text string) error {
	return c.receiver.Message(ctx, bot.Incoming{ID: bot.MessageID(newID()), Place: view.Place, From: Operator, Text: text, Addressed: true})
}

// Click presses a button. It may return a dialog to show.
func (c *Chat) Click(ctx context.Context, token bot.Token) (*bot.Form, error) {
	c.sending.Lock()
	defer c.sending.Unlock()
	click, err := c.clickOn(token)
	if err != nil {
		return nil, err
	}
	return c.receiver.Click(ctx, click)
}

// Submit sends the dialog that a button opened.
func (c *Chat) Submit(ctx context.Context, token bot.Token, values []bot.FormValue) ([]bot.FormProblem, error) {
	c.sending.Lock()
	defer c.sending.Unlock()
	click, err := c.clickOn(token)
	if err != nil {
		return nil, err
	}
	return c.receiver.SubmitForm(ctx, click, values)
}

// clickOn is what keeps the console out of other people's requests. A token names its own thread, so
// one that was made up from the audit log would otherwise reach any thread in the store.
func (c *Chat) clickOn(token bot.Token) (bot.Click, error) {
	view := c.View()
	if !slices.ContainsFunc(view.buttons(), func(button bot.Button) bool { return button.Token == token }) {
		return bot.Click{}, ErrNotShown
	}
	return bot.Click{ID: newID(), From: Operator, Token: token, Place: view.Place}, nil
}

// StartOver begins a new conversation. It first stops the old one, whose cards nobody could click any more.
func (c *Chat) StartOver(ctx context.Context) {
	c.sending.Lock()
	defer c.sending.Unlock()
	ctx, cancel := context.WithTimeout(ctx, leaveTime)
	defer cancel()
	view := c.View()
	// If this fails, the requests expire instead.
	if view.unfinished() && c.send(ctx, view, "!stop") == nil {
		for ctx.Err() == nil && view.unfinished() {
			view = c.Await(ctx, view.Version)
		}
	}
	c.change(view.Thread(), func(view *View) { *view = emptyView(view.Version) })
}

func (v View) unfinished() bool {
	return v.Status != bot.StatusIdle || len(v.Entries) > 0 && v.Entries[len(v.Entries)-1].Said != ""
}
