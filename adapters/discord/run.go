package discord

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/lanes"
)

const (
	// pendingEvents is how many events may wait for the Receiver before the gateway is left unread.
	pendingEvents = 8192

	// Discord resets the token of a bot that logs in 1,000 times in a day.
	loginsPerDay = 900
	spareLogins  = 10
	loginWindow  = 5 * time.Second
)

// listener is what the shards of one Run have in common.
type listener struct {
	*Platform
	receiver bot.Receiver
	lanes    *lanes.Dispatcher
	cursor   *cursor
	dialogs  recent[dialogKey, dialog]
	// readers bounds how many channels are backfilled at once.
	readers chan struct{}
}

// Run implements bot.Platform.
func (p *Platform) Run(ctx context.Context, receiver bot.Receiver) error {
	if p.shared == nil {
		return errors.New("discord: Options.Shared is required")
	}
	for shards := 0; ; {
		var gateway gatewayInfo
		err := retry(ctx, p.log, "find the gateway", func() (err error) {
			gateway, err = get[gatewayInfo](ctx, p.api, "gateway/bot")
			return err
		})
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // stopping is no failure
		case isUnauthorized(err):
			return errBadToken
		case err != nil:
			return fmt.Errorf("discord: find the gateway: %w", err)
		case max(gateway.Shards, 1) <= shards:
			return errMoreShards
		}
		shards = max(gateway.Shards, 1)
		if err := p.listen(ctx, receiver, shards); !errors.Is(err, errMoreShards) {
			return err
		}
	}
}

func (p *Platform) listen(ctx context.Context, receiver bot.Receiver, count int) error {
	cursor, ok := loadCursor(ctx, p)
	if !ok {
		return nil
	}
	l := &listener{
		Platform: p, receiver: receiver, cursor: cursor, lanes: lanes.New(pendingEvents),
		dialogs: recent[dialogKey, dialog]{size: 256}, readers: make(chan struct{}, 4),
	}
	shards := make([]*shard, count)
	for id := range shards {
		shards[id] = &shard{listener: l, id: id, count: count, progress: cursor.newProgress()}
	}
	p.shards.Store(&shards)
	defer p.shards.Store(nil)

	group, running := errgroup.WithContext(ctx)
	for _, s := range shards {
		group.Go(func() error { return s.run(running) })
	}
	group.Go(func() error { p.registerCommands(running); return nil })
	group.Go(func() error { cursor.keepSaved(running); return nil })
	err := group.Wait()
	for _, s := range shards {
		s.awaitHandler()
	}
	l.lanes.Drain()
	cursor.save(ctx)
	return err
}

// Connected implements bot.Platform. It is true while every shard is.
func (p *Platform) Connected() bool {
	shards := p.shards.Load()
	return shards != nil && !slices.ContainsFunc(*shards, func(s *shard) bool { return !s.connected.Load() })
}

type gatewayInfo struct {
	URL    string `json:"url"`
	Shards int    `json:"shards"`
	Logins struct {
		Remaining      int `json:"remaining"`
		ResetMillis    int `json:"reset_after"`
		MaxConcurrency int `json:"max_concurrency"`
	} `json:"session_start_limit"`
}

// awaitLogin waits until Discord's count and the replicas' own allow a login, and says where.
func (p *Platform) awaitLogin(ctx context.Context) (string, error) {
	gateway, err := get[gatewayInfo](ctx, p.api, "gateway/bot")
	if err != nil {
		return "", fmt.Errorf("find the gateway: %w", err)
	}
	if reset := time.Duration(gateway.Logins.ResetMillis) * time.Millisecond; gateway.Logins.Remaining <= spareLogins && reset > 0 {
		p.log.Error("the day's gateway logins are used up", "wait", reset)
		if !sleep(ctx, reset) {
			return "", ctx.Err()
		}
	}
	if err := p.take(ctx, "logins-per-day", loginsPerDay, 24*time.Hour); err != nil {
		return "", err
	}
	return gateway.URL, p.take(ctx, "logins-at-once", max(gateway.Logins.MaxConcurrency, 1), loginWindow)
}

func (p *Platform) take(ctx context.Context, budget string, limit int, window time.Duration) error {
	for {
		ok, retryAt, err := p.shared.Take(ctx, p.sharedKey(budget), limit, window, time.Now())
		if ok || err != nil {
			return err
		}
		p.log.Info("waiting to log in to the gateway", "budget", budget, "until", retryAt)
		if !sleep(ctx, time.Until(retryAt)) {
			return ctx.Err()
		}
	}
}

func (p *Platform) sharedKey(name string) string { return Name + ":" + p.appID + ":" + name }
