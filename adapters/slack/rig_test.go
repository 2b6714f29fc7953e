package slack_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// recorder is a bot.Receiver that lists what it stored. Its hooks are set before Run.
type recorder struct {
	messages  chan bot.Incoming
	clicks    chan bot.Click
	onMessage func(bot.Incoming) error
	onClick   func(bot.Click) *bot.Form
	onSubmit  func([]bot.FormValue) []bot.FormProblem
	overview  func(agent.PersonID) bot.Overview
}

func (r *recorder) Message(_ context.Context, message bot.Incoming) error {
	if r.onMessage != nil {
		if err := r.onMessage(message); err != nil {
			return err
		}
	}
	r.messages <- message
	return nil
}

func (r *recorder) Click(_ context.Context, click bot.Click) (*bot.Form, error) {
	r.clicks <- click
	if r.onClick != nil {
		return r.onClick(click), nil
	}
	return nil, nil
}

func (r *recorder) SubmitForm(_ context.Context, click bot.Click, values []bot.FormValue) ([]bot.FormProblem, error) {
	r.clicks <- click
	return r.onSubmit(values), nil
}

func (r *recorder) Overview(_ context.Context, person agent.PersonID) (bot.Overview, error) {
	return r.overview(person), nil
}

// rig is the adapter beside a fake workspace with one member, Ana, and one public channel.
type rig struct {
	testing.TB
	*recorder
	ctx          context.Context
	fake         *slacktest.Server
	platform     *slack.Platform
	ana, channel string
}

func newRig(t testing.TB, options slacktest.Options, changes ...func(*slack.Options)) *rig {
	// A loaded machine must not cause retries that a test did not ask for.
	if options.AckTimeout == 0 {
		options.AckTimeout = time.Minute
	}
	fake := slacktest.New(options)
	t.Cleanup(fake.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{
		TB: t, ctx: ctx, fake: fake, ana: fake.AddUser("Ana Lima", slacktest.Member), channel: fake.AddChannel("general"),
		recorder: &recorder{messages: make(chan bot.Incoming, 2000), clicks: make(chan bot.Click, 100)},
	}
	r.platform = r.newPlatform(changes...)
	return r
}

func (r *rig) newPlatform(changes ...func(*slack.Options)) *slack.Platform {
	options := slack.Options{BotToken: slacktest.BotToken, AppToken: slacktest.AppToken, APIURL: r.fake.APIURL()}
	for _, change := range changes {
		change(&options)
	}
	platform, err := slack.New(r.ctx, options)
	r.check(err)
	r.Cleanup(platform.Close)
	return platform
}

// run starts the adapter, and returns what stops it.
func (r *rig) run() (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	result := make(chan error)
	go func() { result <- r.platform.Run(ctx, r.recorder) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-result; err != nil {
			r.Errorf("Run: %v", err)
		}
	})
	r.Cleanup(stop)
	return stop
}

// listen starts the adapter and waits for its socket.
func (r *rig) listen() (stop func()) {
	stop = r.run()
	r.check(r.fake.WaitSockets(r.ctx, 1))
	return stop
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func next[T any](r *rig, from <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-from:
	case <-r.ctx.Done():
		r.Fatal("nothing arrived")
	}
	return value
}

// stored waits for all acknowledgements, then takes the messages that were stored.
func (r *rig) stored() (messages []bot.Incoming) {
	r.Helper()
	r.check(r.fake.WaitAcked(r.ctx))
	for len(r.messages) > 0 {
		messages = append(messages, <-r.messages)
	}
	return messages
}

// question starts a thread, and returns it with the outline of an answer.
func (r *rig) question() (*slacktest.Thread, bot.Outgoing) {
	thread := r.fake.Mention(r.ana, r.channel, "hello")
	return thread, bot.Outgoing{Place: placeOf(thread), Key: "key-1", For: person(r.ana)}
}

func (r *rig) post(message bot.Outgoing) bot.MessageID {
	r.Helper()
	id, err := r.platform.Post(r.ctx, message)
	r.check(err)
	return id
}

func (r *rig) edit(id bot.MessageID, message bot.Outgoing) {
	r.Helper()
	r.check(r.platform.Edit(r.ctx, id, message))
}

// only returns the bot's one message in a thread.
func (r *rig) only(thread *slacktest.Thread) slacktest.Message {
	r.Helper()
	messages := thread.BotMessages()
	if len(messages) != 1 {
		r.Fatalf("the bot has %d messages, want 1: %+v", len(messages), messages)
	}
	return messages[0]
}

func (r *rig) wantQuiet() {
	r.Helper()
	if pings, unfurls := r.fake.Pings(), r.fake.Unfurls(); len(pings)+len(unfurls) > 0 {
		r.Fatalf("pinged %v and unfurled %v", pings, unfurls)
	}
}

func final(message bot.Outgoing, markdown string) bot.Outgoing {
	message.Markdown, message.Draft = markdown, false
	return message
}

func draft(message bot.Outgoing, markdown string) bot.Outgoing {
	message.Markdown, message.Draft = markdown, true
	return message
}

func withCard(message bot.Outgoing, card bot.Card) bot.Outgoing {
	message.Card = &card
	return message
}

func placeOf(thread *slacktest.Thread) agent.Place {
	return agent.Place{Platform: "slack", Channel: thread.Channel, Thread: thread.TS}
}

func person(user string) agent.PersonID { return agent.NewPersonID("slack", user) }

func refusal(err error) string {
	if refused, ok := errors.AsType[*bot.RefusedError](err); ok {
		return refused.Reason
	}
	return ""
}

func rateLimit(err error) *bot.RateLimitError {
	limited, _ := errors.AsType[*bot.RateLimitError](err)
	return limited
}
