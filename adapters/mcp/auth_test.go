package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/agent"
)

func expectError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want an error with %q", err, words)
	}
}

func TestEachPersonIsSeenWithTheirOwnToken(t *testing.T) {
	for name, protection := range map[string]mcptest.Protection{
		"modern": {}, "legacy": {Legacy: true}, "registered by hand": {ClientID: "bot", ClientSecret: "its-secret"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCompany(t, protection)
			c.config.OAuth = OAuth{ClientID: protection.ClientID, ClientSecret: protection.ClientSecret}
			r := c.replica()
			if server := r.settled("s"); r.toolNames() != signInName || !server.Personal || server.Status != agent.ServerUp {
				t.Fatalf("before any sign-in the server is %+v", server)
			}
			r.signIn("ann")
			r.signIn("bob")
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() { r.expectAccount("ann", "ann") })
				calls.Go(func() { r.expectAccount("bob", "bob") })
			}
			calls.Wait()
			r.expectSignInNeeded("cat", "whoami")
			if _, err := r.personal().Prepare(t.Context(), agent.Invocation{Requester: person("cat")}); !errors.As(err, new(*agent.SignInNeeded)) {
				t.Errorf("Prepare gave %v", err)
			}

			if err := mcptest.SignIn(t.Context(), r.link("ann"), "ann-at-work"); err != nil {
				t.Fatal(err)
			}
			r.expectAccount("ann", "ann-at-work")
			if err := c.replica().personal().SignOut(t.Context(), person("ann").ID); err != nil {
				t.Fatal(err)
			}
			r.expectSignInNeeded("ann", "whoami")
			r.expectAccount("bob", "bob")
		})
	}
}

func TestASignInAndTheToolsOutliveARestart(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	first := c.replica()
	first.signIn("ann")
	receive(t, c.resumed)
	link := first.link("cat")
	first.Close()

	second := c.replica()
	if names := second.toolNames(); names != "whoami" {
		t.Errorf("the tools are %s", names)
	}
	if err := mcptest.SignIn(t.Context(), link, "cat"); err != nil {
		t.Fatal(err)
	}
	if got := receive(t, c.resumed); got != "thread-of-cat s slack:cat" {
		t.Errorf("resumed %q", got)
	}
	second.expectAccount("ann", "ann")
	second.expectAccount("cat", "cat")
}

func TestALinkWorksOnceInTimeAndInOneBrowser(t *testing.T) {
	c := newCompany(t, mcptest.Protection{OpenListing: true})
	r, ctx := c.replica(), t.Context()
	link := r.link("ann")
	browser, other := mcptest.NewBrowser("ann"), mcptest.NewBrowser("eve")
	_, _ = other.Open(ctx, link) // a preview
	page, err := browser.Open(ctx, link)
	if err != nil || !strings.Contains(page, "&lt;ann&gt;") || !strings.Contains(page, "slack:ann") || !strings.Contains(page, "Sign in to s") {
		t.Fatalf("the page is %s, %v", page, err)
	}
	_, err = other.Submit(ctx, link, page)
	expectError(t, err, "one browser")

	var callback string
	browser.Client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path != "/oauth/callback" {
			return nil
		}
		callback = next.URL.String()
		return http.ErrUseLastResponse
	}
	if _, err := browser.Submit(ctx, link, page); err != nil {
		t.Fatal(err)
	}
	c.replica()
	_, err = other.Open(ctx, callback)
	expectError(t, err, "one browser")
	if _, err := browser.Open(ctx, callback); err != nil {
		t.Fatal(err)
	}
	_, err = browser.Open(ctx, callback)
	expectError(t, err, "410")
	expectError(t, mcptest.SignIn(ctx, link, "eve"), "410")
	r.signIn("ann") // so that the first link is no longer the latest
	expectError(t, mcptest.SignIn(ctx, link, "eve"), "410")
	expectError(t, mcptest.SignIn(ctx, link[:len(link)-4], "eve"), "410")
	expectError(t, mcptest.SignIn(ctx, r.link("bob"), ""), "access_denied")

	late := r.link("bob")
	c.skew.Add(int64(oauth.LinkTime))
	expectError(t, mcptest.SignIn(ctx, late, "bob"), "410")
	r.expectAccount("ann", "ann")
	r.expectSignInNeeded("bob", "whoami")
}

func TestATokenIsRefreshedOnceAmongReplicas(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	first := c.replica()
	first.signIn("ann")
	replicas := []*rig{first, c.replica()}
	for round, expire := range []func(){c.server.ExpireTokens, func() { c.skew.Add(int64(time.Hour)) }} {
		expire()
		var calls sync.WaitGroup
		for i := range 6 {
			calls.Go(func() { replicas[i%2].expectAccount("ann", "ann") })
		}
		calls.Wait()
		if refreshes, calls := c.server.Refreshes(), len(c.server.Calls("whoami")); refreshes != round+1 || calls != 6*(round+1) {
			t.Errorf("round %d ended with %d refreshes and %d calls", round, refreshes, calls)
		}
	}
	if c.replica().expectAccount("ann", "ann"); c.server.Refreshes() != 2 {
		t.Error("a new replica did not find the new token")
	}
}

func TestACallerWhoLeavesStillFinishesTheRefreshThatItWon(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	r := c.replica()
	r.signIn("ann")
	r.Close() // so that nothing else refreshes
	bearer := r.personal().protected.Account(person("ann").ID).Bearer(newPool())
	defer bearer.Close()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	c.store.taken.Store(&leave)
	c.skew.Add(int64(time.Hour))
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.server.URL, nil)
	if _, err := bearer.RoundTrip(request); !errors.Is(err, context.Canceled) || c.server.Refreshes() != 1 { //nolint:bodyclose // there is no response
		t.Errorf("got %v after %d refreshes", err, c.server.Refreshes())
	}
}

func TestOnlyARefusedRefreshEndsASignIn(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	r := c.replica()
	r.signIn("ann")
	c.server.SetOutage(http.StatusServiceUnavailable)
	c.server.ExpireTokens()
	_, err := r.as("ann", "whoami")
	if expectError(t, err, "could not be renewed"); !errors.Is(err, agent.ErrNotSent) || errors.As(err, new(*agent.SignInNeeded)) {
		t.Errorf("an outage gave %v", err)
	}
	c.server.SetOutage(0)
	c.replica().expectAccount("ann", "ann")

	c.server.Revoke("ann")
	r.expectSignInNeeded("ann", "whoami")
	if signedIn, err := r.personal().SignedIn(t.Context(), person("ann").ID); signedIn || err != nil {
		t.Errorf("after a revocation SignedIn gives %t, %v", signedIn, err)
	}
}

func TestAToolThatNeedsMoreScopeAsksForAnotherSignIn(t *testing.T) {
	c := newCompany(t, mcptest.Protection{}, mcptest.Tool{Name: "refund", Scope: "money"})
	r := c.replica()
	r.signIn("ann")
	r.expectSignInNeeded("ann", "refund")
	r.expectAccount("ann", "ann")
	r.signIn("ann")
	if _, err := r.as("ann", "refund"); err != nil || len(c.server.Calls("refund")) != 1 {
		t.Errorf("got %v after %d calls", err, len(c.server.Calls("refund")))
	}
}

func TestTokensAreMaskedEncryptedAndBoundToTheirOwner(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	r := c.replica()
	r.signIn("ann")
	r.signIn("bob")
	r.expectAccount("ann", "ann")
	header := c.server.Calls("whoami")[0].Header.Get("Authorization")
	if got := c.options.Secrets.Scrub(header); got != "Bearer [secret]" {
		t.Errorf("the token is scrubbed to %q", got)
	}
	var keys []string
	var grants [][]byte
	for key, value := range c.store.records.Range {
		if bytes.Contains(value.([]byte), []byte("access-")) {
			t.Errorf("%s is in the clear", key)
		}
		if strings.HasPrefix(key.(string), "oauth:grant:") {
			keys, grants = append(keys, key.(string)), append(grants, value.([]byte))
		}
	}
	if err := errors.Join(c.store.Put(t.Context(), keys[0], grants[1]), c.store.Put(t.Context(), keys[1], grants[0])); err != nil {
		t.Fatal(err)
	}
	r.expectSignInNeeded("ann", "whoami")
	r.expectSignInNeeded("bob", "whoami")

	r.signIn("ann")
	c.config.URL += "?tenant=other"
	c.replica().expectSignInNeeded("ann", signInName)
}

func TestAServerCannotNameAPrivateAddressUnlessAllowed(t *testing.T) {
	c := newCompany(t, mcptest.Protection{SeparateIssuer: true})
	link := c.replica().link("ann")
	expectError(t, mcptest.SignIn(t.Context(), link, "ann"), "allow_private")
	c.config.OAuth.AllowPrivate = true
	c.replica()
	if err := mcptest.SignIn(t.Context(), link, "ann"); err != nil {
		t.Error(err)
	}
}

func TestIdleConnectionsAreFewAndClosed(t *testing.T) {
	c := newCompany(t, mcptest.Protection{Legacy: true})
	c.timing.maxIdle = 2
	r := c.replica()
	for i := range 4 {
		r.signIn(fmt.Sprint("p", i))
	}
	lines := func(r *rig) (open []*line) {
		people := r.personal().people
		people.mu.Lock()
		defer people.mu.Unlock()
		for _, l := range people.lines {
			open = append(open, l)
		}
		return open
	}
	if open := lines(r); len(open) != 2 {
		t.Errorf("%d connections are open", len(open))
	}
	r.expectAccount("p0", "p0")

	c.timing.idle = time.Millisecond
	r = c.replica()
	r.expectAccount("p0", "p0")
	for _, l := range lines(r) {
		for current := l.state.Load(); !current.final; current = l.state.Load() {
			receive(t, current.replaced)
		}
	}
}

func TestTheListingIsWhatAnyoneStillSees(t *testing.T) {
	known := merge(nil, anonymous, map[string]string{"read": "short"})
	known = merge(known, "ann", map[string]string{"read": "long", "admin": "", "old": ""})
	known = merge(known, "bob", map[string]string{"read": "long"})
	known = merge(known, anonymous, map[string]string{"read": "short"})
	known = merge(known, "ann", map[string]string{"read": "long", "admin": ""})
	if got := fmt.Sprint(known); got != "map[admin:{ ann} read:{long ann}]" {
		t.Error(got)
	}
}

func TestASharedServerIsDownUntilTheOperatorSignsIn(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	c.config.Auth = AuthShared
	command, r := c.replica(), c.replica()
	if server := r.settled("s"); server.Status != agent.ServerDown || !strings.Contains(server.Problem, "countersign tools login s") {
		t.Fatalf("the server is %+v", server)
	}
	link, err := command.SharedSignInLink(t.Context(), "s")
	if err != nil {
		t.Fatal(err)
	}
	early, cancel := context.WithCancel(t.Context())
	cancel()
	expectError(t, command.AwaitSharedSignIn(early, "s", link), "canceled")
	if err := errors.Join(mcptest.SignIn(t.Context(), link, "office"), command.AwaitSharedSignIn(t.Context(), "s", link)); err != nil {
		t.Fatal(err)
	}
	server := r.awaitStatus("s", agent.ServerUp).Server("s")
	if _, personal := server.Runner.(agent.Authorizer); personal || server.Personal || r.mustRun("whoami", "").Text != "office" {
		t.Errorf("the server is %+v", server)
	}
	c.server.Revoke("office")
	_, err = r.run(t.Context(), "whoami", "")
	if expectError(t, err, "countersign tools login s"); !errors.Is(err, agent.ErrNotSent) {
		t.Errorf("got %v", err)
	}
}

func TestAModernServersChallengeIsNotHiddenByTheOlderHandshake(t *testing.T) {
	c := newCompany(t, mcptest.Protection{})
	c.config.URL = serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "" {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})).URL
	if server := c.replica().settled("s"); server.Status != agent.ServerUp {
		t.Errorf("the server is down: %s", server.Problem)
	}
}

func TestTheKeyIsNeededOnlyForAuth(t *testing.T) {
	c := newCompany(t, mcptest.Protection{OpenListing: true})
	asked := 0
	c.options.Key = func() ([]byte, error) { asked++; return nil, errors.New("none is set") }
	if newRigWith(t, c.options, quick, ServerConfig{Name: "s", URL: c.server.URL}); asked != 0 {
		t.Error("the key was asked for")
	}
	if problem := c.replica().settled("s").Problem; !strings.Contains(problem, "secret key: none is set") {
		t.Errorf("the problem is %q", problem)
	}
}
