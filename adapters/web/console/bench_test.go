package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

// BenchmarkPages loads each page over HTTP from a store of 100,000 threads that all wait for approval,
// a million audit rows of the last month, and the usage of 200 people and 50 channels on each day.
func BenchmarkPages(b *testing.B) {
	for _, name := range storeNames {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, name)
			r.fill()
			longAgo := time.Now().UTC().AddDate(0, 0, -15).Format(time.DateOnly)
			for _, page := range []struct{ name, path string }{
				{"approvals", "/"},
				{"threads", "/threads"},
				{"older_threads", nextOf(r.get("/threads"))},
				{"timeline", "/thread?id=slack:C1:0"},
				{"timeline_end", "/thread?id=slack:C1:0&from=4900"},
				{"audit", "/audit"},
				{"old_audit", "/audit?until=" + longAgo},
				{"old_audit_no_match", "/audit?tool=none&until=" + longAgo},
				{"usage", "/usage"},
				{"health", "/health"},
			} {
				b.Run(page.name, func(b *testing.B) {
					r, slowest := &rig{TB: b, client: r.client, origin: r.origin}, time.Duration(0)
					for b.Loop() {
						start := time.Now()
						r.get(page.path)
						slowest = max(slowest, time.Since(start))
					}
					b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
				})
			}
		})
	}
}

func (r *rig) fill() {
	const threads, month = 100_000, 30 * 24 * time.Hour
	now := time.Now()
	group, ctx := errgroup.WithContext(r.Context())
	group.SetLimit(128)
	for n := range threads {
		t, at := thread{waitingSince: now}, now.Add(time.Duration(n)*(month/threads)-month)
		for range 2 {
			id := approval.NewID()
			for _, event := range []bot.Event{bot.EventRequested, bot.EventApproved, bot.EventApproved, bot.EventStarted, bot.Event(approval.Succeeded)} {
				at = at.Add(time.Second)
				t.audit = append(t.audit, bot.AuditEntry{At: at, Event: event, Request: id, Tool: "shop.issue_refund", Arguments: &refund, Requester: ana, Actor: ana})
			}
		}
		for n == 0 && len(t.transcript) < 5000 {
			t.transcript = append(t.transcript, agent.Message{Role: agent.RoleAssistant, At: at, Text: strings.Repeat("Some **words** of an answer. ", 30)})
		}
		group.Go(func() error { return r.put(ctx, n, t) })
	}
	r.must(group.Wait())
	var payers []string
	for n := range 200 {
		payers = append(payers, fmt.Sprint("person slack:U", n), fmt.Sprint("channel slack:C", n%50))
	}
	for ago := range 30 {
		r.charge(now.AddDate(0, 0, -ago), 1000, payers...)
	}
}
