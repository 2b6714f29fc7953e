package redis

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/storetest"
)

const (
	thread   bot.ThreadID = "slack:C1:1"
	patience              = time.Minute
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

// until asks a server, which announces nothing, until it is in the state wanted.
func until(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func openLogged(t testing.TB, url string) (*Store, *logBuffer) {
	t.Helper()
	log := new(logBuffer)
	store, err := Open(t.Context(), url, log.logger())
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store, log
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	store, _ := openLogged(t, url)
	return store
}

func admin(t testing.TB, server *redistest.Server) *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: server.Addr})
	t.Cleanup(func() { must(t, client.Close()) })
	return client
}

func mention(key string) bot.Submission {
	now := time.Now()
	return bot.Submission{Thread: thread, Key: key, Data: []byte(key), Now: now, ClaimUntil: now.Add(time.Hour)}
}

func hold(t *testing.T, store *Store) bot.Lease {
	t.Helper()
	receipt, err := store.Submit(t.Context(), mention("first"))
	must(t, err)
	return receipt.Claimed.Lease
}

func claimNow(most int) bot.ClaimRequest {
	return bot.ClaimRequest{Platforms: []string{"slack"}, Max: most, Now: time.Now(), Until: time.Now().Add(time.Hour)}
}

// conform runs the suite on the servers at url, emptying its primaries before each test.
func conform(t *testing.T, url string, primaries ...*redistest.Server) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		for _, primary := range primaries {
			must(t, admin(t, primary).FlushAll(t.Context()).Err())
		}
		store := open(t, url)
		return storetest.Subject{Store: store, Peer: open(t, url), Backup: store, Upgrade: func(id bot.ThreadID) error {
			ctx, p := t.Context(), partitionOf(id)
			from, to := p.due(bot.Format, id.Platform()), p.due(bot.Format+1, id.Platform())
			if due, err := store.client.ZScore(ctx, from, string(id)).Result(); err == nil {
				store.client.ZRem(ctx, from, string(id))
				store.client.ZAdd(ctx, to, goredis.Z{Score: due, Member: string(id)})
			}
			return store.client.HSet(ctx, p.thread(id), "format", bot.Format+1).Err()
		}}
	})
}

func TestConformance(t *testing.T) {
	server := redistest.Start(t)
	conform(t, server.URL, server)
}

func TestConformanceOnValkey(t *testing.T) {
	t.Parallel()
	// With an append-only file, every durable write goes through WAITAOF.
	server := redistest.StartValkey(t, "--appendonly", "yes", "--appendfsync", "always")
	conform(t, server.URL, server)
}

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, open(b, redistest.Start(b).URL)) }

func TestPartitionsNeverChange(t *testing.T) {
	// The published check value of CRC-32 is 0xCBF43926.
	if got := partitionOf("123456789").thread("123456789"); got != "countersign:{6}:thread:123456789" {
		t.Errorf("got key %s", got)
	}
}

func TestOnlyKeysAndUsesExpireAndSweepLeavesNoThreadBehind(t *testing.T) {
	server := redistest.Start(t)
	store, client, now := open(t, server.URL), admin(t, server), time.Now()
	_, err := store.Commit(t.Context(), hold(t, store), bot.Change{
		Version: 1, Now: now, Consumed: 1, Append: [][]byte{{1}}, Audit: []bot.AuditRow{{At: now}}, Release: bot.ReleaseNow,
	})
	must(t, err)
	_, _, err = store.Take(t.Context(), "key", 1, time.Minute, now)
	must(t, err)
	for _, key := range client.Keys(t.Context(), "*").Val() {
		expires := client.TTL(t.Context(), key).Val() > 0
		if expires != (strings.Contains(key, ":seen:") || strings.Contains(key, ":uses:")) {
			t.Errorf("%s expires: %v", key, expires)
		}
	}
	_, err = store.Sweep(t.Context(), now, now.Add(time.Hour))
	must(t, err)
	if keys := client.Keys(t.Context(), "*").Val(); len(keys) != 4 {
		t.Errorf("left %q, want the key, the use, the audit stream and its head", keys)
	}
}

func TestAnIdleClaimRunsNoScript(t *testing.T) {
	server := redistest.Start(t)
	store, client := open(t, server.URL), admin(t, server)
	hold(t, store)
	must(t, client.ConfigResetStat(t.Context()).Err())
	_, _, err := store.Claim(t.Context(), claimNow(10))
	must(t, err)
	if stats := client.Info(t.Context(), "commandstats").Val(); strings.Contains(stats, "eval") || !strings.Contains(stats, "zrange:calls=16,") {
		t.Errorf("commands run:\n%s", stats)
	}
}

func TestAThreadDeletedByHandBlocksNoClaim(t *testing.T) {
	server := redistest.Start(t)
	store, p := open(t, server.URL), partitionOf(thread)
	must(t, admin(t, server).ZAdd(t.Context(), p.due(bot.Format, "slack"), goredis.Z{Score: 1, Member: "slack:gone:1"}).Err())
	_, err := store.Submit(t.Context(), bot.Submission{Thread: thread, Key: "k", Now: time.Now()})
	must(t, err)
	if claimed, _, err := store.Claim(t.Context(), claimNow(1)); len(claimed) != 1 || claimed[0].Lease.Thread != thread {
		t.Errorf("got %v, %v", claimed, err)
	}
}

func TestAFullRedisRefusesWritesWhole(t *testing.T) {
	server := redistest.Start(t)
	store, client := open(t, server.URL), admin(t, server)
	lease := hold(t, store)
	must(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	_, err := store.Submit(t.Context(), mention("second"))
	wantError(t, err, "OOM")
	_, err = store.Commit(t.Context(), lease, bot.Change{Version: 1, Consumed: 1})
	wantError(t, err, "OOM")

	must(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	_, err = store.Submit(t.Context(), mention("second"))
	must(t, err)
	if inputs, err := store.Inbox(t.Context(), lease, 0); len(inputs) != 2 {
		t.Errorf("got %v, %v", inputs, err)
	}
}

func TestScriptsAreSentAgainWhenRedisForgetsThem(t *testing.T) {
	server := redistest.Start(t)
	store := open(t, server.URL)
	hold(t, store)
	must(t, admin(t, server).ScriptFlush(t.Context()).Err())
	if receipt, err := store.Submit(t.Context(), mention("second")); !receipt.Accepted {
		t.Errorf("got %v, %v", receipt, err)
	}
}

// watch returns a function that waits for the store's next signal.
func watch(t *testing.T, store *Store) (wantSignal func(bot.Signal)) {
	signals := make(chan bot.Signal, 100)
	go store.Watch(t.Context(), func(signal bot.Signal) { signals <- signal }) //nolint:errcheck // the test's end stops it
	wantSignal = func(want bot.Signal) {
		t.Helper()
		select {
		case got := <-signals:
			if got != want {
				t.Fatalf("got signal %v, want %v", got, want)
			}
		case <-time.After(patience):
			t.Fatalf("no signal %v", want)
		}
	}
	wantSignal(bot.Signal{Kind: bot.SignalDue})
	return wantSignal
}

func TestWatchReconnectsAndHearsOnlyItsDatabase(t *testing.T) {
	server := redistest.Start(t)
	store, other := open(t, server.URL), open(t, server.URL+"/1")
	wantSignal := watch(t, store)
	must(t, admin(t, server).ClientKillByFilter(t.Context(), "type", "pubsub").Err())
	wantSignal(bot.Signal{Kind: bot.SignalDue})

	ours := bot.Signal{Kind: bot.SignalCoolDown, Route: "ours"}
	must(t, other.Broadcast(t.Context(), bot.Signal{Kind: bot.SignalCoolDown, Route: "theirs"}))
	must(t, store.Broadcast(t.Context(), ours))
	wantSignal(ours)
}

func TestCloseEndsWatchAndFailsLaterCalls(t *testing.T) {
	store := open(t, redistest.Start(t).URL)
	err := store.Watch(t.Context(), func(bot.Signal) { must(t, store.Close()) })
	_, laterErr := store.Get(t.Context(), "key")
	if !errors.Is(err, errClosed) || !errors.Is(laterErr, errClosed) {
		t.Errorf("got %v and %v", err, laterErr)
	}
}
