package discord

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// The bounds of a backfill. backfillAge is well inside bot.DedupeWindow, so repeats are harmless.
const (
	backfillAge      = 6 * time.Hour
	backfillChannels = 500 // per server
	backfillMessages = 1000
	// guildPatience is how long a server that is down may hold the cursor back.
	guildPatience = 5 * time.Minute
)

// gap is the time before a new login, whose events Discord will not send.
type gap struct {
	after snowflake
	// awaited are the servers that have not yet said what they hold.
	awaited map[string]bool
	close   func()
}

func (s *shard) openGap(ctx context.Context, guilds []guild) {
	after := max(s.progress.done(), s.cursor.start, snowflakeAt(time.Now().Add(-backfillAge)))
	s.progress.hold(after)
	if s.gap.close != nil {
		s.gap.close()
	}
	release := sync.OnceFunc(func() { s.progress.release(after) })
	timer := time.AfterFunc(guildPatience, release)
	s.gap = gap{after, map[string]bool{}, func() { timer.Stop(); release() }}
	for _, g := range guilds {
		if s.serves(g.ID) {
			s.gap.awaited[g.ID] = true
		}
	}
	if s.id == 0 {
		for _, id := range s.cursor.directChannels() {
			s.backfill(ctx, "", id)
		}
	}
	if len(s.gap.awaited) == 0 {
		s.gap.close()
	}
}

func (s *shard) backfillGuild(ctx context.Context, g *guild) {
	if !s.gap.awaited[g.ID] {
		return
	}
	active := slices.DeleteFunc(slices.Concat(g.Channels, g.Threads), func(c channel) bool {
		return !c.holdsMessages() || parseID(c.LastMessageID) <= s.gap.after
	})
	slices.SortFunc(active, func(a, b channel) int { return cmp.Compare(parseID(b.LastMessageID), parseID(a.LastMessageID)) })
	if len(active) > backfillChannels {
		s.log.Warn("too many channels to catch up on; reading the latest", "guild", g.ID, "channels", len(active))
		active = active[:backfillChannels]
	}
	for _, c := range active {
		s.backfill(ctx, g.ID, c.ID)
	}
	if delete(s.gap.awaited, g.ID); len(s.gap.awaited) == 0 {
		s.gap.close()
	}
}

// backfill reads a channel in the channel's own lane, so that a thread's missed messages come before
// its live ones.
func (s *shard) backfill(ctx context.Context, guildID, channelID string) {
	after := s.gap.after
	s.inLane(ctx, channelID, after, func() {
		missed, err := s.readMissed(ctx, channelID, after)
		if err != nil {
			s.log.Debug("could not catch up on a channel", "channel", channelID, "error", err)
		}
		for _, m := range slices.Backward(missed) {
			if m.GuildID = guildID; m.fromPerson() && m.isSpeech() {
				s.deliver(ctx, m)
			}
			s.progress.saw(parseID(m.ID))
		}
	})
}

// readMissed gives a channel's latest messages after an id, newest first.
func (s *shard) readMissed(ctx context.Context, channelID string, after snowflake) ([]*message, error) {
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var missed []*message
	err := retry(ctx, s.log, "read missed messages", func() (err error) {
		missed, err = s.readBack(ctx, channelID, "", after, backfillMessages)
		return err
	})
	if len(missed) == backfillMessages {
		s.log.Warn("too many messages to catch up on; reading the latest", "channel", channelID)
	}
	return missed, err
}
