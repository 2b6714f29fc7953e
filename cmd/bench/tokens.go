package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/openai/openaitest"
)

var (
	verbs = []string{"get", "list", "search", "count", "export", "create", "update", "delete", "archive", "assign"}
	nouns = []string{
		"invoice", "customer", "shipment", "ticket", "coupon", "product", "review", "payout",
		"supplier", "warehouse", "campaign", "subscription", "dispute", "contract", "report",
	}
)

// offerManyTools serves 150 made-up tools of about 800 bytes each, the size of typical real ones.
func offerManyTools(r *benchRun) {
	var tools []mcptest.Tool
	for i, verb := range verbs {
		for _, noun := range nouns {
			tools = append(tools, mcptest.Tool{
				Name: verb + "_" + noun, ReadOnly: i < len(verbs)/2,
				Description: fmt.Sprintf("Use this to %s %s records in the shop's back office. It works on one order at a time, and "+
					"answers with the %[2]s as it stands afterwards, including its status, owner and timestamps.", verb, noun),
				Schema: fmt.Sprintf(`{"type":"object","required":["order_id"],"properties":{`+
					`"order_id":{"type":"string","description":"The order that the %s belongs to, as printed on the receipt."},`+
					`"status":{"type":"string","enum":["open","pending","closed"],"description":"Only a %[1]s with this status."},`+
					`"since":{"type":"string","description":"Only a %[1]s changed on or after this date, as YYYY-MM-DD."},`+
					`"limit":{"type":"integer","description":"The most records to work on in one call. The default is 20."}}}`, noun),
			})
		}
	}
	r.tools.SetTools(tools...)
}

// uncachedBytes sums, over a ten-turn thread, what follows the longest prefix that each request
// shares with an earlier one. Providers cache in this order: tools, then messages.
func uncachedBytes(r *benchRun) ([]figure, error) {
	var (
		mu       sync.Mutex
		prompts  []string
		uncached int
	)
	record := func(request *openaitest.Request) {
		var body struct{ Tools, Messages json.RawMessage }
		_ = json.Unmarshal(request.Body, &body) // the fake has parsed it once already
		prompt := string(body.Tools) + string(body.Messages)
		mu.Lock()
		defer mu.Unlock()
		cached := 0
		for _, earlier := range prompts {
			cached = max(cached, sharedPrefix(earlier, prompt))
		}
		prompts, uncached = append(prompts, prompt), uncached+len(prompt)-cached
	}
	r.onRequest.Store(&record)

	t := r.ask(task{})
	ids := []string{t.id}
	for i := 1; ; i++ {
		if _, err := r.answered(r.ctx, t); err != nil {
			return nil, err
		} else if i == 10 {
			break
		}
		time.Sleep(300 * time.Millisecond) // as a person would; some bots drop a follow-up that comes at once
		var next task
		if i%2 == 1 {
			next.tool = "get_" + nouns[i]
		}
		t.id = fmt.Sprint("t", r.turns.Add(1))
		ids = append(ids, t.id)
		t.thread.Mention(t.person, next.message(t.id))
	}
	mu.Lock()
	defer mu.Unlock()
	for i := 1; i < 10; i += 2 {
		if calls := r.tools.Calls("get_" + nouns[i]); len(calls) != 1 {
			return nil, fmt.Errorf("get_%s was called %d times", nouns[i], len(calls))
		}
	}
	kept := slices.DeleteFunc(ids, func(id string) bool { return !strings.Contains(prompts[len(prompts)-1], "turn "+id+" ") })
	return []figure{{"150 tools, 10 turns: uncached request bytes (kB)", float64(uncached) / 1000}, {"  turns in the last request", float64(len(kept))}}, nil
}

func sharedPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
