package redis

import (
	"context"
	"encoding/json"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/bot"
)

// Watch implements bot.Mailbox, on one connection, which go-redis pings and redials. It returns nil
// when ctx ends, and an error if the store is closed first.
func (s *Store) Watch(ctx context.Context, handle func(bot.Signal)) error {
	subscription := s.client.Subscribe(ctx, s.channel)
	events := subscription.ChannelWithSubscriptions()
	defer func() {
		_ = subscription.Close()
		for range events { // go-redis's reader would otherwise wait a minute on a full channel
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.lifetime.Done():
			return errClosed
		case event := <-events:
			switch event := event.(type) {
			case nil:
				return errClosed
			case *goredis.Subscription:
				handle(bot.Signal{Kind: bot.SignalDue})
			case *goredis.Message:
				var signal bot.Signal
				if json.Unmarshal([]byte(event.Payload), &signal) == nil {
					handle(signal)
				}
			}
		}
	}
}

// Broadcast implements bot.Mailbox.
func (s *Store) Broadcast(ctx context.Context, signal bot.Signal) error {
	payload, err := json.Marshal(signal)
	if err == nil {
		_, err = s.do(ctx, command(0, "publish", s.channel, payload))
	}
	if err != nil {
		return fmt.Errorf("broadcast a signal: %w", err)
	}
	return nil
}
