package toolsearch

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

var shop = []Tool{
	{"shop__issue_refund", "shop", "Refund an order. The money goes back to the card.", json.RawMessage(
		`{"properties":{"order_id":{"type":"string","description":"The order ID"},
		"cents":{"type":"integer","description":"All of it if left out."}},"required":["order_id"]}`)},
	{"shop__getOrder", "shop", "Fetch one order.\nIt includes its lines.", json.RawMessage(
		`{"properties":{"id":{"type":"string","description":"From the receipt"}},"required":["id"]}`)},
	{"shop__delete_customer", "shop", "Deletes a customer.", json.RawMessage(`{"properties":{"vatNumber":{"type":"string"}}}`)},
	{"crm__delete_customer", "crm", "Deletes a contact.", nil},
	{"crm__list_pull_requests", "crm", "", nil},
	{"read_file", "disk", "", nil},
}

func TestSearchPutsTheBestMatchFirst(t *testing.T) {
	index := New(shop)
	for query, want := range map[string]string{
		"refunding orders":        "shop__issue_refund",
		"get order":               "shop__getOrder",
		"vat":                     "shop__delete_customer",
		"remove a client in CRM":  "crm__delete_customer",
		"I want my money back":    "shop__issue_refund",
		"our PRs":                 "crm__list_pull_requests",
		"reports/refund-order.md": "read_file",
		"GETORDER":                "shop__getOrder",
	} {
		if got := names(shop, index.Search(query, 1)); !slices.Equal(got, []string{want}) {
			t.Errorf("%q found %v, want %s", query, got, want)
		}
	}
}

func TestSearchFindsNothingWithoutAMatchOrRoom(t *testing.T) {
	for _, found := range [][]int{
		New(shop).Search("", 5), New(shop).Search("zebra \xff 日本", 5), New(shop).Search("order", -1), New(nil).Search("order", 5),
	} {
		if len(found) != 0 {
			t.Errorf("found %v", found)
		}
	}
}

func TestAnswer(t *testing.T) {
	const refund = "shop__issue_refund(order_id:string, cents?:int /*All of it if left out*/) Refund an order. The money goes back to the card."
	for query, want := range map[string]string{
		"issue_refund": refund,
		"Issue refund": refund,
		"`read_file`, shop__issue_refund issue_refund": "read_file()\n" + refund,
		"delete_customer": "shop__delete_customer(vatNumber?:string) Deletes a customer.\ncrm__delete_customer() Deletes a contact.",
		"refund order":    refund + "\nOthers (search a name for details):\nshop__getOrder(id:string) Fetch one order.",
		"zebra":           "No tool matches. Try other words, or a tool's name.",
	} {
		if got := New(shop).Answer(query); got != want {
			t.Errorf("%q:\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestAnswerNamesWhatItLeavesOut(t *testing.T) {
	tools := generated(12, 1)
	var query strings.Builder
	for _, tool := range tools {
		fmt.Fprintln(&query, tool.Name)
	}
	lines := strings.Split(New(tools).Answer(query.String()), "\n")
	if want := "Not shown: " + tools[10].Name + " " + tools[11].Name; len(lines) != 11 || lines[10] != want {
		t.Errorf("got %q", lines)
	}
}

func TestListingGroupsNamesByServer(t *testing.T) {
	want := "crm: delete_customer list_pull_requests\ndisk: read_file\nshop: delete_customer getOrder issue_refund"
	if got := New(shop).Listing(); got != want {
		t.Errorf("got %q", got)
	}
}

func TestListingSummarisesTheLargestServersFirst(t *testing.T) {
	got := New(slices.Concat(generated(500, 1), shop)).Listing()
	if !strings.HasPrefix(got, New(shop).Listing()[:50]) || !strings.Contains(got, "\nserver0 (500 tools about ") {
		t.Errorf("got %q", got)
	}
}

func TestListingIsBoundedAndIgnoresOrder(t *testing.T) {
	for _, servers := range []int{1, 20, 100, 600} {
		tools := generated(600, servers)
		want := listing(tools)
		slices.Reverse(tools)
		if got := listing(tools); got != want || len(got) > maxListing {
			t.Errorf("%d servers: %d bytes, stable: %v", servers, len(got), got == want)
		}
	}
}

func TestIndexAnswersManyCallersAlike(t *testing.T) {
	const query = "find the customer's latest invoice"
	index := New(generated(100, 5))
	answers := make([]string, 8)
	var group sync.WaitGroup
	for n := range answers {
		group.Go(func() { answers[n] = index.Answer(query) })
	}
	group.Wait()
	if len(slices.Compact(answers)) != 1 || strings.Count(answers[0], "\n") != searchResults {
		t.Errorf("got %q", answers)
	}
}

// generated draws on few words, so that nearly every tool matches a query: the costly case.
func generated(count, servers int) []Tool {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := strings.Fields("get list create update delete search send customer invoice order issue page file " +
		"message user comment branch report event record status history payment label project channel")
	some := func(count int, separator string) string {
		picked := make([]string, count)
		for n := range picked {
			picked[n] = vocabulary[random.IntN(len(vocabulary))]
		}
		return strings.Join(picked, separator)
	}
	tools := make([]Tool, count)
	for n := range tools {
		var properties []string
		for range 6 {
			properties = append(properties, fmt.Sprintf(`%q:{"type":"string","description":%q}`, some(2, "_"), some(10, " ")))
		}
		server := fmt.Sprint("server", n%servers)
		tools[n] = Tool{
			fmt.Sprintf("%s__%s_%d", server, some(3, "_"), n), server, some(30, " "),
			json.RawMessage(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`),
		}
	}
	return tools
}

func BenchmarkWith2000Tools(b *testing.B) {
	const query = "find the customer's latest invoice and send a message about the payment to #billing"
	tools := generated(2000, 40)
	index := New(tools)
	b.Run("New", func(b *testing.B) {
		for b.Loop() {
			New(tools)
		}
	})
	b.Run("Search", func(b *testing.B) {
		for b.Loop() {
			index.Search(query, searchResults)
		}
	})
	b.Run("Answer", func(b *testing.B) {
		for b.Loop() {
			index.Answer(query)
		}
	})
}
