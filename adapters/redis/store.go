// Package redis keeps the bot's state in Redis, where any number of replicas share it.
package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

// pageSize bounds what one step of a long read or sweep touches, and so how long it holds Redis.
const pageSize = 32

var errClosed = errors.New("the Redis store is closed")

// Store is a bot.Store in Redis 6.2 or later. A call that fails, or whose context ends, may still
// take effect, and may still be reading the bytes it was given.
type Store struct {
	client goredis.UniversalClient
	// channel carries the signals. It names the database, since all databases share their channels.
	channel string
	log     *slog.Logger

	lifetime context.Context
	end      context.CancelFunc
	senders  sync.WaitGroup

	mu      sync.Mutex
	servers map[*goredis.Client]*server
}

var (
	_ bot.Store    = (*Store)(nil)
	_ backup.Store = (*Store)(nil)
)

// Open connects to the Redis at url, and checks that its settings are fit to hold threads.
// go-redis has one logger for the whole process, which Open points at log.
func Open(ctx context.Context, url string, log *slog.Logger) (*Store, error) {
	address, err := parseAddress(url)
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", err)
	}
	goredis.SetLogger(libraryLogger{log})
	client, database, err := address.connect()
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", address.withoutPasswords(err))
	}
	store := &Store{
		client:  client,
		channel: "countersign:signals:" + strconv.Itoa(database),
		log:     log,
		servers: map[*goredis.Client]*server{},
	}
	store.lifetime, store.end = context.WithCancel(context.WithoutCancel(ctx))
	if err = store.checkServers(ctx); err == nil {
		err = store.checkWhole(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open Redis at %s: %w", address.url.Host+address.url.Path, address.withoutPasswords(err)), store.Close())
	}
	return store, nil
}

// Close fails the calls under way and drops the connections.
func (s *Store) Close() error {
	s.mu.Lock()
	open := s.lifetime.Err() == nil
	s.end()
	s.mu.Unlock()
	if !open {
		return nil
	}
	defer s.senders.Wait()
	return s.client.Close()
}

type libraryLogger struct{ log *slog.Logger }

func (l libraryLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.InfoContext(ctx, "go-redis", "detail", fmt.Sprintf(format, args...))
}

// newToken marks one call, so that a script knows it when it is resent. A call that claims uses
// it as the fence, which spares Redis a counter that outlives the thread.
func newToken() int64 {
	return 1 + rand.Int64N(math.MaxInt64) //nolint:gosec // it must differ, not be secret
}

// optionalTime is a script's argument for a time that may be unset.
func optionalTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return strconv.FormatInt(at.UnixMilli(), 10)
}
