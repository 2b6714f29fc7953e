package discord

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const uploadLimit = 10 << 20

// Download implements bot.FileHost. It sends no token and follows no redirect.
func (p *Platform) Download(ctx context.Context, attachment bot.Attachment, limit int) ([]byte, error) {
	tooLarge := fmt.Errorf("the file is larger than %d bytes", limit)
	if attachment.Size > limit {
		return nil, tooLarge
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, attachment.Ref, nil)
	if err != nil || !p.hostsFiles(request.URL) {
		return nil, errors.New("the file is not on Discord's servers")
	}
	answer, err := p.api.plain.Do(request)
	if err != nil {
		return nil, fmt.Errorf("download the file: %w", withoutURL(err))
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("download the file: HTTP %d", answer.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(answer.Body, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge
	}
	return data, err
}

func (p *Platform) hostsFiles(address *url.URL) bool {
	return address.Scheme == p.api.base.Scheme && address.Host == p.api.base.Host ||
		address.Scheme == "https" && (address.Host == "cdn.discordapp.com" || address.Host == "media.discordapp.net")
}

// Upload implements bot.FileHost.
func (p *Platform) Upload(ctx context.Context, place agent.Place, file agent.File) error {
	if len(file.Data) > uploadLimit {
		return &bot.RefusedError{Reason: "the file is larger than Discord's 10 MiB"}
	}
	channelID, err := p.threads.channel(ctx, place)
	if err != nil {
		return err
	}
	body := newPayload("")
	body.ReplyTo = replyIfInline(place, channelID)
	contentType, encoded, err := discordgo.MultipartBodyWithJSON(body, []*discordgo.File{{
		Name: cmp.Or(headerSafe(file.Name), "file"), ContentType: headerSafe(file.MediaType), Reader: bytes.NewReader(file.Data),
	}})
	if err != nil {
		return err
	}
	_, err = p.api.send(ctx, http.MethodPost, messagesPath(channelID), contentType, encoded)
	return err
}

// headerSafe drops the line breaks that discordgo would copy into a part's header.
func headerSafe(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
