package discord

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/bot"
)

// Whisper implements bot.Platform. Only an interaction can be answered privately in place, and only
// for 15 minutes; anything else is a direct message.
func (p *Platform) Whisper(ctx context.Context, whisper bot.Whisper) error {
	text, err := whisperText(whisper)
	if err != nil {
		return err
	}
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

// linkEscapes keep a link from ending before its closing bracket.
var linkEscapes = strings.NewReplacer("<", "%3C", ">", "%3E", " ", "%20", "\n", "%0A", "\r", "%0D", "\t", "%09")

// whisperText shortens the text but never the link, whose brackets stop Discord from fetching it.
func whisperText(whisper bot.Whisper) (string, error) {
	link := ""
	if whisper.Link != "" {
		link = "\n<" + linkEscapes.Replace(whisper.Link) + ">"
	}
	if len(link) >= contentLimit {
		return "", &bot.RefusedError{Reason: "the link is longer than a Discord message"}
	}
	return shorten(literal(whisper.Text), contentLimit-len(link)) + link, nil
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
