package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
	"github.com/countersign/countersign/bot/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "store.db") }

func openAt(t testing.TB, path string) *Store {
	t.Helper()
	store, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func hold(t *testing.T, store *Store, now time.Time) bot.Lease {
	t.Helper()
	receipt, err := store.Submit(t.Context(), bot.Submission{Thread: "slack:C:1", Key: "k", Now: now, ClaimUntil: now.Add(time.Hour)})
	must(t, err)
	return receipt.Claimed.Lease
}

func count(t *testing.T, store *Store, table string) (rows int) {
	t.Helper()
	must(t, store.db.QueryRow("SELECT count(*) FROM "+table).Scan(&rows))
	return rows
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		path := tempPath(t)
		store := openAt(t, path)
		return storetest.Subject{Store: store, Peer: openAt(t, path), Backup: store, Upgrade: func(thread bot.ThreadID) error {
			_, err := store.db.Exec("UPDATE threads SET format = format + 1 WHERE name = ?", string(thread))
			return err
		}}
	})
}

func BenchmarkStore(b *testing.B) { storetest.Benchmark(b, openAt(b, tempPath(b))) }

func TestFilesArePrivateAndKeepTheirOddNames(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor file modes")
	}
	path := filepath.Join(t.TempDir(), "new folder?mode=ro", "é #1 100%41&.db")
	must(t, openAt(t, path).Put(t.Context(), "key", []byte("value")))
	for _, name := range []string{filepath.Dir(path), path, path + "-wal", path + "-shm"} {
		info, err := os.Stat(name)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestCloseLeavesEverythingInOneFile(t *testing.T) {
	path := tempPath(t)
	store := openAt(t, path)
	must(t, store.Put(t.Context(), "key", []byte("value")))
	_, err := store.Get(t.Context(), "key")
	must(t, err)
	must(t, store.Close())
	if err := store.Put(t.Context(), "key", nil); !errors.Is(err, errClosed) {
		t.Errorf("Put after Close: %v", err)
	}
	if _, err := os.Stat(path + "-wal"); err == nil {
		t.Error("the write-ahead log is still there, so a connection is still open")
	}
	if value, err := openAt(t, path).Get(t.Context(), "key"); string(value) != "value" {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestTheWriterSyncsAWriteAheadLogEvenOnABackup(t *testing.T) {
	backup := tempPath(t)
	_, err := openAt(t, tempPath(t)).db.Exec("VACUUM INTO ?", backup)
	must(t, err)
	must(t, openAt(t, backup).writer.do(t.Context(), func(ctx context.Context, tx *statements) error {
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2"} {
			if got, _, err := first(ctx, tx, scalar[string], "PRAGMA "+pragma); got != want {
				t.Errorf("%s is %q, %v", pragma, got, err)
			}
		}
		return nil
	}))
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	newer, text := tempPath(t), tempPath(t)
	_, err := openAt(t, newer).db.Exec("PRAGMA user_version = 2")
	must(t, err)
	must(t, os.WriteFile(text, []byte(strings.Repeat("some notes\n", 100)), 0o600))
	for path, want := range map[string]string{newer: "upgrade countersign", text: "not a database", t.TempDir(): "unable to open"} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
}

func TestSeveralMayCreateTheFileAtOnce(t *testing.T) {
	path := tempPath(t)
	var group errgroup.Group
	for i := range 8 {
		group.Go(func() error {
			store, err := Open(t.Context(), path)
			if err != nil {
				return err
			}
			return errors.Join(store.Put(t.Context(), strconv.Itoa(i), []byte("value")), store.Close())
		})
	}
	must(t, group.Wait())
	if rows := count(t, openAt(t, path), "shared"); rows != 8 {
		t.Errorf("%d of 8 values were kept", rows)
	}
}

func TestOpenReadsAndIdleClaimsNeedNoWriteLock(t *testing.T) {
	path, now := tempPath(t), time.Now()
	lease := hold(t, openAt(t, path), now)
	other, err := sql.Open("sqlite", dataSource(path))
	must(t, err)
	defer other.Close()
	locked, err := other.Begin()
	must(t, err)
	defer func() { must(t, locked.Rollback()) }()

	store := openAt(t, path)
	claimed, next, err := store.Claim(t.Context(), bot.ClaimRequest{Platforms: []string{"slack"}, Max: 1, Now: now})
	if err != nil || len(claimed) > 0 || next.IsZero() {
		t.Errorf("got %v, %v, %v", claimed, next, err)
	}
	if inputs, err := store.Inbox(t.Context(), lease, 0); len(inputs) != 1 {
		t.Errorf("got %v, %v", inputs, err)
	}
}

func TestAFailingWriteSparesItsGroup(t *testing.T) {
	store := openAt(t, tempPath(t))
	var group []queuedWrite
	for _, key := range []string{"before", "broken", "after"} {
		group = append(group, queuedWrite{done: make(chan error, 1), apply: func(ctx context.Context, tx *statements) error {
			if err := tx.exec(ctx, "INSERT INTO shared VALUES (?, 'value')", key); err != nil || key != "broken" {
				return err
			}
			return tx.exec(ctx, "INSERT INTO shared VALUES ('no value', NULL)")
		}})
	}
	store.writer.commit(t.Context(), group)
	if before, broken, after := <-group[0].done, <-group[1].done, <-group[2].done; before != nil || broken == nil || after != nil {
		t.Errorf("got %v, %v, %v", before, broken, after)
	}
	if rows := count(t, store, "shared"); rows != 2 {
		t.Errorf("%d rows were kept, want those of the two good writes", rows)
	}
}

func TestSweepLeavesOnlyTheAuditLog(t *testing.T) {
	store, now := openAt(t, tempPath(t)), time.Now()
	_, err := store.Commit(t.Context(), hold(t, store, now), bot.Change{
		Version: 1, Now: now, Consumed: 1, Append: [][]byte{{1}}, Audit: []bot.AuditRow{{At: now}}, Release: bot.ReleaseNow,
	})
	must(t, err)
	_, _, err = store.Take(t.Context(), "key", 1, time.Minute, now)
	must(t, err)
	_, err = store.Reserve(t.Context(), bot.Reservation{ID: "lapses", Holds: []bot.Hold{{Limit: 1}}, Now: now, Until: now.Add(time.Minute)})
	must(t, err)
	must(t, store.Settle(t.Context(), "settled", nil, now))
	_, err = store.Sweep(t.Context(), now.Add(bot.DedupeWindow), now.Add(time.Hour))
	must(t, err)
	for table, want := range map[string]int{"threads": 0, "inbox": 0, "transcript": 0, "seen": 0, "uses": 0, "holds": 0, "settled": 0, "audit": 1} {
		if rows := count(t, store, table); rows != want {
			t.Errorf("%s has %d rows, want %d", table, rows, want)
		}
	}
}

func TestADeletedAuditHeadHidesNoChain(t *testing.T) {
	for _, chain := range []int{0, 1} {
		store := openAt(t, tempPath(t))
		_, err := store.db.Exec(`INSERT INTO moved_audit VALUES (1, 1, 0, 'link', NULL);
			INSERT INTO audit_head VALUES (1, 1, 0, 'link'); DELETE FROM audit_head WHERE chain = ` + strconv.Itoa(chain))
		must(t, err)
		_, err = store.AuditHeads(t.Context())
		exportErr := store.Export(t.Context(), func(backup.Record) error { return nil })
		if !errors.Is(err, errNoAuditHead) || !errors.Is(exportErr, errNoAuditHead) {
			t.Errorf("without the head of chain %d, got %v and %v", chain, err, exportErr)
		}
	}
}
