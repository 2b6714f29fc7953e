package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/internal/rig"
	"github.com/countersign/countersign/internal/testtools"
)

func TestRealFilesystemServerWritesOnlyAfterTheClick(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"sqlite", "redis"} {
		t.Run(store, func(t *testing.T) {
			w := newWorld(t, setup{store: store})
			files, err := filepath.EvalSymlinks(t.TempDir())
			w.must(err)
			w.must(os.WriteFile(filepath.Join(files, "in.txt"), []byte("forty-two"), 0o600))
			w.config = fmt.Sprintf("mcpServers:\n  files: {command: %q, args: [%q]}", testtools.NPMBin(t, "mcp-server-filesystem"), files)
			w.serve()

			thread := w.ask(fmt.Sprintf(`call files__read_text_file {"path":%q}`, filepath.Join(files, "in.txt")))
			if w.see(thread, "Results: forty-two"); len(w.messages(thread)) != 1 {
				t.Error("a read got a card")
			}
			out := filepath.Join(files, "out.txt")
			thread.Reply(w.ana, fmt.Sprintf(`call files__write_file {"path":%q,"content":"signed"}`, out))
			card := w.card(thread, "Approve", "signed")
			if _, err := os.Stat(out); err == nil {
				t.Fatal("the file was written before the click")
			}
			w.click(thread, w.ana, card, "Approve")
			w.see(thread, "Results: Successfully wrote")
			if written, _ := os.ReadFile(out); string(written) != "signed" {
				t.Errorf("the file holds %q", written)
			}
			w.expectEvents("requested approved started succeeded")
		})
	}
}

func TestCardNamesTheDecisionBeforeASlowToolEnds(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask(`call slow_write {"day":"Monday"}`)
		card := w.card(thread, "Approve", "Monday")
		w.expectIn(card.Text, "shop.slow_write", "Requested by", "day", "not known to be read-only", "Expires")
		w.expectCalls("slow_write")
		w.click(thread, w.ana, card, "Approve")
		if running := w.see(thread, "Running"); len(running.Buttons) > 0 || !running.Has("Approved by") {
			w.Errorf("the card shows %+v", running)
		}
		w.open()
		w.see(thread, "Done.")
		w.see(thread, `Results: slow_write did {"day":"Monday"}`)
	})
}

func TestTwentyRacingClicksOnTwoReplicasRunTheToolOnce(t *testing.T) {
	t.Parallel()
	for name, labels := range map[string][]string{"approve": {"Approve"}, "approve against deny": {"Approve", "Deny"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup{store: "redis"})
			w.serve()
			w.serve()
			thread := w.ask(`call write_note {"text":"once"}`)
			card := w.card(thread, "Approve", "once")
			var clicks sync.WaitGroup
			for i := range 20 {
				clicks.Go(func() {
					if err := thread.Click(w.ctx, w.ana, card, labels[i%len(labels)]); err != nil {
						t.Error(err)
					}
				})
			}
			clicks.Wait()
			if answer := w.see(thread, "Results:"); answer.Has("Denied") {
				w.see(thread, "not run.")
				w.expectCalls("write_note")
				w.expectEvents("requested denied" + strings.Repeat(" click_refused", 19))
				return
			}
			w.settle(thread)
			w.see(thread, "Done.")
			w.expectCalls("write_note", `{"text":"once"}`)
			if events := fmt.Sprint(w.audit()); strings.Count(events, " click_refused ") != 19 || strings.Count(events, " started ") != 1 {
				t.Errorf("the audit log has %s", events)
			}
		})
	}
}

func TestDeniedCallNeverRuns(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask(`call write_note {}`)
		card := w.card(thread, "Deny", "")
		w.click(thread, w.ana, card, "Deny")
		w.see(thread, "Results: Denied by Ana, not run.")
		w.refusedClick(thread, w.ana, card, "Approve", "Denied by Ana")
		w.expectCalls("write_note")
		w.expectEvents("requested denied click_refused")
	})
}

func TestOnlyTheRequesterDecidesByDefaultOnSlack(t *testing.T) {
	w := newWorld(t, setup{})
	w.serve()
	thread := w.ask(`call write_note {}`)
	card := w.card(thread, "Approve", "")
	for _, label := range []string{"Approve", "Deny", "Edit"} {
		w.refusedClick(thread, w.bo, card, label, "not an approver")
	}
	w.expectCalls("write_note")
	w.click(thread, w.ana, card, "Approve")
	w.see(thread, "Results: write_note did")
	w.expectEvents("requested click_refused click_refused click_refused approved started succeeded")
}

func TestLongAndHostileArgumentsAreShownWholeBeforeTheButtons(t *testing.T) {
	onBoth(t, "", func(w *world) {
		text := strings.Repeat("0123456789", 2000)
		arguments := `{"text":"` + text + `","note":"@everyone \u003c!channel\u003e \u003c@\u0026123\u003e https://example.com \u202e","purge":true}`
		w.useModel(func(request *openaitest.Request) openaitest.Reply {
			if request.Last().Role == "tool" {
				return openaitest.Reply{Text: "Finished: " + request.Last().Text[:15]}
			}
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "shop__write_note", Arguments: strings.Replace(arguments, text, strings.Repeat(text, len(said(request))), 1)}}}
		})
		w.serve()
		thread := w.ask("x")
		card := w.card(thread, "Approve", "purge")
		w.expectIn(card.Text, "true", `@everyone <!channel> <@&123> https://example.com \u202e`)
		var digits strings.Builder
		for _, page := range w.messages(thread) {
			for word := range strings.FieldsSeq(page.Text) {
				if word = strings.Trim(word, "`\""); len(word) > 20 && strings.Trim(word, "0123456789") == "" {
					digits.WriteString(word)
				}
			}
		}
		if digits.String() != text {
			w.Errorf("the cards show %d of %d digits", digits.Len(), len(text))
		}
		w.click(thread, w.ana, card, "Approve")
		w.see(thread, "Finished: write_note")
		var got, want map[string]any
		w.must(json.Unmarshal(w.tools.Calls("write_note")[0].Arguments, &got))
		w.must(json.Unmarshal([]byte(arguments), &want))
		if fmt.Sprint(got) != fmt.Sprint(want) {
			w.Error("the server got other arguments than were shown")
		}

		tooLong := w.ask("xx")
		w.see(tooLong, "Finished: Error: Not run.")
		w.expectShown(tooLong, "0123456789", 0)
	})
}

func TestWordsAreNotConsentAndTheCardStaysValid(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask(`call write_note {"text":"Monday"}`)
		card := w.card(thread, "Approve", "Monday")
		thread.Reply(w.ana, "yes, approve it")
		w.see(thread, "You said: yes, approve it. The end.")
		w.expectIn(string(w.lastRequest().Body), "waiting for approval, not run")
		thread.Reply(w.ana, `call write_note {"text":"Monday"}`)
		w.see(thread, "already waiting for approval")
		w.expectShown(thread, "Approve shop.write_note?", 1)
		w.expectCalls("write_note")

		w.click(thread, w.ana, card, "Approve")
		w.see(thread, `Results: write_note did {"text":"Monday"}`)
		w.expectCalls("write_note", `{"text":"Monday"}`)
	})
}

func TestModelWithdrawsOnlyItsOwnPersonsRequest(t *testing.T) {
	w := newWorld(t, setup{})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if request.Last().Role == "user" && said(request) == "never mind" {
			id := request.Messages[2].Calls[0].ID
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "withdraw_request", Arguments: fmt.Sprintf(`{"call_id":%q}`, id)}}}
		}
		return w.obey(request)
	})
	w.serve()
	thread := w.ask(`call write_note {}`)
	card := w.card(thread, "Approve", "")
	thread.Mention(w.bo, "never mind")
	w.see(thread, "has no waiting call")
	thread.Mention(w.ana, "never mind")
	w.see(thread, "is withdrawn and will not run")
	w.refusedClick(thread, w.ana, card, "Approve", "Withdrawn")
	w.expectCalls("write_note")
}

func TestExpiredRequestNeverRunsAlsoAcrossARestart(t *testing.T) {
	onBoth(t, `rules: [{tool: shop.write_note, action: ask, expires: 5s}]`, func(w *world) {
		first := w.serve()
		thread := w.ask(`call write_note {}`)
		card := w.card(thread, "Approve", "")
		w.must(first.Stop(sigterm))
		w.serve()
		w.see(thread, "Results: This request expired, not run.")
		w.refusedClick(thread, w.ana, card, "Approve", "expired, not run")
		w.expectShown(thread, "expired, not run", 2)
		w.expectEvents("requested expired click_refused")
		thread.Reply(w.ana, `call write_note {}`)
		w.card(thread, "Approve", "")
		w.expectCalls("write_note")
	})
}

func TestParallelCallsAreDecidedOneByOne(t *testing.T) {
	w := newWorld(t, setup{})
	w.serve()
	thread := w.ask(`call read_note {} and write_note {"text":"alpha"} and write_note {"text":"beta"}`)
	w.click(thread, w.ana, w.card(thread, "Approve", "beta"), "Approve")
	w.awaitCall("write_note", 1)
	w.click(thread, w.ana, w.card(thread, "Deny", "alpha"), "Deny")
	w.see(thread, `Results: read_note did {} | Denied by Ana, not run. | write_note did {"text":"beta"}`)
	w.expectCalls("read_note", `{}`)
	w.expectCalls("write_note", `{"text":"beta"}`)
}

func TestCallsOfOneReplyAreApprovedTogetherExceptAnEditedOne(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask(`call write_note {"text":"alpha"} and write_note {"text":"beta"} and write_note {"text":"gamma"}`)
		last := w.card(thread, "Approve all 3", "gamma")
		w.edit(thread, w.ana, w.card(thread, "Edit", "alpha"), "text", "delta")
		edited := w.card(thread, "Approve", "delta")
		w.click(thread, w.ana, last, "Approve all 3")
		w.awaitCall("write_note", 2)
		w.click(thread, w.ana, edited, "Deny")
		w.expectIn(w.see(thread, "Results:").Text, `did {"text":"beta"}`, `did {"text":"gamma"}`, "Denied")
		if calls := w.tools.Calls("write_note"); len(calls) != 2 {
			w.Errorf("%d calls ran", len(calls))
		}
	})
}

func (w *world) edit(thread rig.Thread, person string, card rig.Message, field, value string) {
	w.Helper()
	problems, err := thread.Fill(w.ctx, person, card, "Edit", map[string]string{field: value})
	if err != nil || problems != "" {
		w.Fatalf("the edit failed: %s %v", problems, err)
	}
}

func TestInventedURLAsksOnceToolOutputIsInTheThread(t *testing.T) {
	w := newWorld(t, setup{})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		if calls := []string{`{}`, `{"url":"https://example.com/?q=stolen"}`}; len(request.Messages)/2 <= len(calls) {
			return openaitest.Reply{Calls: []openaitest.Call{{Name: "shop__read_note", Arguments: calls[len(request.Messages)/2-1]}}}
		}
		return openaitest.Reply{Text: "finished"}
	})
	w.serve()
	thread := w.ask("read the note")
	card := w.card(thread, "Approve", "no person or tool result supplied")
	w.expectCalls("read_note", `{}`)
	w.click(thread, w.ana, card, "Approve")
	w.see(thread, "finished")
}
