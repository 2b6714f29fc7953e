package sqlite

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/bot"
)

func TestEraseLeavesNothingInTheFiles(t *testing.T) {
	path, now := tempPath(t), time.Now()
	store := openAt(t, path)
	for turn := range int64(40) {
		for _, word := range []string{"private", "ordinary"} {
			text := bytes.Repeat([]byte(word+" words "), int(1+turn*turn))
			receipt, err := store.Submit(t.Context(), bot.Submission{
				Thread: bot.ThreadID("slack:C:" + word), Key: fmt.Sprint(turn), Data: text, Now: now, ClaimUntil: now.Add(time.Hour),
			})
			must(t, err)
			_, err = store.Commit(t.Context(), receipt.Claimed.Lease, bot.Change{
				Version: turn + 1, Now: now, State: text, Consumed: turn + 1, Append: [][]byte{text}, Release: bot.ReleaseNow,
			})
			must(t, err)
		}
	}
	must(t, store.Erase(t.Context(), "slack:C:private"))

	var files []byte
	for _, name := range []string{path, path + "-wal"} {
		content, err := os.ReadFile(name)
		must(t, err)
		files = append(files, content...)
	}
	if erased, kept := bytes.Count(files, []byte("private words")), bytes.Count(files, []byte("ordinary words")); erased > 0 || kept == 0 {
		t.Errorf("the files have the erased words %d times, and the other thread's %d times", erased, kept)
	}
}

func TestListingThreadsSeeksInAnIndex(t *testing.T) {
	steps, err := all(t.Context(), openAt(t, tempPath(t)).reads,
		func(step *string) []any { return []any{new(int), new(int), new(int), step} }, "EXPLAIN QUERY PLAN "+listThreads, 1, "", 1)
	must(t, err)
	if len(steps) != 1 || !strings.HasPrefix(steps[0], "SEARCH threads USING INDEX threads_committed") {
		t.Errorf("the plan is %q", steps)
	}
}
