package discord

import (
	"context"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/bot"
)

// Whisper implements bot.Platform. Only an interaction can be answered privately in place, and only
// for 15 minutes; anything else is a direct message.
func (p *Platform) Whisper(ctx context.Context, whisper bot.Whisper) error {
	text := shorten(literal(whisper.Text), contentLimit)
	if whisper.Handle != "" {
		if err := p.followUp(ctx, whisper.Handle, text); !isRefused(err) {
			return err
		}
	}
	id, ours := userID(whisper.To)
	if !ours {
		return &bot.RefusedError{Reason: "not a Discord account"}
	}
	channelID, err := p.directChannel(ctx, id)
	if err != nil {
		return err
	}
	return p.api.call(ctx, http.MethodPost, messagesPath(channelID), newPayload(text), nil)
}

// followUp may overtake the interaction's first answer, on this replica or another. Until that lands,
// Discord does not know the token.
func (p *Platform) followUp(ctx context.Context, token, text string) error {
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		err := p.api.call(ctx, http.MethodPost, "webhooks/"+p.appID+"/"+token, privatePayload(text), nil)
		if !hasCode(err, discordgo.ErrCodeUnknownWebhook) || pause > answerTime || !sleep(ctx, pause) {
			return err
		}
	}
}

// directChannel opens the conversation with a person, which they do not notice.
func (p *Platform) directChannel(ctx context.Context, userID string) (string, error) {
	request := struct {
		Recipient string `json:"recipient_id"`
	}{userID}
	var direct channel
	err := p.api.call(ctx, http.MethodPost, "users/@me/channels", request, &direct)
	return direct.ID, err
}
