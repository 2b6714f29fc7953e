package slack

import (
	"context"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
)

const (
	// privacyLifetime bounds how long a channel that was made private can still pass for public.
	privacyLifetime = 5 * time.Minute
	// privacyTimeout leaves most of ackDeadline for the store.
	privacyTimeout = time.Second
)

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }

func newPlace(channel, thread string, private bool) agent.Place {
	direct := isDirect(channel)
	return agent.Place{Platform: Name, Channel: channel, Thread: thread, Private: private || direct, Direct: direct}
}

// knownPlace makes no call. A channel counts as private until it is known not to be.
func (p *Platform) knownPlace(channel, thread string) agent.Place {
	private, known := p.privacy.get(channel)
	return newPlace(channel, thread, private || !known)
}

// locate asks Slack about a channel if no recent event said what kind it is. app_mention never says.
func (p *Platform) locate(ctx context.Context, channel, thread string) agent.Place {
	if _, known := p.privacy.get(channel); !known && !isDirect(channel) {
		_, _, _ = p.privacyLookups.Do(channel, func() (any, error) {
			ctx, cancel := context.WithTimeout(ctx, privacyTimeout)
			defer cancel()
			info, err := p.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: channel})
			if err != nil {
				p.log.Debug("cannot tell whether a channel is private", "channel", channel, "error", err)
			} else if info.ID == channel {
				p.privacy.put(channel, info.IsPrivate || info.IsMpIM)
			}
			return nil, nil
		})
	}
	return p.knownPlace(channel, thread)
}
