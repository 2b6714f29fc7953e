package slack

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// textLimit is in bytes. Slack takes 12,000 characters, but less in a stream that also shows tool calls.
const textLimit = 8000

// metadataType marks the metadata in which a message carries its key.
const metadataType = "countersign_message"

// inert stops Slack from finding mentions in text and from fetching its links.
var inert = slack.MsgOptionCompose(slack.MsgOptionParse(false), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())

// Post sends a message. A draft starts a stream where Slack allows one.
func (p *Platform) Post(ctx context.Context, message bot.Outgoing) (bot.MessageID, error) {
	if ts, err := p.startStream(ctx, message); ts != "" || err != nil {
		return bot.MessageID(ts), translate(err)
	}
	place := message.Place
	channel, ts, posted, err := p.api.PostMessageWithResponseContext(ctx, place.Channel, inThread(place.Thread), content(message), tag(message), inert)
	switch {
	case retryAfter(err) > 0:
		return "", &bot.RateLimitError{Wait: retryAfter(err), ChannelOnly: true}
	case err != nil:
		return "", translate(err)
	case ts == "":
		return "", errEmptyAnswer
	case place.Thread != "" && posted.Timestamp != "" && posted.ThreadTimestamp == "":
		// The root was deleted, so Slack put the reply in the channel.
		if err := p.removeStray(ctx, channel, ts); err != nil {
			return "", err
		}
		return "", &bot.RefusedError{Reason: "thread_not_found"}
	}
	return bot.MessageID(ts), nil
}

// removeStray fails with a plain error, because the Post did have an effect. Find then tries again.
func (p *Platform) removeStray(ctx context.Context, channel, ts string) error {
	if err := p.Delete(ctx, agent.Place{Channel: channel}, bot.MessageID(ts)); err != nil {
		return fmt.Errorf("remove a reply whose thread is gone: %s", err.Error())
	}
	return nil
}

// Edit replaces a message's content, by adding to its stream if that is all it takes.
func (p *Platform) Edit(ctx context.Context, id bot.MessageID, message bot.Outgoing) error {
	ts := string(id)
	p.owners.put(messageKey(message.Place.Channel, ts), message.Key)
	if done, err := p.continueStream(ctx, ts, message); done {
		return translate(err)
	}
	update := func() error {
		return p.send(ctx, message.Place.Channel, slack.MsgOptionUpdate(ts), content(message), tag(message), inert)
	}
	err := update()
	if hasCode(err, "streaming_state_conflict") {
		// A stream that we cannot continue, such as one opened by a process that crashed.
		if err = p.endStream(ctx, message.Place.Channel, ts, tag(message)); err == nil {
			err = update()
		}
	}
	return translate(err)
}

// Delete removes a message, if it is still there.
func (p *Platform) Delete(ctx context.Context, place agent.Place, id bot.MessageID) error {
	ts := string(id)
	p.streams.forget(messageKey(place.Channel, ts))
	err := p.send(ctx, place.Channel, slack.MsgOptionDelete(ts))
	if hasCode(err, "streaming_state_conflict") {
		if err = p.endStream(ctx, place.Channel, ts); err == nil {
			err = p.send(ctx, place.Channel, slack.MsgOptionDelete(ts))
		}
	}
	if hasCode(err, "message_not_found") {
		return nil
	}
	return translate(err)
}

// Whisper shows an ephemeral message, or sends a direct one if there is no channel, as on the Home tab.
func (p *Platform) Whisper(ctx context.Context, whisper bot.Whisper) error {
	user, place := whisper.To.Account(), whisper.Place
	lines := sections([]bot.Line{{{Text: whisper.Text}}})
	if whisper.Link != "" {
		lines = append(lines, slack.NewRichTextSection(slack.NewRichTextSectionLinkElement(whisper.Link, "", nil)))
	}
	text := slack.MsgOptionCompose(slack.MsgOptionBlocks(slack.NewRichTextBlock("", lines...)), slack.MsgOptionText(whisper.Text, true), inert)
	if place.Channel == "" || place.Platform != Name {
		return translate(p.send(ctx, user, text))
	}
	// Slack shows nothing in a thread that has no replies. One that holds a clicked button has some.
	if place.Thread != "" && whisper.Handle == "" && !p.hasReplies(ctx, place) {
		place.Thread = ""
	}
	return translate(p.send(ctx, place.Channel, slack.MsgOptionPostEphemeral(user), inThread(place.Thread), text))
}

// send calls the chat method that the options choose.
func (p *Platform) send(ctx context.Context, channel string, options ...slack.MsgOption) error {
	_, ts, _, err := p.api.SendMessageContext(ctx, channel, options...)
	if err == nil && ts == "" {
		return errEmptyAnswer
	}
	return err
}

func content(message bot.Outgoing) slack.MsgOption {
	if card := message.Card; card != nil {
		return slack.MsgOptionCompose(slack.MsgOptionBlocks(cardBlocks(card)...), slack.MsgOptionText(cardSummary(card), true))
	}
	markdown := message.Markdown
	if n := len(message.Activity); n > 0 && strings.TrimSpace(markdown) == "" {
		markdown = "Using `" + strings.ReplaceAll(shorten(string(message.Activity[n-1].Tool), taskTextLimit), "`", "'") + "`…"
	}
	return slack.MsgOptionMarkdownText(escapeMarkdown(markdown))
}

func tag(message bot.Outgoing) slack.MsgOption {
	if message.Key == "" {
		return slack.MsgOptionCompose()
	}
	return slack.MsgOptionMetadata(slack.SlackMetadata{EventType: metadataType, EventPayload: map[string]any{"key": message.Key}})
}

func inThread(thread string) slack.MsgOption {
	if thread == "" {
		return slack.MsgOptionCompose()
	}
	return slack.MsgOptionTS(thread)
}

func (p *Platform) hasReplies(ctx context.Context, place agent.Place) bool {
	for message, err := range p.readMessages(ctx, place, url.Values{"limit": {"1"}}) {
		return err == nil && message.ReplyCount > 0
	}
	return false
}
