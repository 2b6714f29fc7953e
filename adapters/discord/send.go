package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const (
	// clockSkew is how far this machine's clock may be ahead of Discord's.
	clockSkew = time.Minute
	findPages = 20
)

// payload is the whole of a message. An edit keeps what is left out and does not inherit
// allowed_mentions, so nothing here is optional. Make one with newPayload.
type payload struct {
	Content    string                           `json:"content"`
	Embeds     []embed                          `json:"embeds"`
	Components []component                      `json:"components"`
	Flags      discordgo.MessageFlags           `json:"flags"`
	Mentions   discordgo.MessageAllowedMentions `json:"allowed_mentions"`

	Nonce        string     `json:"nonce,omitempty"`
	EnforceNonce bool       `json:"enforce_nonce,omitempty"`
	ReplyTo      *reference `json:"message_reference,omitempty"`
}

// newPayload pings nobody and unfurls nothing. Its lists are empty, as null would mean Discord's default.
func newPayload(content string) payload {
	return payload{
		Content: content, Embeds: []embed{}, Components: []component{}, Flags: discordgo.MessageFlagsSuppressEmbeds,
		Mentions: discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}},
	}
}

func render(outgoing bot.Outgoing) payload {
	if outgoing.Card != nil {
		return renderCard(outgoing.Card, markOf(outgoing.Key))
	}
	return newPayload(withMark(layOut(outgoing.Markdown), markOf(outgoing.Key)))
}

// Post implements bot.Platform. Sending a Key again within a few minutes makes no second message.
func (p *Platform) Post(ctx context.Context, outgoing bot.Outgoing) (bot.MessageID, error) {
	place := outgoing.Place
	channelID, err := p.threads.channel(ctx, place)
	if err != nil {
		return "", err
	}
	p.typing.postpone(place)
	body := render(outgoing)
	body.Nonce, body.EnforceNonce = outgoing.Key, outgoing.Key != ""
	body.ReplyTo = replyIfInline(place, channelID)
	var sent message
	err = p.api.call(ctx, http.MethodPost, messagesPath(channelID), body, &sent)
	if hasCode(err, discordgo.ErrCodeCannotReplyWithoutPermissionToReadMessageHistory) {
		body.ReplyTo = nil
		err = p.api.call(ctx, http.MethodPost, messagesPath(channelID), body, &sent)
	}
	if err != nil {
		return "", err
	}
	id := messageID(place, &sent)
	if shows(&sent, body) {
		return id, nil
	}
	// The nonce brought back an earlier attempt, or Discord left something out.
	switch err := p.Edit(ctx, id, outgoing); {
	case err == nil:
		return id, nil
	case errors.Is(err, errNoEmbeds):
		return "", err
	default:
		return "", tookEffect("bring a posted message up to date", err)
	}
}

// tookEffect hides a rate limit or a refusal, either of which would say that nothing was sent.
func tookEffect(step string, err error) error { return fmt.Errorf("%s: %s", step, err.Error()) }

func shows(m *message, body payload) bool {
	return m.Content == body.Content &&
		slices.EqualFunc(m.Embeds, body.Embeds, func(a, b embed) bool { return a.Author == b.Author && a.Description == b.Description }) &&
		slices.EqualFunc(m.Components, body.Components, func(a, b component) bool { return reflect.DeepEqual(a, b) })
}

// replyIfInline ties a message to its conversation where that has no thread.
func replyIfInline(place agent.Place, channelID string) *reference {
	if channelID == homeChannel(place) {
		return nil
	}
	return &reference{MessageID: place.Thread}
}

var errNoEmbeds = &bot.RefusedError{Reason: "the bot needs Embed Links to show a card"}

// Edit implements bot.Platform. A card that comes back without its embeds is removed, since it would
// offer its buttons with nothing to say what they approve.
func (p *Platform) Edit(ctx context.Context, id bot.MessageID, outgoing bot.Outgoing) error {
	p.typing.postpone(outgoing.Place)
	body := render(outgoing)
	var shown struct {
		Embeds []struct{} `json:"embeds"`
	}
	if err := p.change(ctx, http.MethodPatch, outgoing.Place, id, body, &shown); err != nil || len(shown.Embeds) >= len(body.Embeds) {
		return err
	}
	if err := p.Delete(ctx, outgoing.Place, id); err != nil {
		return tookEffect("remove a card that lost its embeds", err)
	}
	return errNoEmbeds
}

// Delete implements bot.Platform.
func (p *Platform) Delete(ctx context.Context, place agent.Place, id bot.MessageID) error {
	err := p.change(ctx, http.MethodDelete, place, id, nil, nil)
	if hasCode(err, discordgo.ErrCodeUnknownMessage, discordgo.ErrCodeUnknownChannel) {
		return nil
	}
	return err
}

// change wakes the thread if it has to: a card often outlasts its thread's archiving.
func (p *Platform) change(ctx context.Context, method string, place agent.Place, id bot.MessageID, body, result any) error {
	channelID, own := locate(place, id)
	err := p.api.call(ctx, method, messagePath(channelID, own), body, result)
	if !hasCode(err, discordgo.ErrCodePerformedOperationOnArchivedThread) {
		return err
	}
	if err := p.api.call(ctx, http.MethodPatch, "channels/"+channelID, discordgo.ChannelEdit{Archived: new(false)}, nil); err != nil {
		return err
	}
	return p.api.call(ctx, method, messagePath(channelID, own), body, result)
}

// Find implements bot.Platform.
func (p *Platform) Find(ctx context.Context, outgoing bot.Outgoing, since time.Time) (bot.MessageID, error) {
	channelID, err := p.threads.channel(ctx, outgoing.Place)
	if err != nil {
		return "", err
	}
	mark, after := markOf(outgoing.Key), snowflakeAt(since.Add(-clockSkew))
	for range findPages {
		page, err := p.readPage(ctx, channelID, pageSize, "&after="+after.String())
		if err != nil {
			return "", err
		}
		for _, m := range page {
			if m.Author.ID == p.botID && hasMark(m, mark) {
				return messageID(outgoing.Place, m), nil
			}
			after = max(after, parseID(m.ID))
		}
		if len(page) < pageSize {
			break
		}
	}
	return "", nil
}

// homeChannel is the channel that a place names. To Discord a thread is a channel too.
func homeChannel(place agent.Place) string { return cmp.Or(place.Thread, place.Channel) }

// messageID names the message's channel too, if that is not the place's own.
func messageID(place agent.Place, m *message) bot.MessageID {
	if m.ChannelID == homeChannel(place) {
		return bot.MessageID(m.ID)
	}
	return bot.MessageID(m.ChannelID + "/" + m.ID)
}

func locate(place agent.Place, id bot.MessageID) (channelID, messageID string) {
	if channelID, messageID, elsewhere := strings.Cut(string(id), "/"); elsewhere {
		return channelID, messageID
	}
	return homeChannel(place), string(id)
}

func messagesPath(channelID string) string { return "channels/" + channelID + "/messages" }

func messagePath(channelID, messageID string) string {
	return "channels/" + channelID + "/messages/" + messageID
}
