package slack

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// How far our clock may be ahead of Slack's. A key is proof, so it gets a wide margin. Adopting the
// wrong stream would overwrite it, so a stream gets a narrow one.
const (
	keyClockSkew    = 5 * time.Minute
	streamClockSkew = 2 * time.Second
)

// Find looks for a message by its key. A stream gets its key only when it stops, so failing that it
// adopts a reply of ours that has none and that no other message owns: the first from since on, or
// else the last just before.
func (p *Platform) Find(ctx context.Context, message bot.Outgoing, since time.Time) (bot.MessageID, error) {
	ts, err := p.search(ctx, message.Place, message, since)
	if !hasCode(err, "thread_not_found") {
		return bot.MessageID(ts), translate(err)
	}
	// The root was deleted, so the reply may have landed in the channel.
	channel := message.Place.Channel
	if ts, err = p.search(ctx, agent.Place{Channel: channel}, message, since); ts == "" {
		return "", translate(err)
	}
	return "", p.removeStray(ctx, channel, ts)
}

func (p *Platform) search(ctx context.Context, place agent.Place, wanted bot.Outgoing, since time.Time) (ts string, err error) {
	query := url.Values{
		"oldest": {formatTS(since.Add(-keyClockSkew))}, "include_all_metadata": {"true"}, "limit": {strconv.Itoa(pageLimit - 1)},
	}
	mayBeStream := place.Thread != "" && wanted.Card == nil
	for message, err := range p.readMessages(ctx, place, query) {
		if err != nil {
			return "", err
		}
		if message.BotID != p.self.BotID {
			continue
		}
		if message.Metadata.EventType == metadataType && message.Metadata.EventPayload["key"] == wanted.Key {
			return message.TS, nil
		}
		untagged := message.Metadata.EventType == "" && len(message.Files) == 0 && message.TS != place.Thread
		if mayBeStream && untagged && parseTS(message.TS).After(since.Add(-streamClockSkew)) && (ts == "" || parseTS(ts).Before(since)) {
			if owner, known := p.owners.get(messageKey(place.Channel, message.TS)); !known || owner == wanted.Key {
				ts = message.TS
			}
		}
	}
	return ts, nil
}
