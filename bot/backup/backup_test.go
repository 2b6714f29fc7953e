package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/adapters/redis"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/audit"
	"github.com/countersign/countersign/bot/backup"
)

type store interface {
	bot.Store
	backup.Store
	io.Closer
}

// A kind makes a new place for a store, and returns how to open it.
type kind func(t *testing.T) (open func() (store, error))

var kinds = map[string]kind{
	"sqlite": func(t *testing.T) func() (store, error) {
		path := filepath.Join(t.TempDir(), "store.db")
		return func() (store, error) { return sqlite.Open(t.Context(), path) }
	},
	"redis": func(t *testing.T) func() (store, error) {
		url := redistest.Start(t).URL
		return func() (store, error) { return redis.Open(t.Context(), url, slog.New(slog.DiscardHandler)) }
	},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, open func() (store, error)) store {
	t.Helper()
	s, err := open()
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func empty(t *testing.T, name string) store { return opened(t, kinds[name](t)) }

func numbered(i int) bot.ThreadID { return bot.ThreadID(fmt.Sprint("slack:C1:", i)) }

// turn gives a thread an input, and commits change with one more entry and audit row.
func turn(ctx context.Context, s store, id bot.ThreadID, change bot.Change) error {
	now := time.Now().Truncate(time.Millisecond)
	receipt, err := s.Submit(ctx, bot.Submission{Thread: id, Key: fmt.Sprint(time.Now().UnixNano(), change.Version), Now: now, ClaimUntil: now.Add(time.Hour)})
	if err != nil {
		return err
	}
	held := receipt.Claimed
	change.Version, change.Now, change.Consumed, change.Append = held.Version+1, now, held.Version+1, [][]byte{[]byte("entry")}
	change.Audit = []bot.AuditRow{{At: now, Data: fmt.Appendf(nil, `{"at":%q}`, now.Format(time.RFC3339Nano))}}
	_, err = s.Commit(ctx, held.Lease, change)
	return err
}

func waiting(state string) bot.Change {
	return bot.Change{State: []byte(state), Tag: []string{"waiting"}, Release: bot.ReleaseNow, Due: time.Now().Add(72 * time.Hour)}
}

func written(t *testing.T, from store) []byte {
	t.Helper()
	var file bytes.Buffer
	_, err := backup.Write(t.Context(), &file, from)
	must(t, err)
	return file.Bytes()
}

func restored(t *testing.T, file []byte, name string, options backup.Options) (store, backup.Summary) {
	t.Helper()
	to := empty(t, name)
	summary, err := backup.Restore(t.Context(), bytes.NewReader(file), to, options)
	must(t, err)
	return to, summary
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		must(t, err)
		list = append(list, item)
	}
	return list
}

func verified(t *testing.T, s store, earlier audit.Checkpoint) audit.Checkpoint {
	t.Helper()
	checkpoint, err := audit.Verify(t.Context(), s, earlier)
	must(t, err)
	return checkpoint
}

func claimed(t *testing.T, s store) []bot.Thread {
	t.Helper()
	threads, _, err := s.Claim(t.Context(), bot.ClaimRequest{Platforms: []string{"slack"}, Max: 100, Now: time.Now(), Until: time.Now().Add(time.Hour)})
	must(t, err)
	return threads
}

func TestMovesKeepWaitingThreadsAndTheAuditLog(t *testing.T) {
	const count = 300
	for _, route := range [][]string{{"sqlite", "sqlite", "redis"}, {"redis", "redis", "sqlite", "sqlite", "redis"}} {
		t.Run(strings.Join(route, " to "), func(t *testing.T) {
			from, ctx := empty(t, route[0]), t.Context()
			for i := range count {
				must(t, turn(ctx, from, numbered(i), waiting(fmt.Sprint(i))))
			}
			for _, name := range route[1:] {
				before := verified(t, from, audit.Checkpoint{})
				to, summary := restored(t, written(t, from), name, backup.Options{})
				if want := (backup.Summary{Threads: count, AuditRows: int(before.Rows)}); summary != want {
					t.Errorf("got %+v, want %+v", summary, want)
				}
				after := verified(t, to, audit.Checkpoint{})
				if after.Rows != before.Rows || !reflect.DeepEqual(after.Chains[:len(before.Chains)], before.Chains) {
					t.Errorf("the chains went from %v to %v", before, after)
				}
				threads := collect(t, to.Threads(ctx, bot.ThreadStamp{}))
				if !reflect.DeepEqual(threads, collect(t, from.Threads(ctx, bot.ThreadStamp{}))) {
					t.Error("the threads differ")
				}
				if tagged, due := len(collect(t, to.Tagged(ctx, "waiting"))), len(claimed(t, to)); tagged != count || due != 0 {
					t.Errorf("%d threads are waiting and %d are due", tagged, due)
				}
				since := threads[count/2].Committed
				for chain := range before.Chains {
					if !reflect.DeepEqual(collect(t, to.AuditRows(ctx, chain, since)), collect(t, from.AuditRows(ctx, chain, since))) {
						t.Errorf("the later rows of chain %d differ", chain)
					}
				}

				for i := range 40 {
					must(t, turn(ctx, to, numbered(i), waiting("still")))
				}
				if grown := verified(t, to, after); grown.Rows != after.Rows+40 {
					t.Errorf("the log went from %d rows to %d", after.Rows, grown.Rows)
				}
				from = to
			}
		})
	}
}

func TestLeasedAndRewrittenThreadsComeBackDue(t *testing.T) {
	from, ctx := empty(t, "sqlite"), t.Context()
	must(t, turn(ctx, from, numbered(1), bot.Change{State: []byte("leased")}))
	must(t, turn(ctx, from, numbered(2), waiting("ask")))
	must(t, turn(ctx, from, numbered(3), waiting("other")))
	must(t, turn(ctx, from, numbered(4), bot.Change{Release: bot.ReleaseNow}))
	for name := range kinds {
		to, summary := restored(t, written(t, from), name, backup.Options{Rewrite: func(state []byte, _ bool) ([]byte, error) {
			if len(state) == 0 {
				return nil, errors.New("no state")
			}
			return bytes.ReplaceAll(state, []byte("ask"), []byte("expired")), nil
		}})
		failures := map[string]int{}
		for _, thread := range claimed(t, to) {
			failures[string(thread.State)] = thread.Failures
		}
		if !reflect.DeepEqual(failures, map[string]int{"leased": 1, "expired": 0}) || summary.Rewritten != 1 {
			t.Errorf("%s: claimed states with failures %v after %+v", name, failures, summary)
		}
	}
}

func TestABadFileIsRefusedBeforeAnyWrite(t *testing.T) {
	from := empty(t, "sqlite")
	for i := range 100 {
		must(t, turn(t.Context(), from, numbered(i), waiting(fmt.Sprint(i))))
	}
	good := string(written(t, from))
	lines := strings.SplitAfter(good, "\n")
	// Redis cannot roll back, so it shows any write.
	to := empty(t, "redis")
	for _, bad := range []struct{ file, want string }{
		{"", "not a Countersign backup"},
		{strings.Repeat("x", 1<<20), "not a Countersign backup"},
		{`{"notes":1}` + "\n", "not a Countersign backup"},
		{good[:len(good)/2], "cut short"},
		{strings.Join(lines[:len(lines)-2], ""), "cut short"},
		{good + good, "goes on after its last line"},
		{strings.Replace(good, lines[70], "", 1), "checksum"},
		{strings.Replace(good, lines[70], "{\n", 1), "line 71"},
		{strings.Replace(good, `"countersign_backup":1`, `"countersign_backup":2`, 1), "upgrade countersign"},
		{strings.Replace(good, `"format":1`, `"format":2`, 1), "upgrade countersign"},
	} {
		if _, err := backup.Restore(t.Context(), strings.NewReader(bad.file), to, backup.Options{}); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("got %v, want %q", err, bad.want)
		}
	}
	_, err := backup.Restore(t.Context(), strings.NewReader(good), to, backup.Options{Rewrite: func(state []byte, _ bool) ([]byte, error) {
		if string(state) == "99" {
			return nil, io.ErrNoProgress
		}
		return state, nil
	}})
	if !errors.Is(err, io.ErrNoProgress) || !strings.Contains(err.Error(), string(numbered(99))) {
		t.Errorf("got %v", err)
	}

	for _, want := range []error{nil, backup.ErrNotEmpty} {
		if _, err := backup.Restore(t.Context(), strings.NewReader(good), to, backup.Options{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// shrinkingFile loses its end once it has been read through.
type shrinkingFile struct {
	*bytes.Reader
	content []byte
}

func (f *shrinkingFile) Seek(int64, int) (int64, error) {
	f.Reader, f.content = bytes.NewReader(f.content), f.content[:len(f.content)/2]
	return 0, nil
}

func TestARestoreThatFailsHalfWayNeverLooksWhole(t *testing.T) {
	from := empty(t, "sqlite")
	for i := range 100 {
		must(t, turn(t.Context(), from, numbered(i), waiting("ask")))
	}
	file := written(t, from)
	fail := func(name string) func() (store, error) {
		open := kinds[name](t)
		if _, err := backup.Restore(t.Context(), &shrinkingFile{content: file}, opened(t, open), backup.Options{}); err == nil {
			t.Fatal("half a file was restored to " + name)
		}
		return open
	}
	if _, err := fail("redis")(); err == nil || !strings.Contains(err.Error(), "did not finish") {
		t.Errorf("opening Redis gave %v", err)
	}
	_, err := backup.Restore(t.Context(), bytes.NewReader(file), opened(t, fail("sqlite")), backup.Options{})
	must(t, err) // so it was left empty
}

func TestABackupOfARunningStoreHasWholeThreadsAndTheirAuditRows(t *testing.T) {
	const count = 8
	for name := range kinds {
		from := empty(t, name)
		running, stop := context.WithCancel(t.Context())
		var writers errgroup.Group
		for i := range count {
			must(t, turn(t.Context(), from, numbered(i), waiting("ask")))
			writers.Go(func() (err error) {
				for n := int64(1); err == nil && running.Err() == nil && n < 500; n++ {
					change := waiting("ask")
					change.Version = n
					err = turn(t.Context(), from, numbered(i), change)
				}
				return err
			})
		}
		var files [][]byte
		for range 5 {
			files = append(files, written(t, from))
		}
		stop()
		must(t, writers.Wait())

		for _, file := range files {
			to, summary := restored(t, file, "sqlite", backup.Options{})
			var commits int64
			must(t, to.Export(t.Context(), func(record backup.Record) error {
				if thread := record.Thread; thread != nil {
					commits += thread.Version
					if int64(len(thread.Transcript)) != thread.Version || thread.Consumed != thread.Version {
						t.Errorf("%s: version %d has %d entries and consumed %d", name, thread.Version, len(thread.Transcript), thread.Consumed)
					}
				}
				return nil
			}))
			if rows := verified(t, to, audit.Checkpoint{}).Rows; summary.Threads != count || rows < commits || name == "sqlite" && rows != commits {
				t.Errorf("%s: %d threads with %d commits have %d audit rows", name, summary.Threads, commits, rows)
			}
		}
	}
}
