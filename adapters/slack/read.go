package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
)

// storedMessage is a message as Slack keeps it. slack-go's own type fails a whole page over one block
// element that it does not know, so any app could make a thread unreadable.
type storedMessage struct {
	TS         string `json:"ts"`
	Subtype    string `json:"subtype"`
	User       string `json:"user"`
	BotID      string `json:"bot_id"`
	Username   string `json:"username"`
	BotProfile struct {
		Name string `json:"name"`
	} `json:"bot_profile"`
	ReplyCount  int                 `json:"reply_count"`
	Metadata    slack.SlackMetadata `json:"metadata"`
	Text        string              `json:"text"`
	Blocks      node                `json:"blocks"`
	Attachments node                `json:"attachments"`
	Files       []file              `json:"files"`
}

type messagePage struct {
	slack.SlackResponse
	Messages []storedMessage `json:"messages"`
}

// readMessages pages through a thread, oldest first, or through the top level of a channel, newest first.
func (p *Platform) readMessages(ctx context.Context, place agent.Place, query url.Values) iter.Seq2[storedMessage, error] {
	method := "conversations.history"
	query.Set("channel", place.Channel)
	if place.Thread != "" {
		method = "conversations.replies"
		query.Set("ts", place.Thread)
	}
	return func(yield func(storedMessage, error) bool) {
		for {
			page, err := p.readPage(ctx, method, query)
			if err != nil {
				yield(storedMessage{}, err)
				return
			}
			for _, message := range page.Messages {
				if !yield(message, nil) {
					return
				}
			}
			if page.ResponseMetadata.Cursor == "" {
				return
			}
			query.Set("cursor", page.ResponseMetadata.Cursor)
		}
	}
}

func (p *Platform) readPage(ctx context.Context, method string, query url.Values) (page messagePage, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.options.APIURL+method, strings.NewReader(query.Encode()))
	if err != nil {
		return page, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "Bearer "+p.options.BotToken)
	response, err := p.transport.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return page, fmt.Errorf("read %s (%s): %w", method, response.Status, err)
	}
	if !page.Ok && page.Error == "" {
		return page, errEmptyAnswer
	}
	return page, page.Err()
}

func formatTS(at time.Time) string {
	micros := max(at.UnixMicro(), 0)
	return fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6)
}

func parseTS(ts string) time.Time {
	sinceEpoch, _ := time.ParseDuration(ts + "s")
	return time.Unix(0, 0).Add(sinceEpoch)
}
