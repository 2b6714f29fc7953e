package mcp

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/secret"
)

// company is a protected server, and replicas that share a store and a public address.
type company struct {
	*testing.T
	server  *mcptest.Protected
	config  ServerConfig
	timing  timing
	options Options
	store   *spyStore
	// front is the replica that browsers reach, and skew how far the clocks have been put forward.
	front   atomic.Pointer[rig]
	skew    atomic.Int64
	resumed chan string
}

// spyStore lets a test see and move the records of a real store.
type spyStore struct {
	*sqlite.Store
	records sync.Map
	// taken, if set, is called once, after the next Take.
	taken atomic.Pointer[context.CancelFunc]
}

func (s *spyStore) Take(ctx context.Context, key string, limit int, window time.Duration, now time.Time) (bool, time.Time, error) {
	ok, retryAt, err := s.Store.Take(ctx, key, limit, window, now)
	if taken := s.taken.Swap(nil); taken != nil {
		(*taken)()
	}
	return ok, retryAt, err
}

func (s *spyStore) Put(ctx context.Context, key string, value []byte) error {
	s.records.Store(key, value)
	return s.Store.Put(ctx, key, value)
}

func newCompany(t *testing.T, protection mcptest.Protection, tools ...mcptest.Tool) *company {
	t.Parallel()
	whoami := mcptest.Tool{Name: "whoami", Handler: func(_ context.Context, call mcptest.Call) (string, error) { return call.Account, nil }}
	c := &company{T: t, server: mcptest.StartProtected(protection, append(tools, whoami)...), timing: quick, resumed: make(chan string, 100)}
	t.Cleanup(c.server.Close)
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	pages := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.front.Load().Handler().ServeHTTP(w, r) }))
	c.store, c.config = &spyStore{Store: store}, ServerConfig{Name: "s", URL: c.server.URL, Auth: AuthUser, TrustHints: true}
	c.timing.now = func() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }
	c.options = Options{
		Store: c.store, Secrets: new(secret.Scrubber), PublicURL: func() string { return pages.URL },
		Key: func() ([]byte, error) { return bytes.Repeat([]byte{7}, 32), nil },
		OnSignedIn: func(_ context.Context, resume, server string, person agent.PersonID) error {
			c.resumed <- resume + " " + server + " " + string(person)
			return nil
		},
	}
	return c
}

// replica starts one more, which takes over the public address.
func (c *company) replica() *rig {
	r := newRigWith(c.T, c.options, c.timing, c.config)
	r.settled("s")
	c.front.Store(r)
	return r
}

func person(name string) agent.Person {
	return agent.Person{ID: agent.NewPersonID("slack", name), Name: "<" + name + ">"}
}

func (r *rig) personal() personalRunner {
	return r.registry.Catalog().Server("s").Runner.(personalRunner)
}

func (r *rig) link(name string) string {
	r.Helper()
	link, err := r.personal().SignInLink(r.Context(), person(name), "thread-of-"+name)
	if err != nil {
		r.Fatal(err)
	}
	return link
}

// signIn connects a person to the account of the same name, and makes sure that the tools are known.
func (r *rig) signIn(name string) {
	r.Helper()
	if err := mcptest.SignIn(r.Context(), r.link(name), name); err != nil {
		r.Fatal(err)
	}
	if _, err := r.as(name, signInName); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) as(name, tool string) (string, error) {
	result, err := r.personal().Run(r.Context(), agent.Invocation{Tool: tool, Requester: person(name)})
	return result.Text, err
}

func (r *rig) expectAccount(name, account string) {
	r.Helper()
	if seen, err := r.as(name, "whoami"); err != nil || seen != account {
		r.Errorf("%s was seen as %q, %v\n%s", name, seen, err, r.logText())
	}
}

func (r *rig) expectSignInNeeded(name, tool string) {
	r.Helper()
	if text, err := r.as(name, tool); !errors.As(err, new(*agent.SignInNeeded)) {
		r.Fatalf("%s got %q, %v; want to be asked to sign in", name, text, err)
	}
}
