package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/bot"
)

func TestThreadsAreListedShownExportedAndErased(t *testing.T) {
	onBoth(t, "", func(w *world) {
		process := w.serve()
		done := w.ask(`call write_note {"text":"private matter"}`)
		w.click(done, w.ana, w.card(done, "Approve", ""), "Approve")
		w.see(done, "Results:")
		w.card(w.ask("call write_note {}"), "Approve", "")
		w.see(w.chat.Mention(w.bo, w.channel, "unrelated"), "The end.")
		w.must(process.Stop(sigterm))

		var id bot.ThreadID
		for line := range strings.Lines(w.output("threads", "list", "--json", "--user", w.id(w.ana))) {
			var info bot.ThreadInfo
			if w.must(json.Unmarshal([]byte(line), &info)); strings.Contains(info.Title, "private matter") {
				id = info.Thread
			}
		}
		w.expectIn(w.output("threads", "show", string(id)), "user "+w.id(w.ana), "shop__write_note", "approved "+w.id(w.ana), "tokens in", "Results:")
		if export := w.output("threads", "export", "--user", w.id(w.ana)); strings.Count(export, "\n") != 2 || strings.Contains(export, "unrelated") {
			w.Errorf("the export is %s", export)
		}
		if output, err := w.run("", "threads", "erase", "--user", w.id(w.ana)); err == nil || !strings.Contains(err.Error(), "was kept") || output != "Erased 1 threads.\n" {
			w.Errorf("erasing gave %q, %v", output, err)
		}
		if left := w.output("threads"); strings.Contains(left, "private matter") || !strings.Contains(left, "unrelated") {
			w.Errorf("the list is %s", left)
		}
		w.expectEvents("requested approved started succeeded requested")
	})
}

func TestMoveFromSQLiteToRedisKeepsAHalfVotedRequestAndTheAuditLog(t *testing.T) {
	w := newWorld(t, setup{config: refundRules})
	first := w.serve()
	thread := w.ask(refund("1500"))
	card := w.card(thread, "Approve", "")
	w.click(thread, w.bo, card, "Approve")
	w.card(thread, "Approve", "1 of 2")
	w.must(first.Stop(sigterm))
	w.output("threads", "backup", "move.jsonl")

	w.env = append(w.env, "REDIS_URL="+redistest.Start(t).URL)
	w.output("threads", "restore", "--move", "move.jsonl")
	w.serve()
	w.click(thread, w.cy, card, "Approve")
	w.see(thread, "Results: issue_refund did")
	w.expectEvents("requested approved approved started succeeded")
	w.expectIn(w.output("audit", "verify"), "intact: 5 rows")
}

func TestRestoredBackupNeverRunsACallASecondTime(t *testing.T) {
	w := newWorld(t, setup{})
	first := w.serve()
	thread := w.ask("call write_note {}")
	card := w.card(thread, "Approve", "")
	w.output("threads", "backup", "nightly.jsonl")
	w.click(thread, w.ana, card, "Approve")
	w.see(thread, "Results:")
	w.must(first.Stop(sigterm))

	w.env = append(w.env, "COUNTERSIGN_DATA_DIR="+filepath.Join(w.dir, "restored"))
	w.expectIn(w.output("threads", "restore", "nightly.jsonl"), "In 1 threads")
	w.serve()
	w.see(thread, "restored from a backup")
	w.refusedClick(thread, w.ana, card, "Approve", "outcome unknown")
	w.expectCalls("write_note", `{}`)
}
