package bot_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/backup"
)

func lastWords(request agent.Request) string {
	_, text, _ := strings.Cut(request.Messages[len(request.Messages)-1].Text, "\n")
	return text
}

func echo(_ context.Context, request agent.Request, _ func(string)) (agent.Reply, error) {
	return agent.Reply{Text: "re: " + lastWords(request)}, nil
}

func (h *harness) expectTexts(want ...string) {
	h.Helper()
	if got := h.texts(); !slices.EqualFunc(got, want, strings.Contains) {
		h.Errorf("the thread shows %q, want %q", got, want)
	}
}

func (h *harness) mustSay(text string) {
	h.Helper()
	if err := h.say("slack:ana", text); err != nil {
		h.Fatal(err)
	}
}

// The model's second answer is shorter than its first, so messages of the first must also go.
func TestCrashAtEveryStepOfAStreamedAnswerLeavesItWholeAndOnce(t *testing.T) {
	for steps, crashed := 2, true; crashed; steps++ {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			simulate(t, func(h *harness) {
				var answers []string
				h.model = func(ctx context.Context, _ agent.Request, onText func(string)) (agent.Reply, error) {
					text := strings.Repeat(fmt.Sprintf("take%d ", len(answers)), 90/(1+2*len(answers)))
					answers = append(answers, text)
					for cut := 100; cut < len(text) && ctx.Err() == nil; cut += 200 {
						onText(text[:cut])
						<-time.After(2 * time.Second)
					}
					return agent.Reply{Text: text}, ctx.Err()
				}
				h.start()
				h.now.fuse.Store(int64(steps))
				h.mustSay("go")
				h.pass(10 * time.Second)
				crashed = h.now.crashed()
				h.start()
				h.pass(20 * time.Second)
				if got := strings.Join(h.texts(), ""); got != answers[len(answers)-1] {
					t.Errorf("the thread shows %q after the answers %q", h.texts(), answers)
				}
			})
		})
	}
}

func TestMessageThatKeepsCrashingItsWorkerIsSkippedWithANotice(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = func(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
			if lastWords(request) == "poison" {
				panic("a bug")
			}
			return echo(ctx, request, onText)
		}
		h.start()
		h.mustSay("poison")
		h.pass(25 * time.Second)
		_ = h.say("slack:bo", "hello")
		h.pass(time.Minute)
		h.expectTexts("made me fail several times", "re: hello")
	})
}

func TestTurnThatOutlastsItsLeaseIsNotRunTwice(t *testing.T) {
	simulate(t, func(h *harness) {
		var seen []string
		h.model = func(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
			seen = append(seen, lastWords(request))
			<-time.After(30 * time.Second)
			return echo(ctx, request, onText)
		}
		h.start()
		h.mustSay("one")
		h.pass(20 * time.Second)
		h.mustSay("two")
		h.mustSay("three")
		h.pass(time.Minute)
		if h.expectTexts("re: one", "re: three"); len(seen) != 2 {
			t.Errorf("the model was asked about %q", seen)
		}
	})
}

func TestShutdownThatRunsOutOfPatienceRecordsAnUnknownOutcome(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model, h.onRun = refundOnce, func(ctx context.Context, _ agent.Invocation) { <-ctx.Done() }
		h.config.Rules = []policy.Rule{{Tool: "*", Action: policy.Allow}}
		h.start()
		h.mustSay("refund 5 on o1")
		h.pass(time.Second)
		h.start()
		h.pass(time.Second)
		if h.expectTexts("outcome unknown", "ok"); len(h.runs) != 1 {
			t.Errorf("%d runs", len(h.runs))
		}
	})
}

func TestRefusedPostsAreMadeVisible(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = refundOnce
		h.refuse = func(message bot.Outgoing) error {
			if message.Card == nil || len(message.Card.Buttons) > 0 {
				return &bot.RefusedError{Reason: "blocked"}
			}
			return nil
		}
		h.start()
		h.mustSay("refund 5 on o1")
		h.pass(time.Second)
		h.expectTexts("could not deliver my answer here: blocked")
		for request := range bot.Waiting(h.Context(), h.store) {
			t.Errorf("%s waits on a card that nobody saw", request.Tool)
		}
	})
}

func TestDeletedDraftIsPostedAgain(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = func(_ context.Context, _ agent.Request, onText func(string)) (agent.Reply, error) {
			onText("half")
			<-time.After(time.Minute)
			return agent.Reply{Text: "half and half"}, nil
		}
		h.start()
		h.mustSay("go")
		h.pass(time.Second)
		h.expectTexts("half")
		must(t, h.now.Delete(h.Context(), here, bot.MessageID(h.messages()[0].latest().Key)))
		h.pass(2 * time.Minute)
		h.expectTexts("half and half")
	})
}

func TestQuickAnswerIsOnePostAndSlowOneShowsItsFirstWordsEarly(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = func(_ context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
			delay, _ := time.ParseDuration(lastWords(request))
			onText("first")
			<-time.After(delay)
			return agent.Reply{Text: "first and last"}, nil
		}
		h.start()
		h.mustSay("50ms")
		h.pass(time.Second)
		h.mustSay("3s")
		h.pass(100 * time.Millisecond)
		if h.expectTexts("first and last", "first"); len(h.messages()[0].revisions) != 1 {
			t.Errorf("the quick answer took %d calls", len(h.messages()[0].revisions))
		}
	})
}

func TestRemindersStopAtThreeAndMissedOnesBecomeOne(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = refundOnce
		h.config.Rules = []policy.Rule{{Tool: "*", Action: policy.Ask, RemindEvery: time.Minute, Expires: 6 * time.Minute}}
		h.start()
		h.mustSay("refund 5 on o1")
		h.pass(time.Second)
		h.stop()
		h.pass(150 * time.Second)
		h.start()
		h.pass(5 * time.Minute)
		h.expectTexts("expired, not run", "Reminder", "Reminder", "ok")
	})
}

func TestSeveralFailingInputsAreSkippedOneAfterAnother(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = echo
		h.start()
		_ = h.say("slack:poison", "!help")
		_ = h.say("slack:poison", "!help")
		h.mustSay("hello")
		h.pass(2 * time.Minute)
		h.expectTexts("made me fail", "made me fail", "re: hello")
	})
}

func TestRestoreDropsAMessageThatWasStillInTheInbox(t *testing.T) {
	simulate(t, func(h *harness) {
		var saved bytes.Buffer
		h.config.Rules = []policy.Rule{{Tool: "*", Action: policy.Allow}}
		h.model = func(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
			<-time.After(time.Second)
			return refundOnce(ctx, request, onText)
		}
		h.start()
		h.mustSay("refund 5 on o1")
		_, err := backup.Write(h.Context(), &saved, h.store)
		h.pass(time.Minute)
		h.stop()

		restored, openErr := sqlite.Open(h.Context(), filepath.Join(h.TempDir(), "restored.db"))
		if err = errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		defer restored.Close()
		defer h.stop()
		if _, err := backup.Restore(h.Context(), bytes.NewReader(saved.Bytes()), restored, backup.Options{Rewrite: bot.MarkRestored(time.Now())}); err != nil {
			t.Fatal(err)
		}
		h.store = restored
		h.start()
		h.pass(time.Minute)
		if h.expectTexts("ok", "restored from a backup"); len(h.runs) != 1 {
			t.Errorf("%d runs", len(h.runs))
		}
	})
}

// callOnce calls a tool for each message, and then says "ok".
func callOnce(tool string) modelFunc {
	return func(_ context.Context, request agent.Request, _ func(string)) (agent.Reply, error) {
		if request.Messages[len(request.Messages)-1].Role == agent.RoleTool {
			return agent.Reply{Text: "ok"}, nil
		}
		return agent.Reply{Calls: []agent.ToolCall{{Name: tool}}}, nil
	}
}

func TestTurnThatResumesForSomeoneWhoHasLeftRunsNoTool(t *testing.T) {
	simulate(t, func(h *harness) {
		h.config.Rules = []policy.Rule{{Tool: "shop.refund", Action: policy.Ask, Expires: 6 * time.Minute}}
		h.model = func(_ context.Context, request agent.Request, _ func(string)) (agent.Reply, error) {
			if step := len(request.Messages) / 2; step < 2 {
				return agent.Reply{Calls: []agent.ToolCall{{Name: []string{"shop__refund", "shop__read"}[step]}}}, nil
			}
			return agent.Reply{Text: request.Messages[4].Text}, nil
		}
		h.start()
		h.mustSay("go")
		h.pass(time.Second)
		h.everyoneLeft.Store(true)
		h.pass(7 * time.Minute)
		h.expectTexts("expired", "may no longer use this bot")
	})
}

func TestQuestionOutlastsTheTurnsTimeAndACrashLeavesOneOpenCard(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = callOnce("shop__read")
		h.onRun = func(ctx context.Context, call agent.Invocation) {
			_, _ = call.Ask(ctx, agent.Question{Message: "Sure?"})
		}
		h.start()
		h.mustSay("go")
		h.pass(time.Second)
		h.now.fuse.Store(-1)
		h.start()
		h.pass(12 * time.Minute)
		h.expectTexts("no longer needed", "Expires")
		agree := h.messages()[1].latest().Card.Buttons[0].Token
		if _, err := h.now.receiver.Click(h.Context(), bot.Click{ID: "c", From: "slack:ana", Token: agree, Place: here}); err != nil {
			t.Fatal(err)
		}
		h.pass(time.Second)
		h.expectTexts("no longer needed", "Agreed", "ok")
	})
}
