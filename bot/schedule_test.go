package bot_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestClockChangesNeitherSkipNorRepeatATime(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"America/New_York", "30 2 * * *", "2027-03-13T00:00:00Z", "03-13 02:30 EST, 03-14 03:30 EDT, 03-15 02:30 EDT"},
		{"America/New_York", "30 1 * * *", "2027-11-06T00:00:00Z", "11-06 01:30 EDT, 11-07 01:30 EDT, 11-08 01:30 EST"},
		{"Europe/Berlin", "30 2 * * *", "2027-03-27T00:00:00Z", "03-27 02:30 CET, 03-28 03:30 CEST, 03-29 02:30 CEST"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30T00:00:00Z", "10-30 02:30 CEST, 10-31 02:30 CET, 11-01 02:30 CET"},
		{"Europe/Lisbon", "0 9 * * 1-5", "2027-03-26T00:00:00Z", "03-26 09:00 WET, 03-29 09:00 WEST, 03-30 09:00 WEST"},
	} {
		zone, _ := time.LoadLocation(c.zone)
		at, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for range 3 {
			at, _ = bot.NextTime(c.cron, zone, at)
			got = append(got, at.Format("01-02 15:04 MST"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s in %s: got %s", c.cron, c.zone, got)
		}
	}
	for _, wrong := range []string{"@daily", "0 0 30 2 *", "TZ=UTC 0 9 * *", "61 * * * *"} {
		if _, err := bot.NextTime(wrong, time.UTC, time.Now()); err == nil {
			t.Errorf("%q was accepted", wrong)
		}
	}
}

// The simulated clock starts at midnight UTC, which is 09:00 in Tokyo.
func (h *harness) scheduleDigest() {
	h.model = echo
	h.schedules = []bot.Schedule{{Cron: "1 9 * * *", Prompt: "digest", Place: here, Owner: agent.Person{ID: "slack:ana", TimeZone: "Asia/Tokyo"}}}
	h.start()
	h.pass(50 * time.Second)
}

func TestScheduleFiresOnceWhereverACrashFalls(t *testing.T) {
	for steps, crashed := 0, true; crashed; steps++ {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			simulate(t, func(h *harness) {
				h.scheduleDigest()
				h.now.fuse.Store(int64(steps))
				h.pass(15 * time.Second)
				crashed = h.now.crashed()
				h.start()
				h.pass(time.Minute)
				h.expectTexts("digest")
			})
		})
	}
}

func TestScheduleFiresOnceWhenADeploySpansItsTime(t *testing.T) {
	simulate(t, func(h *harness) {
		h.scheduleDigest()
		h.stop()
		h.pass(50 * time.Hour)
		h.start()
		h.pass(time.Minute)
		h.expectTexts("digest")

		h.stop()
		h.schedules = nil
		h.start()
		h.stop()
		h.pass(50 * time.Hour)
		h.start()
		h.pass(time.Minute)
		h.expectTexts("digest")
	})
}

func TestLateTurnsOfALongThreadCostNoMoreThanEarlyOnes(t *testing.T) {
	simulate(t, func(h *harness) {
		var sent, traffic []int
		h.model = func(_ context.Context, request agent.Request, _ func(string)) (agent.Reply, error) {
			if sent[len(sent)-1] += request.Size(); strings.Contains(request.Messages[len(request.Messages)-1].Text, "Write a summary") {
				return agent.Reply{Text: strings.Repeat("gist ", 500)}, nil
			}
			return agent.Reply{Text: strings.Repeat("answer ", 25)}, nil
		}
		h.start()
		for range 1000 {
			sent = append(sent, 0)
			h.mustSay("one more question")
			h.pass(time.Millisecond)
			traffic = append(traffic, int(h.traffic.Swap(0)))
		}
		for name, costs := range map[string][]int{"request bytes": sent, "store bytes": traffic} {
			early, late := slices.Max(costs[:100]), slices.Max(costs[900:])
			if t.Logf("%s: at most %d in the first 100 turns, and %d in the last 100", name, early, late); late > early {
				t.Errorf("%s grow", name)
			}
		}
	})
}
