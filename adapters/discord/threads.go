package discord

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/bwmarrin/discordgo"
	"golang.org/x/sync/singleflight"

	"github.com/countersign/countersign/agent"
)

const (
	threadNameLength = 60
	archiveMinutes   = 24 * 60
)

// threads makes a mention's thread when it is first needed. A thread has the id of the message that
// it starts from, so its place is known beforehand and any replica can make it, also after a crash.
// A mention that the bot turns down leaves no empty thread behind.
type threads struct {
	api       *api
	directory *directory
	log       *slog.Logger
	opening   singleflight.Group
	// names are for the threads that are not made yet.
	names recent[string, string]
	// inline marks conversations for which Discord would not make a thread.
	inline recent[string, bool]
}

func newThreads(api *api, directory *directory, log *slog.Logger) *threads {
	return &threads{
		api: api, directory: directory, log: log,
		names: recent[string, string]{size: 4096}, inline: recent[string, bool]{size: 4096},
	}
}

func (t *threads) expect(messageID, text string) { t.names.put(messageID, threadName(text)) }

// prepare makes an expected thread in the background, while the model thinks.
func (t *threads) prepare(place agent.Place) {
	if _, expected := t.names.get(place.Thread); expected {
		t.start(place)
	}
}

// channel is where a place's messages go: its thread, or else the channel above.
func (t *threads) channel(ctx context.Context, place agent.Place) (string, error) {
	if id, known := t.known(place); known {
		return id, nil
	}
	select {
	case result := <-t.start(place):
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *threads) known(place agent.Place) (string, bool) {
	if _, exists := t.directory.cached(place.Thread); exists {
		return place.Thread, true
	}
	_, inline := t.inline.get(place.Thread)
	return place.Channel, inline || place.Thread == ""
}

// start outlives any one caller, since several may be waiting.
func (t *threads) start(place agent.Place) <-chan singleflight.Result {
	return t.opening.DoChan(place.Thread, func() (any, error) {
		id, known := t.known(place)
		if !known {
			var err error
			if id, err = t.open(context.Background(), place); err != nil {
				return "", err
			}
		}
		t.names.forget(place.Thread)
		return id, nil
	})
}

func (t *threads) open(ctx context.Context, place agent.Place) (string, error) {
	starterPath := messagePath(place.Channel, place.Thread)
	name, expected := t.names.get(place.Thread)
	if !expected {
		if _, err := t.directory.channel(ctx, place.Thread); !hasCode(err, discordgo.ErrCodeUnknownChannel) {
			return place.Thread, err
		}
		// Without a starter in the channel this was a thread that is now deleted, perhaps a private
		// one, and its answers must not appear anywhere else.
		starter, err := get[message](ctx, t.api, starterPath)
		if err != nil {
			return "", err
		}
		name = threadName(spellMentions(starter.Content, starter.Mentions))
	}
	request := struct {
		Name    string `json:"name"`
		Archive int    `json:"auto_archive_duration"`
	}{name, archiveMinutes}
	err := t.api.call(ctx, http.MethodPost, starterPath+"/threads", request, nil)
	switch {
	case err == nil, hasCode(err, discordgo.ErrCodeThreadAlreadyCreatedForThisMessage):
		t.directory.add(channel{ID: place.Thread, Type: discordgo.ChannelTypeGuildPublicThread, GuildID: place.Space, ParentID: place.Channel})
		return place.Thread, nil
	case isRefused(err):
		t.log.Info("answering in the channel, as no thread can be made", "channel", place.Channel, "error", err)
		t.inline.put(place.Thread, true)
		return place.Channel, nil
	}
	return "", err
}

func threadName(text string) string {
	return cmp.Or(shorten(strings.Join(strings.Fields(text), " "), threadNameLength), "Conversation")
}

// shorten cuts text to at most limit characters.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
