// Package rig surrounds a bot process with fakes, for end-to-end tests and for the benchmark.
package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Chat is a fake platform, as the people on it see it. Ids are the platform's own.
type Chat interface {
	// Name is "slack" or "discord".
	Name() string
	// Env points a bot at this fake.
	Env() []string
	Close()

	AddPerson(name string) string
	// AddOutsider adds someone whom the platform's default keeps from the bot.
	AddOutsider(name string) string
	// AddGroup returns a principal, such as "slack:S1".
	AddGroup(members ...string) string
	LeaveGroup(principal, person string)
	AddChannel(name string) string

	Mention(person, channel, text string) Thread
	Direct(person, text string) Thread
	// Channel is the top level of a channel.
	Channel(id string) Thread

	WaitConnected(ctx context.Context, replicas int) error
	// ThrottleEdits answers the next edits with 429.
	ThrottleEdits(times int, wait time.Duration)
	// LosePostReply lets the next post take effect and then answers 502.
	LosePostReply()
	// Calls counts API calls, and Faults lists the pings, unfurls and broken limits among them.
	Calls() int
	Faults() []string
}

// Thread is one conversation.
type Thread interface {
	Reply(person, text string)
	Mention(person, text string)
	// Redeliver sends the event of the first message again.
	Redeliver()
	// Wait gives the bot's messages once they satisfy done.
	Wait(ctx context.Context, done func([]Message) bool) ([]Message, error)
	// Click returns once the click is acknowledged. The message may be an old copy.
	Click(ctx context.Context, person string, on Message, label string) error
	// Fill clicks, fills in the dialog by label and sends it. It returns the problems that are shown.
	Fill(ctx context.Context, person string, on Message, label string, values map[string]string) (problems string, err error)
	// WaitWhisper waits until a person has been told this privately, and gives the whole message.
	WaitWhisper(ctx context.Context, person, text string) (string, error)
}

// Message is a copy of one of the bot's messages.
type Message struct {
	Text    string
	Buttons []string
	IsCard  bool
	// Progress is what the platform shows of tool calls, apart from Text.
	Progress string
	Files    int
	// Streaming means that the platform shows it as unfinished.
	Streaming bool
	// FirstText is when it first had any text, and Changed when it last changed.
	FirstText, Changed time.Time

	// native is the fake's own copy.
	native any
}

// Has reports whether a finished message holds this text.
func (m Message) Has(text string) bool { return !m.Streaming && strings.Contains(m.Text, text) }

// Offers reports whether the message has this button.
func (m Message) Offers(label string) bool { return slices.Contains(m.Buttons, label) }

// WaitFor gives the newest of the bot's messages that matches, once there is one.
func WaitFor(ctx context.Context, thread Thread, matches func(Message) bool) (Message, error) {
	messages, err := thread.Wait(ctx, func(messages []Message) bool { return slices.ContainsFunc(messages, matches) })
	for _, message := range slices.Backward(messages) {
		if err == nil && matches(message) {
			return message, nil
		}
	}
	return Message{}, fmt.Errorf("%w; the thread shows:\n%s", ctx.Err(), Transcript(messages))
}

// Transcript shows messages for a failure report.
func Transcript(messages []Message) string {
	var text strings.Builder
	for _, message := range messages {
		fmt.Fprintf(&text, "  %.600q %q\n", message.Text, message.Buttons)
	}
	return text.String()
}

// ChatOptions apply to either fake.
type ChatOptions struct {
	// RateLimits enforces the documented limits, on a clock that runs Speed times as fast.
	RateLimits bool
	Speed      float64
	// AckTimeout, if set, replaces the 3 s that a click or an event may take.
	AckTimeout time.Duration
	// Heartbeat, if set, is the interval of Discord's gateway.
	Heartbeat time.Duration
}

func (o ChatOptions) minute() time.Duration {
	return time.Duration(float64(time.Minute) / max(o.Speed, 1))
}

// NewChat starts the fake of this name.
func NewChat(name string, options ChatOptions) (Chat, error) {
	switch name {
	case "slack":
		return newSlack(options), nil
	case "discord":
		return newDiscord(options), nil
	}
	return nil, fmt.Errorf("there is no fake of %q; use slack or discord", name)
}
