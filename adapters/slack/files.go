package slack

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// file is a file on a message. In a Slack Connect channel it may have only an ID.
type file struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	MediaType  string `json:"mimetype"`
	Size       int    `json:"size"`
	URL        string `json:"url_private_download"`
	IsExternal bool   `json:"is_external"`
}

// attachments leaves out links to other services. A Ref is a URL, or else an id to ask about.
func attachments(files []file) []bot.Attachment {
	var attachments []bot.Attachment
	for _, f := range files {
		if !f.IsExternal {
			attachments = append(attachments, bot.Attachment{Name: cmp.Or(f.Name, f.ID), MediaType: f.MediaType, Size: f.Size, Ref: cmp.Or(f.URL, f.ID)})
		}
	}
	return attachments
}

// Download reads a file. slack-go sends the token only to Slack's hosts, and spots the sign-in page.
func (p *Platform) Download(ctx context.Context, attachment bot.Attachment, limit int) ([]byte, error) {
	url, size := attachment.Ref, attachment.Size
	if !strings.Contains(url, "://") {
		info, _, _, err := p.api.GetFileInfoContext(ctx, attachment.Ref, 0, 0)
		if err != nil {
			return nil, translate(err)
		}
		url, size = info.URLPrivateDownload, info.Size
	}
	if size > limit {
		return nil, tooLarge(limit)
	}
	buffer := cappedBuffer{limit: limit}
	if err := p.api.GetFileContext(ctx, url, &buffer); err != nil {
		return nil, translate(err)
	}
	return buffer.data, nil
}

type cappedBuffer struct {
	data  []byte
	limit int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > b.limit {
		return 0, tooLarge(b.limit)
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

func tooLarge(limit int) error { return fmt.Errorf("the file is larger than %d bytes", limit) }

// Upload shows a file in a place.
func (p *Platform) Upload(ctx context.Context, place agent.Place, file agent.File) error {
	if len(file.Data) == 0 {
		return &bot.RefusedError{Reason: "the file is empty"}
	}
	_, err := p.api.UploadFileContext(ctx, slack.UploadFileParameters{
		Reader: bytes.NewReader(file.Data), FileSize: len(file.Data), Filename: cmp.Or(file.Name, "file"),
		Channel: place.Channel, ThreadTimestamp: place.Thread,
	})
	return translate(err)
}
