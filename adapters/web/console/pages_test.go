package console

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

func onBothStores(t *testing.T, test func(*rig)) {
	for _, name := range storeNames {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(newRig(t, name)) })
	}
}

func TestEveryPageWorksWithAnEmptyStoreAndNoModel(t *testing.T) {
	onBothStores(t, func(r *rig) {
		for path, want := range map[string]string{
			"/": "Nothing is waiting", "/threads": "No threads", "/audit": "The log is empty", "/audit?tool=x": "No rows match",
			"/audit?user=nobody": "A person is an account", "/audit?until=soon": "Write a date", "/usage": "No tokens were used",
			"/health": "No replica is running", "/chat": "no model is configured", "/?from=-5": "Nothing", "/?from=99": "Nothing",
		} {
			r.expect(path, want)
		}
	})
}

func TestListsPageThroughEverythingOnce(t *testing.T) {
	onBothStores(t, func(r *rig) {
		var numbers []string
		start := time.Now()
		for n := range 120 {
			r.add(n, thread{waitingSince: start.Add(time.Duration(n-120) * time.Minute)})
			numbers = append(numbers, fmt.Sprint(n))
		}
		r.add(120, thread{waitingSince: start.AddDate(0, 0, -30)})
		if got := r.collect("/", `shop.tool-(\d+)`); !slices.Equal(got, numbers) {
			r.Errorf("the requests that have not expired are %v", got)
		}
		got := r.collect("/threads", `subject-(\d+)`)
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(append(numbers, "120")))) {
			r.Errorf("the threads are %v", got)
		}
	})
}

func TestApprovalsSayWhenTheyAreNotAll(t *testing.T) {
	r := newRig(t, "redis")
	for n := range maxRequestsRead + 1 {
		r.add(n, thread{waitingSince: time.Now()})
	}
	r.expect("/", "500+", "may not be the oldest", "0 of 2 from finance")
}

func TestTimelineShowsStepsButNoPrivateResult(t *testing.T) {
	r, at := newRig(t, "sqlite"), time.Now()
	transcript := []agent.Message{
		{Role: agent.RoleUser, From: ana.ID, Text: agent.Byline(ana, at) + "\npay\u202e them", At: at},
		{
			Role: agent.RoleAssistant, At: at, Calls: []agent.ToolCall{{ID: "c1", Name: "mail__read", Arguments: `{"n":12345678901234567890}`}},
			Spent: &agent.Spent{Model: "small", Usage: agent.Usage{Input: 1200, Output: 30}, Cost: 250_000, Time: 1500 * time.Millisecond},
		},
		{
			Role: agent.RoleTool, CallID: "c1", At: at.Add(2 * time.Minute), Text: "her own mail", PrivateTo: ana.ID, Whole: &agent.WholeResult{Text: "her own mail"},
			Events: []agent.Event{{At: at, What: "approved", By: agent.Person{ID: "slack:UBO", Name: "Bo"}}},
		},
		{Role: agent.RoleAssistant, Text: strings.Repeat("x", maxShownBytes+2000)},
	}
	for n := range 250 {
		transcript = append(transcript, agent.Message{Role: agent.RoleAssistant, Text: fmt.Sprint("step-", n)})
	}
	r.add(1, thread{transcript: transcript})
	body := r.expect("/thread?id=slack:C1:1", "Ana (slack:UANA)", `>pay\u202e them<`, "small · 1,200 in, 30 out · 1.5 s · cost 0.25", "12345678901234567890",
		"after 2 min", "by Bo", "fetched with the sign-in of slack:UANA", "(2,000 more bytes)")
	if strings.Contains(body, "her own mail") {
		t.Error("a private result is shown")
	}
	if steps := r.collect("/thread?id=slack:C1:1", `step-(\d+)`); len(slices.Compact(steps)) != 250 || steps[249] != "249" {
		t.Errorf("the steps are %v", steps)
	}
}

// The log has a burst within one millisecond, crowded days, and quiet years between them.
func TestAuditPagesRunBackThroughEveryMatchingRowOnce(t *testing.T) {
	onBothStores(t, func(r *rig) {
		random, at := rand.New(rand.NewPCG(1, 2)), time.Date(2019, 3, 1, 0, 0, 0, 0, time.UTC)
		var rare []string
		filed := map[string]time.Time{}
		for n := range 100 {
			if n == 5 || n == 90 {
				at = at.AddDate(3, 0, 0)
			}
			var entries []bot.AuditEntry
			for i := range 100 {
				if n < 20 || n > 70 {
					at = at.Add(time.Duration(random.IntN(3)) * time.Second)
				}
				entry := bot.AuditEntry{At: at, Event: bot.EventAllowed, Tool: "shop.common", Detail: fmt.Sprint("row-", n*100+i)}
				if random.IntN(40) == 0 && (n < 35 || n > 85) {
					entry.Tool, entry.Requester, rare = "shop.rare", ana, append(rare, entry.Detail)
				}
				entries, filed[entry.Detail] = append(entries, entry), at
			}
			r.add(n, thread{audit: entries})
		}
		got := r.collect("/audit?tool=rare&user=ana", `(row-\d+)`)
		if !slices.IsSortedFunc(got, func(a, b string) int { return filed[b].Compare(filed[a]) }) {
			r.Errorf("the rows are not newest first: %v", got)
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(rare))) {
			r.Errorf("the pages have %d rows, want %d", len(got), len(rare))
		}
		if first := r.collect("/audit?since=2019-03-01&until=2019-03-01", `(row-\d+)`); len(first) != 500 {
			r.Errorf("the first day has %d rows", len(first))
		}
		r.expect("/audit?tool=none", "Search further back")
		for path, heading := range map[string]int{"/audit.csv": 1, "/audit.jsonl": 0} {
			if lines := strings.Count(r.get(path+"?tool=shop.rare"), "\n"); lines != len(rare)+heading {
				r.Errorf("%s has %d lines for %d rows", path, lines, len(rare))
			}
		}
	})
}

func TestUsageChartsDaysAndTheWaitForTheLastVote(t *testing.T) {
	r, now := newRig(t, "sqlite"), time.Now()
	r.charge(now, 4321, "person slack:UANA")
	r.charge(now.AddDate(0, 0, -3), 9000)
	var entries []bot.AuditEntry
	for id, events := range map[approval.ID]map[time.Duration]bot.Event{
		"quick":   {0: bot.EventRequested, 5 * time.Second: bot.EventApproved, 6 * time.Second: bot.EventStarted},
		"quorum":  {0: bot.EventRequested, time.Second: bot.EventApproved, 20 * time.Minute: bot.EventApproved, 21 * time.Minute: bot.EventStarted},
		"short":   {0: bot.EventRequested, time.Minute: bot.EventApproved},
		"allowed": {0: bot.EventAllowed, time.Second: bot.EventStarted},
	} {
		for after, event := range events {
			entries = append(entries, bot.AuditEntry{At: now.Add(after - time.Hour), Event: event, Request: id})
		}
	}
	slices.SortFunc(entries, func(a, b bot.AuditEntry) int { return a.At.Compare(b.At) })
	r.add(1, thread{audit: entries})
	r.expect("/usage", "The highest is 9,000", now.UTC().Format("2 Jan")+"</td><td>4,321", "<td>slack:UANA</td>",
		"<10s</td><td>1<", "<5m</td><td>0<", "<30m</td><td>1<", "<dd>5.0 s", "within 20 min", "Based on 2 approved")
}

func TestHealthTellsTroubleFromSilence(t *testing.T) {
	for want, health := range map[string]bot.Health{
		">healthy":        {At: time.Now(), Store: true, Platforms: map[string]bool{"slack": true}},
		"not reporting":   {At: time.Now().Add(-time.Hour), Store: true},
		"needs attention": {At: time.Now(), Store: true, Servers: []bot.ServerHealth{{Name: "shop", Status: agent.ServerDown}}},
	} {
		r := newRig(t, "sqlite")
		r.must(r.store.Put(t.Context(), "replica one", encode(health)))
		r.expect("/health", want)
	}
}
