package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/rig"
)

const sigterm = syscall.SIGTERM

// rateLimitSpeed is how fast the fakes' rate-limit clocks run. COUNTERSIGN_TEST_SPEED=1 is real time.
func rateLimitSpeed() float64 {
	if speed, err := strconv.ParseFloat(os.Getenv("COUNTERSIGN_TEST_SPEED"), 64); err == nil {
		return speed
	}
	return 10
}

func TestFiftyStreamingAnswersSurviveKill(t *testing.T) {
	onBoth(t, "limits: {turns_per_minute: 0}", func(w *world) {
		first := w.serve()
		var threads []rig.Thread
		for i := range 50 {
			threads = append(threads, w.ask(fmt.Sprint("slow ", i)))
		}
		w.awaitRequests(50)
		first.Kill()
		w.open()
		restarted := time.Now()
		w.serve()
		for i, thread := range threads {
			w.see(thread, fmt.Sprintf("You said: slow %d. The end.", i))
		}
		w.Logf("all answered %s after the restart", time.Since(restarted))
		for _, thread := range threads {
			w.expectShown(thread, "You said", 1)
		}
	})
}

func TestCardPostedBeforeAKillStillWorks(t *testing.T) {
	onBoth(t, "", func(w *world) {
		first := w.serve()
		thread := w.ask(`call write_note {"text":"kept"}`)
		card := w.card(thread, "Approve", "kept")
		first.Kill()
		w.serve()
		w.click(thread, w.ana, card, "Approve")
		w.see(thread, `Results: write_note did {"text":"kept"}`)
		w.see(thread, "Done.")
		w.expectShown(thread, "shop.write_note", 1)
		w.expectCalls("write_note", `{"text":"kept"}`)
	})
}

func TestClickOnACardWhoseRecordIsGoneIsToldThatNothingRan(t *testing.T) {
	w := newWorld(t, setup{})
	first := w.serve()
	thread := w.ask(`call write_note {}`)
	card := w.card(thread, "Approve", "")
	first.Kill()
	w.config = "data_dir: ./elsewhere"
	w.serve()
	w.refusedClick(thread, w.ana, card, "Approve", "nothing ran")
	w.expectCalls("write_note")
}

func TestKillDuringACallGivesOutcomeUnknownAndTheToolThenAsks(t *testing.T) {
	onBoth(t, `rules: [{tool: shop.slow_write, when: has(args.small), action: allow}]`, func(w *world) {
		first := w.serve()
		thread := w.ask(`call slow_write {}`)
		w.click(thread, w.ana, w.card(thread, "Approve", ""), "Approve")
		w.awaitCall("slow_write", 1)
		first.Kill()
		w.serve()
		w.see(thread, "Results: Interrupted, outcome unknown")
		w.see(thread, "it may or may not have run")
		w.settle(thread)
		w.expectShown(thread, "Running", 0)
		w.expectEvents("requested approved started unknown")

		thread.Reply(w.ana, `call slow_write {"small":true}`)
		w.card(thread, "Approve", "may or may not have run")
		w.expectCalls("slow_write", `{}`)
	})
}

func TestReadIsMadeAgainAfterAKill(t *testing.T) {
	w := newWorld(t, setup{})
	first := w.serve()
	thread := w.ask(`call slow_read {}`)
	w.awaitCall("slow_read", 1)
	first.Kill()
	w.open()
	w.serve()
	w.see(thread, "Results: slow_read did {}")
}

func TestShutdownFinishesRunningWork(t *testing.T) {
	onBoth(t, "", func(w *world) {
		process := w.serve()
		streaming, calling := w.ask("slow goodbye"), w.ask("call slow_write {}")
		w.click(calling, w.ana, w.card(calling, "Approve", ""), "Approve")
		w.awaitCall("slow_write", 1)
		w.seePartial(streaming, "You said")
		process.Signal(sigterm)
		_, err := process.WaitOutput(w.ctx, "shutting down")
		w.must(err)
		w.open()
		w.must(process.Stop(syscall.Signal(0)))
		w.see(streaming, "slow goodbye. The end.")
		w.see(calling, "Results: slow_write did")
		w.expectEvents("requested approved started succeeded")
	})
}

func TestFrozenReplicaChangesNothingOnceItWakes(t *testing.T) {
	w := newWorld(t, setup{store: "redis"})
	frozen := w.serve()
	thread := w.ask("call slow_read {}")
	w.awaitCall("slow_read", 1)
	frozen.Signal(syscall.SIGSTOP)
	w.open()
	w.serve()
	w.see(thread, "Results:")
	frozen.Signal(syscall.SIGCONT)
	_, err := frozen.WaitOutput(w.ctx, "lost the thread")
	w.must(err)
	w.settle(thread)
	w.expectShown(thread, "Results:", 1)
}

func TestMessagesDuringALongTurnReachTheModelOnceInOrder(t *testing.T) {
	w := newWorld(t, setup{store: "redis"})
	w.serve()
	w.serve()
	thread := w.ask("call slow_read {}")
	w.awaitCall("slow_read", 1)
	for _, text := range []string{"two", "three", "!status"} {
		thread.Reply(w.ana, text)
		w.must(w.chat.(*rig.Slack).WaitAcked(w.ctx))
	}
	w.see(thread, "2 are queued")
	w.see(w.ask("elsewhere"), "elsewhere. The end.")
	w.open()
	w.see(thread, "You said: three. The end.")
	body := string(w.lastRequest().Body)
	if strings.Count(body, `\ntwo"`) != 1 || strings.Count(body, `\nthree"`) != 1 || strings.Index(body, `\ntwo"`) > strings.Index(body, `\nthree"`) {
		t.Errorf("the model saw %s", body)
	}
	w.expectCalls("slow_read", `{}`)
}
