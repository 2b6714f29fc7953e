package bot_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
)

func slowEcho(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
	<-time.After(time.Second)
	return echo(ctx, request, onText)
}

func (h *harness) flood(person agent.PersonID, threads int) {
	for range threads {
		if err := h.sayIn(agent.Place{Platform: "slack", Channel: "C1", Thread: h.nextID()}, person, string(person)); err != nil {
			h.Fatal(err)
		}
	}
	h.pass(time.Millisecond)
}

func (h *harness) count(text string) int { return strings.Count(fmt.Sprint(h.texts()), text) }

func TestOnePersonsFloodDoesNotStarveAnother(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = slowEcho
		h.start()
		h.flood("slack:ana", 40)
		h.flood("slack:bo", 1)
		if h.pass(2500 * time.Millisecond); h.count("re: slack:bo") != 1 {
			t.Errorf("Bo is still waiting behind %q", h.texts())
		}
		// Two workers start 10 of the 41 turns within five seconds, and two more just then.
		if h.pass(time.Minute); h.count("re: slack:ana") != 40 || h.count("I am busy") < 29 || h.count("I am busy") > 31 {
			t.Errorf("%d answers and %d notices", h.count("re: slack:ana"), h.count("I am busy"))
		}
	})
}

func TestMessagesBeyondAReplicasRoomWaitInTheStoreAndAreToldSo(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = slowEcho
		h.start()
		h.flood("slack:ana", 270)
		if !slices.ContainsFunc(h.whispers, func(text string) bool { return strings.Contains(text, "I am busy") }) {
			t.Error("nobody was told")
		}
		if h.pass(3 * time.Minute); h.count("re: slack:ana") != 270 {
			t.Errorf("%d answers", h.count("re: slack:ana"))
		}
	})
}

func TestOversizedMessageAndOverfullThreadAreRefusedVisibly(t *testing.T) {
	simulate(t, func(h *harness) {
		h.model = slowEcho
		h.start()
		h.mustSay(strings.Repeat("é", 60_000))
		h.mustSay("first")
		h.pass(time.Millisecond)
		for i := range 51 {
			h.mustSay(fmt.Sprint("more ", i))
		}
		h.pass(time.Minute)
		h.expectTexts("over the limit of 100000 bytes", "50 messages are waiting", "re: first", "re: more 49")
	})
}

func TestReplicaWhoseRenewalsAreLateDoesNotTakeItsOwnThreadsAway(t *testing.T) {
	simulate(t, func(h *harness) {
		requests := 0
		h.renewalTime = 20 * time.Second
		h.model = func(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
			requests++
			<-time.After(time.Minute)
			return echo(ctx, request, onText)
		}
		h.start()
		h.mustSay("patience")
		h.pass(70 * time.Second)
		if requests != 1 {
			t.Errorf("the model was asked %d times", requests)
		}
	})
}

func TestTurnThatGetsFurtherAfterEachCrashIsNeverSkipped(t *testing.T) {
	simulate(t, func(h *harness) {
		h.config.Rules = []policy.Rule{{Tool: "*", Action: policy.Allow}}
		var crashNext atomic.Bool
		h.onRun = func(context.Context, agent.Invocation) { crashNext.Store(true) }
		h.model = func(_ context.Context, request agent.Request, _ func(string)) (agent.Reply, error) {
			if crashNext.Swap(false) {
				panic("a crash")
			}
			if len(request.Messages) > 16 {
				return agent.Reply{Text: "done"}, nil
			}
			return agent.Reply{Calls: []agent.ToolCall{{Name: "shop__refund", Arguments: fmt.Sprintf(`{"n":%d}`, len(request.Messages))}}}, nil
		}
		h.start()
		h.mustSay("go")
		h.pass(2 * time.Minute)
		h.expectTexts("done")
	})
}
