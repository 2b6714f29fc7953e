package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/redis"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/adapters/web"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
	"github.com/countersign/countersign/secret"
)

var (
	quiet      = slog.New(slog.DiscardHandler)
	storeNames = []string{"sqlite", "redis"}
	ana        = agent.Person{ID: "slack:UANA", Name: "Ana"}
)

// rig is a running console with no model, and a client that has signed in.
type rig struct {
	testing.TB
	store   bot.Store
	console *Console
	client  *http.Client
	origin  string
}

func newRig(t testing.TB, storeName string) *rig {
	r := &rig{TB: t}
	if storeName == "redis" {
		store, err := redis.Open(t.Context(), redistest.Start(t).URL, quiet)
		r.must(err)
		t.Cleanup(func() { store.Close() })
		r.store = store
	} else {
		store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
		r.must(err)
		t.Cleanup(func() { store.Close() })
		r.store = store
	}
	var err error
	r.console, err = Listen(t.Context(), "127.0.0.1:0", Options{
		Store: r.store, Secrets: &secret.Scrubber{}, Log: quiet, People: map[string][]agent.PersonID{"ana": {ana.ID}},
		OpenChat: func() (*web.Chat, error) { return nil, errors.New("no model is configured") },
	})
	r.must(err)
	served := make(chan error)
	go func() { served <- r.console.Serve(t.Context()) }()
	t.Cleanup(func() { r.must(<-served) })
	jar, _ := cookiejar.New(nil)
	r.client, r.origin = &http.Client{Jar: jar}, "http://"+r.console.listener.Addr().String()
	r.get(strings.TrimPrefix(r.console.Link("/health"), r.origin))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) get(path string) string {
	r.Helper()
	response, err := r.client.Get(r.origin + path)
	r.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if r.must(err); response.StatusCode != http.StatusOK {
		r.Fatalf("%s: %s\n%s", path, response.Status, body)
	}
	return string(body)
}

func (r *rig) expect(path string, wanted ...string) string {
	r.Helper()
	body := r.get(path)
	for _, want := range wanted {
		if !strings.Contains(html.UnescapeString(body), want) {
			r.Errorf("%s lacks %q:\n%.6000s", path, want, body)
		}
	}
	return body
}

var nextLink = regexp.MustCompile(`rel="next" href="([^"]+)"`)

func nextOf(body string) string {
	if match := nextLink.FindStringSubmatch(body); match != nil {
		return html.UnescapeString(match[1])
	}
	return ""
}

// collect follows a page's links to the next, and gives what the pattern's group matched on them all.
func (r *rig) collect(path, pattern string) (found []string) {
	for compiled := regexp.MustCompile(pattern); path != ""; {
		body := r.get(path)
		for _, match := range compiled.FindAllStringSubmatch(body, -1) {
			found = append(found, match[1])
		}
		path = nextOf(body)
	}
	return found
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// thread is what a test stores under a number.
type thread struct {
	// waitingSince, if set, gives it a waiting request.
	waitingSince time.Time
	transcript   []agent.Message
	audit        []bot.AuditEntry
}

func placeOf(n int) agent.Place {
	return agent.Place{Platform: "slack", Channel: "C1", Thread: fmt.Sprint(n)}
}

var refund, _ = agent.ParseArguments(`{"order":"1002","amount":450,"reason":"It arrived late, and the box was wet."}`)

func (r *rig) put(ctx context.Context, n int, t thread) error {
	now, id := time.Now(), bot.ThreadAt(placeOf(n))
	state := struct {
		Origin   agent.Place         `json:"origin"`
		Title    string              `json:"title"`
		People   []agent.Person      `json:"people"`
		Requests []*approval.Request `json:"requests"`
	}{Origin: placeOf(n), Title: fmt.Sprint("subject-", n), People: []agent.Person{ana}}
	change := bot.Change{Version: 1, Now: now, Consumed: 1, Release: bot.ReleaseNow}
	if !t.waitingSince.IsZero() {
		state.Requests = append(state.Requests, &approval.Request{
			ID: approval.NewID(), Tool: agent.ToolID(fmt.Sprint("shop.tool-", n)), Arguments: refund, Requester: ana, Origin: placeOf(n),
			Created: t.waitingSince, Status: approval.Waiting,
			Verdict: policy.Verdict{Action: policy.Ask, Reasons: []string{"A rule asks."}, Demands: []policy.Demand{{Approvers: []string{"finance"}, Quorum: 2}}},
		})
		change.Tag, change.Due = []string{"waiting"}, now.Add(time.Hour)
	}
	change.State = encode(state)
	for _, message := range t.transcript {
		change.Append = append(change.Append, encode(message))
	}
	for _, entry := range t.audit {
		entry.Thread = id
		change.Audit = append(change.Audit, bot.AuditRow{At: entry.At, Data: encode(entry)})
	}
	receipt, err := r.store.Submit(ctx, bot.Submission{Thread: id, Key: "first", Data: []byte("{}"), Now: now, ClaimUntil: now.Add(time.Hour)})
	if err == nil {
		_, err = r.store.Commit(ctx, receipt.Claimed.Lease, change)
	}
	return err
}

func (r *rig) add(n int, t thread) { r.must(r.put(r.Context(), n, t)) }

// charge adds to the ledger as a model call does.
func (r *rig) charge(day time.Time, tokens int64, names ...string) {
	var amounts []bot.Amount
	for _, period := range []string{bot.Day.Name(day), bot.Month.Name(day)} {
		for _, name := range append(names, "total ") {
			for _, count := range []string{"requests", "tokens", "cached", "output", "cost"} {
				amounts = append(amounts, bot.Amount{Counter: bot.Counter{Period: period, Name: count + " " + name}, Amount: tokens})
			}
		}
	}
	r.must(r.store.Settle(r.Context(), string(approval.NewID()), amounts, day))
}
