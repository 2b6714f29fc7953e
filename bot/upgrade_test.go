package bot_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/countersign/countersign/adapters/mcp"
	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/adapters/redis"
	"github.com/countersign/countersign/adapters/redis/redistest"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/audit"
	"github.com/countersign/countersign/internal/testtools"
	"github.com/countersign/countersign/secret"
)

var writeFixture = flag.Bool("write-fixture", false, "add the store files of the current format to testdata, if it has none")

var fixtureKey = bytes.Repeat([]byte("k"), 32)

// Each folder under testdata holds the stores' own files as a released format wrote them. They never
// change: a new format adds a folder, and must finish the work in all of them.
func TestStoresOfEveryFormatOpenAndFinishTheirWork(t *testing.T) {
	for format := 1; format <= bot.Format; format++ {
		for _, file := range []string{"countersign.db", "dump.rdb"} {
			t.Run(fmt.Sprint("format ", format, " ", file), func(t *testing.T) {
				fixture := filepath.Join("testdata", fmt.Sprint("format", format), file)
				if _, err := os.Stat(fixture); err != nil && *writeFixture && format == bot.Format {
					copyFile(t, withStoreFile(t, filepath.Join(t.TempDir(), file), (*harness).leaveWorkUnfinished), fixture)
				}
				scratch := filepath.Join(t.TempDir(), file)
				copyFile(t, fixture, scratch)
				withStoreFile(t, scratch, (*harness).finishOldWork)
			})
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func copyFile(t *testing.T, from, to string) {
	data, err := os.ReadFile(from)
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(to), 0o750))
	must(t, os.WriteFile(to, data, 0o600))
}

// withStoreFile runs on the real clock, since Redis is another process.
func withStoreFile(t *testing.T, path string, use func(*harness)) string {
	h := &harness{T: t, changed: make(chan struct{}, 1)}
	h.model = func(ctx context.Context, request agent.Request, onText func(string)) (agent.Reply, error) {
		reply, err := refundOnce(ctx, request, onText)
		if reply.Calls == nil {
			reply.Text = fmt.Sprintf("%d messages, the last %s", len(request.Messages), request.Messages[len(request.Messages)-1].Text)
		}
		return reply, err
	}
	h.config.Rules = []policy.Rule{{Tool: "shop.refund", Action: policy.Ask, Approvers: []string{"slack:bo", "slack:cy"}, Quorum: 2, Expires: 36_500 * 24 * time.Hour}}
	h.schedules = []bot.Schedule{{Cron: "* * * * *", Prompt: "digest", Place: here, Owner: agent.Person{ID: "slack:dee", TimeZone: "UTC"}}}
	if strings.HasSuffix(path, ".db") {
		store, err := sqlite.Open(t.Context(), path)
		must(t, err)
		defer store.Close()
		h.store = store
	} else {
		testtools.Program(t, "redis-server")
		server, err := redistest.Launch(t.Context(), filepath.Dir(path))
		must(t, err)
		defer server.Stop()
		client := goredis.NewClient(&goredis.Options{Addr: server.Addr})
		defer func() { must(t, client.Save(t.Context()).Err()); client.Close() }()
		store, err := redis.Open(t.Context(), server.URL, slog.New(slog.DiscardHandler))
		must(t, err)
		defer store.Close()
		h.store = store
	}
	h.start()
	defer h.stop()
	use(h)
	return path
}

func (h *harness) await(text string) {
	h.Helper()
	for timeout := time.After(90 * time.Second); h.count(text) == 0; {
		select {
		case <-h.changed:
		case <-timeout:
			h.Fatalf("%q never came: %q", text, h.texts())
		}
	}
}

func (h *harness) approveAs(person agent.PersonID, token bot.Token) {
	_, err := h.now.receiver.Click(h.Context(), bot.Click{ID: string(person), From: person, Token: token, Place: here})
	must(h, err)
}

func (h *harness) leaveWorkUnfinished() {
	h.mustSay("hello")
	h.await("1 messages")
	h.mustSay("refund 1500 on o1")
	h.await("0 of 2")
	token := h.messages()[1].latest().Card.Buttons[0].Token
	h.approveAs("slack:bo", token)
	h.await("1 of 2")

	server := mcptest.StartProtected(mcptest.Protection{}, mcptest.Tool{Name: "inbox"})
	defer server.Close()
	var host *mcp.Host
	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { host.Handler().ServeHTTP(w, r) }))
	defer pages.Close()
	tools := agent.NewRegistry()
	host = mcp.Start(tools, []mcp.ServerConfig{{Name: "mail", URL: server.URL, Auth: mcp.AuthUser}}, mcp.Options{
		Log: slog.New(slog.DiscardHandler), Secrets: &secret.Scrubber{}, Store: h.store, PublicURL: func() string { return pages.URL },
		Key:        func() ([]byte, error) { return fixtureKey, nil },
		OnSignedIn: func(context.Context, string, string, agent.PersonID) error { return nil },
	})
	defer host.Close()
	link, err := tools.Catalog().Server("mail").Runner.(agent.Authorizer).SignInLink(h.Context(), agent.Person{ID: "slack:ana"}, "")
	must(h, err)
	must(h, mcptest.SignIn(h.Context(), link, "ana"))

	// What the world outside the store remembers: the button on the card, and the server's address.
	must(h, h.store.Put(h.Context(), "fixture", []byte(string(token)+" "+server.URL)))
}

func (h *harness) finishOldWork() {
	outside, err := h.store.Get(h.Context(), "fixture")
	must(h, err)
	token, serverURL, _ := strings.Cut(string(outside), " ")
	h.approveAs("slack:cy", bot.Token(token))
	h.await("the last refunded")
	h.await("digest")
	if h.stop(); len(h.runs) != 1 || h.runs[0].Arguments.String() != `{"amount":1500,"order":"o1"}` {
		h.Errorf("the runs are %+v", h.runs)
	}
	for message, err := range bot.Transcript(h.Context(), h.store, bot.ThreadAt(here)) {
		if must(h, err); !strings.HasSuffix(message.Text, "\nhello") {
			h.Errorf("the transcript starts with %+v", message)
		}
		break
	}

	var events []bot.Event
	for row, err := range audit.Rows(h.Context(), h.store, audit.Filter{}) {
		must(h, err)
		events = append(events, row.Event)
	}
	if _, err := audit.Verify(h.Context(), h.store, audit.Checkpoint{}); err != nil || !slices.Equal(events, []bot.Event{"requested", "approved", "approved", "started", "succeeded"}) {
		h.Errorf("the audit log has %s, %v", events, err)
	}

	vault, err := oauth.NewVault(h.store, fixtureKey)
	must(h, err)
	server, err := (&oauth.Broker{Vault: vault, Now: time.Now, Secrets: &secret.Scrubber{}}).NewServer("mail", serverURL, oauth.Settings{}, nil)
	must(h, err)
	if signedIn, err := server.Account("slack:ana").SignedIn(h.Context()); !signedIn {
		h.Errorf("the sign-in is gone: %v", err)
	}
}
