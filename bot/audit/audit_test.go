package audit

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/redis"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill writes rows first to last-1, a minute apart, batch of them to each thread.
func fill(t testing.TB, store bot.Store, first, last, batch int) {
	for ; first < last; first += batch {
		thread := bot.ThreadID(fmt.Sprint("slack:C1:", first))
		change := bot.Change{Version: 1, Now: epoch, State: []byte("{}"), Consumed: 1, Release: bot.ReleaseNow}
		for i := first; i < min(first+batch, last); i++ {
			entry := bot.AuditEntry{
				At: epoch.Add(time.Duration(i) * time.Minute), Event: bot.EventStarted, Thread: thread, Detail: fmt.Sprint(i),
				Tool: []agent.ToolID{"shop.refund", "files.write"}[i%2], Requester: agent.Person{ID: agent.PersonID(fmt.Sprint("slack:U", i%3))},
			}
			data, err := json.Marshal(entry)
			must(t, err)
			change.Audit = append(change.Audit, bot.AuditRow{At: entry.At, Data: data})
		}
		receipt, err := store.Submit(t.Context(), bot.Submission{Thread: thread, Key: "k", Data: []byte("x"), Now: epoch, ClaimUntil: epoch.Add(time.Hour)})
		must(t, err)
		_, err = store.Commit(t.Context(), receipt.Claimed.Lease, change)
		must(t, err)
	}
}

func openSQLite(t testing.TB) (bot.Store, string) {
	path := filepath.Join(t.TempDir(), "test.db")
	store, err := sqlite.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store, path
}

func openRedis(t testing.TB) bot.Store {
	store, err := redis.Open(t.Context(), redistest.Start(t).URL, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func TestRowsComeInTimeOrderAcrossChainsAndAreFiltered(t *testing.T) {
	store := openRedis(t)
	fill(t, store, 0, 60, 1)
	for want, filter := range map[string]Filter{
		"10 11 12 13 14": {Since: epoch.Add(10 * time.Minute), Until: epoch.Add(15 * time.Minute)},
		"0 6 12":         {Until: epoch.Add(18 * time.Minute), Tool: "shop.*", Users: []agent.PersonID{"slack:U0"}},
	} {
		var got []string
		for row, err := range Rows(t.Context(), store, filter) {
			must(t, err)
			got = append(got, row.Detail)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if checkpoint, err := Verify(t.Context(), store, Checkpoint{}); err != nil || checkpoint.Rows != 60 {
		t.Errorf("got %d rows, %v", checkpoint.Rows, err)
	}
}

func TestVerifyFindsTampering(t *testing.T) {
	for name, c := range map[string]struct {
		statement string
		row       int64
	}{
		"changed":    {`UPDATE audit SET data = CAST(replace(CAST(data AS TEXT), 'shop.refund', 'shop.thanks') AS BLOB) WHERE seq = 5`, 5},
		"removed":    {`DELETE FROM audit WHERE seq = 4`, 4},
		"renumbered": {`DELETE FROM audit WHERE seq = 4; UPDATE audit SET seq = seq - 1 WHERE seq > 4; UPDATE audit_head SET seq = 9`, 4},
		"cut short":  {`DELETE FROM audit WHERE seq > 8`, 9},
		"reordered":  {`UPDATE audit SET seq = -seq WHERE seq IN (2, 3); UPDATE audit SET seq = 5 + seq WHERE seq < 0`, 2},
		"backdated":  {`UPDATE audit SET at = 0 WHERE seq = 1`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			store, path := openSQLite(t)
			fill(t, store, 0, 10, 5)
			db, err := sql.Open("sqlite", path)
			must(t, err)
			defer db.Close()
			_, err = db.Exec(c.statement)
			must(t, err)
			var found *Tampering
			if _, err := Verify(t.Context(), store, Checkpoint{}); !errors.As(err, &found) || found.Row != c.row {
				t.Errorf("got %v, want row %d", err, c.row)
			}
		})
	}
}

func TestCheckpointCatchesARebuiltLog(t *testing.T) {
	store, _ := openSQLite(t)
	fill(t, store, 0, 10, 5)
	checkpoint, err := Verify(t.Context(), store, Checkpoint{})
	must(t, err)
	fill(t, store, 10, 20, 5)
	_, err = Verify(t.Context(), store, checkpoint)
	must(t, err)

	rebuilt, _ := openSQLite(t)
	fill(t, rebuilt, 1, 20, 5)
	_, err = Verify(t.Context(), rebuilt, Checkpoint{})
	must(t, err)
	if _, err := Verify(t.Context(), rebuilt, checkpoint); err == nil || !strings.Contains(err.Error(), "differs from the checkpoint") {
		t.Errorf("got %v", err)
	}
}

func TestCellsStayText(t *testing.T) {
	got := []string{"=1+1", " \t@SUM(A1)", "\u200b-2", "＝1", "a=b", ""}
	for i, cell := range got {
		got[i] = asText(cell)
	}
	if want := []string{"'=1+1", "' \t@SUM(A1)", "'\u200b-2", "'＝1", "a=b", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// BenchmarkFirstRowOfAMonth seeks into the middle of a million rows.
func BenchmarkFirstRowOfAMonth(b *testing.B) {
	for name, open := range map[string]func(testing.TB) bot.Store{
		"redis": openRedis, "sqlite": func(t testing.TB) bot.Store { store, _ := openSQLite(t); return store },
	} {
		b.Run(name, func(b *testing.B) {
			store := open(b)
			fill(b, store, 0, 1_000_000, 500)
			for b.Loop() {
				for _, err := range Rows(context.Background(), store, Filter{Since: epoch.AddDate(1, 0, 0), Until: epoch.AddDate(1, 1, 0)}) {
					must(b, err)
					break
				}
			}
		})
	}
}
