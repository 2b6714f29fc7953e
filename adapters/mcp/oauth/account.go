package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
)

// Account is one person at one server. It holds nothing: the store is read each time, so what one
// replica does counts at once on all.
type Account struct {
	server *Server
	person agent.PersonID
}

// grant is the outcome of one sign-in.
type grant struct {
	// ID is that of the link that made it. Attempts counts the tries to refresh it.
	ID       string `json:"id"`
	Attempts int    `json:"attempts"`

	Client   client `json:"client"`
	TokenURL string `json:"token_url"`
	Resource string `json:"resource"`
	// Scopes are those that were asked for.
	Scopes []string `json:"scopes"`

	Access  string `json:"access"`
	Refresh string `json:"refresh"`
	// Previous is the access token before this one, which a call under way may yet echo.
	Previous string    `json:"previous"`
	RenewAt  time.Time `json:"renew_at,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`
}

func (g *grant) take(fresh tokens, now time.Time) {
	g.Previous, g.Access, g.Refresh = g.Access, fresh.Access, cmp.Or(fresh.Refresh, g.Refresh)
	g.RenewAt, g.Expires = time.Time{}, time.Time{}
	if seconds, _ := fresh.Lifetime.Float64(); seconds > 0 {
		lifetime := time.Duration(min(seconds, 1e9)) * time.Second
		g.Expires = now.Add(lifetime)
		g.RenewAt = g.Expires.Add(-min(lifetime/10, time.Minute))
	}
}

func reached(moment, now time.Time) bool { return !moment.IsZero() && !now.Before(moment) }

func (a Account) key(kind string) string { return a.server.key(kind, string(a.person)) }

// grant returns ErrSignInNeeded if there is none that could still work.
func (a Account) grant(ctx context.Context) (*grant, error) {
	b := a.server.broker
	g, err := load[grant](ctx, b.Vault, a.key("grant"))
	if err == nil && (g == nil || g.Refresh == "" && reached(g.Expires, b.Now())) {
		return nil, ErrSignInNeeded
	}
	return g, err
}

// SignedIn asks only the store.
func (a Account) SignedIn(ctx context.Context) (bool, error) {
	_, err := a.grant(ctx)
	if errors.Is(err, ErrSignInNeeded) {
		return false, nil
	}
	return err == nil, err
}

// SignOut forgets the person's tokens, and the scopes that they came to need.
func (a Account) SignOut(ctx context.Context) error {
	store := a.server.broker.Vault.store
	return errors.Join(store.Put(ctx, a.key("grant"), nil), store.Put(ctx, a.key("challenge"), nil))
}

// lastChallenge gathers what the server has asked of this person, for their next sign-in.
func (a Account) lastChallenge(ctx context.Context) (Challenge, error) {
	c, err := load[Challenge](ctx, a.server.broker.Vault, a.key("challenge"))
	return *cmp.Or(c, &Challenge{}), err
}

func (a Account) noteChallenge(ctx context.Context, g *grant, c Challenge) error {
	last, err := a.lastChallenge(ctx)
	if err != nil {
		return err
	}
	c.ResourceMetadata, c.Scopes = cmp.Or(c.ResourceMetadata, last.ResourceMetadata), union(last.Scopes, g.Scopes, c.Scopes)
	return save(ctx, a.server.broker.Vault, a.key("challenge"), c)
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// current gives the grant, refreshed if it is due.
func (a Account) current(ctx context.Context) (*grant, error) {
	now := a.server.broker.Now
	g, err := a.grant(ctx)
	if err != nil || g.Refresh == "" || !reached(g.RenewAt, now()) {
		return g, err
	}
	renewed, err := a.renew(ctx, g)
	if err != nil && !errors.Is(err, ErrSignInNeeded) && !reached(g.Expires, now()) {
		return g, nil
	}
	return renewed, err
}

var errRenewalFailed = errors.New("its sign-in could not be renewed just now")

// renew replaces a stale grant. A refresh token may work only once, so one caller on one replica
// wins each attempt, and the others wait for its outcome.
func (a Account) renew(ctx context.Context, stale *grant) (*grant, error) {
	const lockTime, pollTime = 3 * requestTime, 25 * time.Millisecond
	b := a.server.broker
	lock := fmt.Sprintf("oauth:refresh:%s:%d", stale.ID, stale.Attempts)
	// A winner that left with its caller would keep everyone waiting until the lock ran out.
	steady := context.WithoutCancel(ctx)
	for {
		won, _, err := b.Vault.store.Take(steady, lock, 1, lockTime, b.Now())
		if err != nil {
			return nil, err
		}
		switch g, err := a.grant(steady); {
		case err != nil || g.Access != stale.Access || g.ID != stale.ID:
			return g, err
		case g.Attempts != stale.Attempts && g.Expires.Equal(stale.Expires):
			return nil, errRenewalFailed
		case g.Attempts != stale.Attempts: // the same token, with longer to live
			return g, nil
		case won:
			return a.refresh(g)
		}
		select {
		case <-time.After(pollTime):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// refresh heeds no caller's context: to stop halfway would spend the token and lose its successor.
func (a Account) refresh(g *grant) (*grant, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*requestTime)
	defer cancel()
	b := a.server.broker
	var fresh tokens
	failure := ErrSignInNeeded
	if g.Refresh != "" {
		fresh, failure = a.server.requestTokens(ctx, g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}})
	}
	// The person may have signed out, or in again, meanwhile.
	if latest, err := a.grant(ctx); errors.Is(err, ErrSignInNeeded) || err == nil && latest.ID != g.ID {
		return latest, err
	}
	if g.Refresh == "" || a.server.endsGrant(g, failure) {
		return nil, cmp.Or(b.Vault.store.Put(ctx, a.key("grant"), nil), ErrSignInNeeded)
	}
	if g.Attempts++; failure == nil {
		g.take(fresh, b.Now())
	}
	for save(ctx, b.Vault, a.key("grant"), g) != nil {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: the store is unavailable", errRenewalFailed)
		}
	}
	if failure != nil {
		return nil, fmt.Errorf("%w: %w", errRenewalFailed, failure)
	}
	return g, nil
}

// endsGrant tells a refusal of the refresh token from an outage, or a mistake of the operator's.
func (s *Server) endsGrant(g *grant, failure error) bool {
	refusal, ok := errors.AsType[issuerError](failure)
	if !ok || refusal.Code == "" || refusal.status > http.StatusForbidden {
		return false
	}
	switch refusal.Code {
	case "temporarily_unavailable", "server_error", "slow_down":
		return false
	case "invalid_client", "incorrect_client_credentials":
		return !s.isConfigured(g.Client)
	}
	return true
}
