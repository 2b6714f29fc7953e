package discord

import (
	"context"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/bot"
)

const (
	// answerTime is how long Discord waits for the answer to an interaction.
	answerTime = 3 * time.Second
	// storeTime leaves enough of that to say that storing failed.
	storeTime = 2300 * time.Millisecond
)

// response answers an interaction. Data is a payload or a modal.
type response struct {
	Type discordgo.InteractionResponseType `json:"type"`
	Data any                               `json:"data,omitempty"`
}

var acknowledged = response{Type: discordgo.InteractionResponseDeferredMessageUpdate}

func privatePayload(content string) payload {
	body := newPayload(shorten(content, contentLimit))
	body.Flags |= discordgo.MessageFlagsEphemeral
	return body
}

func privately(content string) response {
	return response{discordgo.InteractionResponseChannelMessageWithSource, privatePayload(content)}
}

func (l *listener) takeInteraction(ctx context.Context, i *interaction) {
	arrived := time.Now()
	lane := i.ChannelID
	if root := l.inlineRoot(&i.Message); root != "" {
		lane = root
	}
	_ = l.lanes.Go(ctx, lane, func() { // dropped only when ctx has ended
		// What has begun is finished even during a shutdown: it takes three seconds at most.
		ctx := context.WithoutCancel(ctx)
		storing, cancel := context.WithDeadline(ctx, arrived.Add(storeTime))
		defer cancel()
		var answer response
		if err := retry(storing, l.log, "store an interaction", func() (err error) {
			answer, err = l.interact(storing, i)
			return err
		}); err != nil {
			l.log.Warn("could not store an interaction", "error", err)
			answer = privately("That may not have been recorded. Please try again.")
		}
		l.respond(ctx, i, answer)
	})
}

func (l *listener) interact(ctx context.Context, i *interaction) (response, error) {
	if !l.serves(i.GuildID) {
		return privately("This bot does not work in this server."), nil
	}
	place, err := l.directory.place(ctx, i.GuildID, i.ChannelID)
	if err != nil {
		return response{}, err
	}
	if root := l.inlineRoot(&i.Message); root != "" && place.Thread == "" {
		place.Thread = root
	}
	click := bot.Click{ID: i.ID, From: personID(i.userID()), Token: bot.Token(i.Data.CustomID), Place: place, Handle: i.Token}
	switch {
	case i.Type == discordgo.InteractionApplicationCommand:
		return l.command(ctx, i, place)
	case i.Type == discordgo.InteractionModalSubmit:
		return l.submit(ctx, i, click)
	case isPrivate(&i.Message):
		// Cards are never private, so this is the button under a dialog's problems.
		return l.reopen(ctx, click), nil
	}
	form, err := l.receiver.Click(ctx, click)
	if err != nil || form == nil {
		return acknowledged, err
	}
	return l.open(click, *form), nil
}

func isPrivate(m *message) bool { return m.Flags&discordgo.MessageFlagsEphemeral != 0 }

// respond stays quiet if another replica answered first, as every replica tries to.
func (l *listener) respond(ctx context.Context, i *interaction, answer response) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	err := retry(ctx, l.log, "answer an interaction", func() error {
		return l.api.call(ctx, http.MethodPost, "interactions/"+i.ID+"/"+i.Token+"/callback", answer, nil)
	})
	switch {
	case err == nil, hasCode(err, discordgo.ErrCodeInteractionHasAlreadyBeenAcknowledged):
	case hasCode(err, discordgo.ErrCodeUnknownInteraction):
		l.log.Debug("an interaction was answered already, or too late")
	default:
		l.log.Warn("could not answer an interaction", "error", err)
	}
}
