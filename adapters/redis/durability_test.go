package redis

import (
	"net"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/bot"
)

// startReplicated starts a primary and a replica that is online and confirming writes.
func startReplicated(t *testing.T) (primary, replica *redistest.Server) {
	primary = redistest.Start(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary.Addr)
	replica = redistest.Start(t, "--replicaof", host, port)
	untilReplicated(t, admin(t, primary), "probe")
	return primary, replica
}

func untilReplicated(t *testing.T, primary *goredis.Client, probeKey string) {
	until(t, "the replica confirms writes", func() bool {
		pipeline := primary.Pipeline()
		pipeline.Set(t.Context(), probeKey, "", 0)
		confirmed := pipeline.Do(t.Context(), "wait", 1, 100)
		_, err := pipeline.Exec(t.Context())
		return err == nil && confirmed.Val() == int64(1)
	})
}

func TestDurableWritesFailUntilTheReplicaHasThem(t *testing.T) {
	t.Parallel()
	primary, replica := startReplicated(t)
	store, ctx := open(t, primary.URL), t.Context()
	lease := hold(t, store)
	if admin(t, replica).Exists(ctx, partitionOf(thread).thread(thread)).Val() != 1 {
		t.Fatal("Submit returned before the replica had the thread")
	}

	// A paused replica stays online but applies nothing.
	must(t, admin(t, replica).Do(ctx, "client", "pause", time.Hour.Milliseconds(), "write").Err())
	change := bot.Change{Version: 1, Consumed: 1}
	_, err := store.Commit(ctx, lease, change)
	must(t, err)
	change.Durable = true
	const short = "only 0 of 1 Redis replicas"
	_, err = open(t, primary.URL).Commit(ctx, lease, change) // a repeat, on a connection that has written nothing
	wantError(t, err, short)
	_, err = store.Submit(ctx, mention("second"))
	wantError(t, err, short)
	_, err = open(t, primary.URL).Submit(ctx, mention("second"))
	wantError(t, err, short)

	wantError(t, store.Put(ctx, "token", []byte("works once")), short)

	must(t, admin(t, replica).ClientUnpause(ctx).Err())
	_, err = store.Submit(ctx, mention("second"))
	must(t, err)
	if inputs, err := store.Inbox(ctx, lease, 0); len(inputs) != 1 {
		t.Errorf("got %v, %v", inputs, err)
	}
}

func TestWritesGoOnWithAWarningOnceTheReplicaHasLeft(t *testing.T) {
	t.Parallel()
	primary, replica := startReplicated(t)
	store, log := openLogged(t, primary.URL)
	replica.Stop()
	until(t, "a write succeeds", func() bool {
		_, err := store.Submit(t.Context(), mention("first"))
		return err == nil
	})
	if !strings.Contains(log.String(), "replicas=0 replicas_before=1") {
		t.Errorf("log:\n%s", log)
	}
}

func TestAcknowledgedInputsOutliveAKilledRedis(t *testing.T) {
	dir := t.TempDir()
	args := []string{"--dir", dir, "--appendonly", "yes", "--appendfsync", "always"}
	server := redistest.Start(t, args...)
	store, log := openLogged(t, server.URL)
	lease := hold(t, store)
	if log.String() != "" {
		t.Errorf("safe settings were warned of:\n%s", log)
	}
	server.Stop()
	if inputs, err := open(t, redistest.Start(t, args...).URL).Inbox(t.Context(), lease, 0); len(inputs) != 1 {
		t.Errorf("got %v, %v", inputs, err)
	}
}

func TestAnAppendOnlyFileIsWaitedForOrWarnedOf(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "everysec")
	store, log := openLogged(t, server.URL)
	hold(t, store)
	client := admin(t, server)
	if client.Do(t.Context(), "command", "info", "waitaof").Val().([]any)[0] == nil {
		if strings.Count(log.String(), "no WAITAOF") != 1 {
			t.Errorf("log:\n%s", log)
		}
		return
	}

	must(t, client.ConfigSet(t.Context(), "appendfsync", "no").Err())
	_, err := store.Submit(t.Context(), mention("second"))
	wantError(t, err, "did not reach Redis's disk")
	_, err = Open(t.Context(), server.URL, log.logger())
	wantError(t, err, "appendfsync no")
}
