package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/openai/openaitest"
	"github.com/countersign/countersign/bot/markdown/markdowntest"
	"github.com/countersign/countersign/internal/rig"
)

func TestAnswersMentionsFollowUpsAndDirectMessages(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask("hello")
		w.see(thread, "You said: hello. The end.")
		thread.Reply(w.ana, "and again")
		w.see(thread, "You said: and again. The end.")
		history := w.lastRequest().Messages
		if len(history) != 4 || history[2].Text != "You said: hello. The end." || !strings.HasPrefix(history[3].Text, "[Ana ("+w.id(w.ana)+"), ") {
			w.Errorf("the model saw %+v", history)
		}
		w.see(w.chat.Direct(w.bo, "psst"), "You said: psst. The end.")
	})
}

func TestRedeliveredMentionIsAnsweredOnceAcrossARestart(t *testing.T) {
	onBoth(t, "", func(w *world) {
		first := w.serve()
		thread := w.ask("only once")
		w.see(thread, "only once. The end.")
		thread.Redeliver()
		w.must(first.Stop(sigterm))
		w.serve()
		thread.Redeliver()
		w.settle(thread)
		w.expectShown(thread, "only once", 1)
		if requests := len(w.model.Requests()); requests != 2 {
			w.Errorf("the model was asked %d times", requests)
		}
	})
}

func TestThreadsDoNotCross(t *testing.T) {
	onBoth(t, "", func(w *world) {
		turns := make([]chan struct{}, 5)
		for i := range turns {
			turns[i] = make(chan struct{})
		}
		w.useModel(func(request *openaitest.Request) openaitest.Reply {
			if count := strings.Count(string(request.Body), "codeword"); count != 1 {
				w.Errorf("one request has %d code words", count)
			}
			return openaitest.Reply{Text: "for " + said(request), Gate: turns[said(request)[len("codeword")]-'0']}
		})
		w.serve()
		var threads []rig.Thread
		for i := range turns {
			threads = append(threads, w.ask(fmt.Sprint("codeword", i)))
		}
		for i, turn := range slices.Backward(turns) {
			close(turn)
			w.see(threads[i], fmt.Sprint("for codeword", i))
			w.expectShown(threads[i], "codeword", 1)
		}
	})
}

func TestTextStreamsIntoOneMessageThroughRateLimits(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		thread := w.ask("slow and steady")
		w.seePartial(thread, "You said")
		w.chat.ThrottleEdits(2, time.Second)
		w.open()
		w.see(thread, "You said: slow and steady. The end.")
		if messages, requests := w.messages(thread), w.model.Requests(); len(messages) != 1 || len(requests) != 1 {
			w.Errorf("%d messages from %d model requests", len(messages), len(requests))
		}
	})
}

func TestPostWhoseReplyWasLostIsNotSentAgain(t *testing.T) {
	onBoth(t, "", func(w *world) {
		w.serve()
		w.chat.LosePostReply()
		thread := w.ask("precious")
		w.see(thread, "precious. The end.")
		w.settle(thread)
		w.expectShown(thread, "precious", 1)
	})
}

// Markdown cut at random points, streamed in random chunks, must arrive whole and ping nobody. The
// fakes refuse oversized parts, and the world reports any ping.
func TestRandomLongMarkdownArrivesWholeAndHarmless(t *testing.T) {
	numbered := regexp.MustCompile(`\bw\d+\b`)
	onBoth(t, "limits: {turns_per_minute: 0}", func(w *world) {
		random := rand.New(rand.NewPCG(4, 2))
		replies := map[string]openaitest.Reply{}
		for i := range 24 {
			text := markdowntest.Prefix(random, markdowntest.Document(random, 1000*(i+1))) + " fin"
			replies[fmt.Sprint(i)] = openaitest.Reply{Text: text, Chunks: 1 + random.IntN(60), Interval: time.Duration(i%3) * 20 * time.Millisecond}
		}
		w.useModel(func(request *openaitest.Request) openaitest.Reply { return replies[said(request)] })
		w.serve()
		threads := map[string]rig.Thread{}
		for name := range replies {
			threads[name] = w.ask(name)
		}
		for name, thread := range threads {
			w.see(thread, " fin")
			var shown []string
			for _, message := range w.messages(thread) {
				if shown = append(shown, numbered.FindAllString(message.Text, -1)...); markdowntest.HasOpenFence(message.Text) {
					w.Errorf("answer %s has a part with an open fence: %q", name, message.Text)
				}
			}
			// A table's cells may wrap, which moves a word by a few places at most.
			want := numbered.FindAllString(replies[name].Text, -1)
			for i, word := range want {
				if len(shown) != len(want) || !slices.Contains(shown[max(0, i-4):min(len(shown), i+5)], word) {
					w.Fatalf("answer %s shows %d of %d words, and %s is lost or out of place", name, len(shown), len(want), word)
				}
			}
		}
	})
}

func TestToolResultsAndErrorsReachTheModelWithoutSecrets(t *testing.T) {
	w := newWorld(t, setup{})
	w.serve()
	thread := w.ask(`call read_note {"id":9007199254740993} and leak and nothing and write_note {"text":7} and write_note {"Text":"x"}`)
	w.expectIn(w.see(thread, "Results:").Text, `read_note did {"id":9007199254740993}`, "the key is [secret]",
		`no tool named "shop__nothing"`, "text: got number, want string", `must be spelled "text"`)
	w.expectCalls("write_note")
	w.expectEvents("")
}

func TestEndlessToolLoopEndsAndTheThreadGoesOn(t *testing.T) {
	w := newWorld(t, setup{})
	w.useModel(func(*openaitest.Request) openaitest.Reply {
		return openaitest.Reply{Calls: []openaitest.Call{{Name: "missing tool!", Arguments: "{}"}}}
	})
	w.serve()
	thread := w.ask("loop")
	w.see(thread, "the same tool call failed 3 times")
	w.useModel(nil)
	w.settle(thread)
	if requests := len(w.model.Requests()); requests != 4 {
		t.Errorf("the model was asked %d times", requests)
	}
}

func TestModelFailuresGetAVisibleNotice(t *testing.T) {
	w := newWorld(t, setup{config: "limits: {turn_time: 2s}"})
	w.useModel(func(request *openaitest.Request) openaitest.Reply {
		return map[string]openaitest.Reply{
			"key":   openaitest.Error(401, "invalid_api_key", "Incorrect key "+apiKey),
			"empty": {},
			"cut":   {Text: "The answer is", FinishReason: "length"},
			"stall": {Text: "The answer is", End: openaitest.Stall},
			"huge":  openaitest.Error(400, "context_length_exceeded", "too long"),
		}[said(request)]
	})
	w.serve()
	for text, notice := range map[string]string{"key": "key", "empty": "empty answer", "cut": "incomplete", "stall": "longer than the limit", "huge": "too long for the model"} {
		if message := w.see(w.ask(text), notice); !message.IsCard || strings.Contains(message.Text, apiKey) {
			t.Errorf("%s gave %+v", text, message)
		}
	}
}

func TestMessagesPastThePersonsLimitAreRefusedVisibly(t *testing.T) {
	w := newWorld(t, setup{config: "limits: {turns_per_minute: 2}"})
	w.serve()
	w.see(w.ask("one"), "The end.")
	w.see(w.ask("two"), "The end.")
	w.see(w.ask("three"), "over your limit of 2 messages a minute")
	w.see(w.chat.Mention(w.bo, w.channel, "four"), "The end.")
}

func TestOneWorkerRunsOneCallAtATimeButDecisionsNeverWait(t *testing.T) {
	w := newWorld(t, setup{config: "workers: 1"})
	w.serve()
	asking := w.ask(`call write_note {}`)
	card := w.card(asking, "Deny", "")
	busy := w.ask("call slow_read {}")
	w.awaitCall("slow_read", 1)
	queued := w.ask("queued")
	w.click(asking, w.ana, card, "Deny")
	w.see(asking, "Denied by")
	if requests := len(w.model.Requests()); requests != 2 {
		t.Errorf("%d model requests got past a full pool", requests-2)
	}
	w.open()
	w.see(busy, "Results:")
	w.see(queued, "queued. The end.")
}

func TestManyStreamsUnderRateLimitsAllArriveAndCardsGetThrough(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"slack", "discord"} {
		t.Run(platform, func(t *testing.T) {
			w := newWorld(t, setup{platform: platform, store: "redis", config: "limits: {turns_per_minute: 0}", chat: rig.ChatOptions{RateLimits: true, Speed: rateLimitSpeed()}})
			w.serve()
			w.serve()
			var channels []string
			for i := range 20 {
				channels = append(channels, w.chat.AddChannel(fmt.Sprint("room-", i)))
			}
			var threads []rig.Thread
			for i := range 200 {
				threads = append(threads, w.chat.Mention(w.ana, channels[i%len(channels)], fmt.Sprint("slow ", i)))
			}
			// Every answer is still streaming, so the card can only get through beside their drafts.
			w.card(w.chat.Mention(w.bo, channels[0], "call write_note {}"), "Approve", "")
			w.open()
			for i, thread := range threads {
				w.see(thread, fmt.Sprintf("You said: slow %d. The end.", i))
			}
			for _, thread := range threads {
				w.expectShown(thread, "You said", 1)
			}
		})
	}
}
