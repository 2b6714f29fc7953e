package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

// LinkTime is how long a link works, and how long a person then has to finish.
const LinkTime = 10 * time.Minute

var (
	errSpent        = errors.New("this link has expired or has been used, so ask for a new one")
	errOtherBrowser = errors.New("a sign-in has to start and finish in one browser, with cookies allowed")
)

// ticket is the content of a link, so an unused link leaves nothing in the store. Its keys are short
// because Discord allows a link 512 characters.
type ticket struct {
	ID      string         `json:"i"`
	Server  string         `json:"s"`
	Person  agent.PersonID `json:"p,omitempty"`
	Name    string         `json:"n,omitempty"`
	Resume  string         `json:"r,omitempty"`
	Expires int64          `json:"x"`
}

// flow is a person's latest sign-in to a server, from the moment that its link was spent.
type flow struct {
	Grant  grant  `json:"grant"`
	Resume string `json:"resume"`
	// Browser is the digest of a cookie.
	Browser     string `json:"browser"`
	Verifier    string `json:"verifier"`
	Redirect    string `json:"redirect"`
	Issuer      string `json:"issuer"`
	NamesItself bool   `json:"names_itself"`
}

// Link makes an address at which a person can sign in, once.
func (s *Server) Link(person agent.Person, resume string) (string, error) {
	b := s.broker
	if b.PublicURL() == "" {
		return "", errors.New("signing in needs public_url")
	}
	t := ticket{rand.Text(), s.name, person.ID, agent.CutText(person.Name, 40), resume, b.Now().Add(LinkTime).Unix()}
	return b.address(startPath + seal(b.Vault, startPath, t)), nil
}

// Await returns once someone has signed in through a link, on any replica.
func (s *Server) Await(ctx context.Context, link string) error {
	t, account, err := s.broker.redeem(startPath, path.Base(link))
	if err != nil {
		return err
	}
	for poll := time.Tick(200 * time.Millisecond); s.broker.Now().Before(time.Unix(t.Expires, 0).Add(LinkTime)); {
		if g, _ := account.grant(ctx); g != nil && g.ID == t.ID {
			return nil
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return errors.New("nobody signed in before the link expired")
}

// redeem opens the ticket of a link, or of a callback's state.
func (b *Broker) redeem(label, sealed string) (*ticket, Account, error) {
	if t := unseal[ticket](b.Vault, label, sealed); t != nil && b.Now().Unix() < t.Expires {
		if server := b.Find(t.Server); server != nil {
			return t, server.Account(t.Person), nil
		}
	}
	return nil, Account{}, errSpent
}

// spend succeeds once for a step of a sign-in, among all replicas.
func (b *Broker) spend(ctx context.Context, step string, t *ticket) error {
	first, _, err := b.Vault.store.Take(ctx, "oauth:"+step+":"+t.ID, 1, 2*LinkTime, b.Now())
	if err == nil && !first {
		return errSpent
	}
	return err
}

// begin spends a link and gives the issuer's page. A server that is down does not cost the link.
func (a Account) begin(ctx context.Context, t *ticket, browser string) (string, error) {
	s, b := a.server, a.server.broker
	last, err := a.lastChallenge(ctx)
	if err != nil {
		return "", err
	}
	challenge := s.probe(ctx)
	resource, err := s.discoverResource(ctx, cmp.Or(challenge.ResourceMetadata, last.ResourceMetadata))
	if err != nil {
		return "", err
	}
	issuer, err := s.discoverIssuer(ctx, resource.Issuers[0])
	if err != nil {
		return "", err
	}
	page, err := s.checkAddress(issuer.Authorization)
	if err != nil {
		return "", err
	}
	if err := b.spend(ctx, "link", t); err != nil {
		return "", err
	}
	self, err := s.identify(ctx, issuer)
	if err != nil {
		return "", err
	}
	scopes := union(firstFilled(s.settings.Scopes, challenge.Scopes, resource.Scopes), last.Scopes)
	// Alone, it would displace the issuer's default scopes.
	if offline := "offline_access"; len(scopes) > 0 && slices.Contains(issuer.Scopes, offline) {
		scopes = union(scopes, []string{offline})
	}
	f := flow{
		Grant:  grant{ID: t.ID, Client: self, TokenURL: issuer.Token, Resource: resource.Resource, Scopes: scopes},
		Resume: t.Resume, Browser: browser, Verifier: rand.Text() + rand.Text(), Redirect: b.address(callbackPath),
		Issuer: issuer.Issuer, NamesItself: issuer.NamesItself,
	}
	state := ticket{ID: t.ID, Server: t.Server, Person: t.Person, Expires: b.Now().Add(LinkTime).Unix()}
	page.RawQuery = f.query(page.Query(), seal(b.Vault, callbackPath, state))
	return page.String(), save(ctx, b.Vault, a.key("flow"), f)
}

func firstFilled(lists ...[]string) []string {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

func (f *flow) query(query url.Values, state string) string {
	query.Set("response_type", "code")
	query.Set("client_id", f.Grant.Client.ID)
	query.Set("redirect_uri", f.Redirect)
	query.Set("state", state)
	query.Set("code_challenge", digest(f.Verifier))
	query.Set("code_challenge_method", "S256")
	query.Set("resource", f.Grant.Resource)
	if len(f.Grant.Scopes) > 0 {
		query.Set("scope", strings.Join(f.Grant.Scopes, " "))
	}
	return query.Encode()
}

// startedFlow is nil unless the person's latest sign-in began with this ticket.
func (a Account) startedFlow(ctx context.Context, t *ticket) (*flow, error) {
	f, err := load[flow](ctx, a.server.broker.Vault, a.key("flow"))
	if f == nil || f.Grant.ID != t.ID {
		return nil, err
	}
	return f, nil
}

// finish trades the issuer's answer for tokens.
func (a Account) finish(ctx context.Context, t *ticket, browser string, answer url.Values) (resume string, err error) {
	s, b := a.server, a.server.broker
	f, err := a.startedFlow(ctx, t)
	switch {
	case f == nil:
		return "", cmp.Or(err, errSpent)
	case f.Browser != browser:
		return "", errOtherBrowser
	case (f.NamesItself || answer.Has("iss")) && answer.Get("iss") != f.Issuer:
		return "", errors.New("the answer did not come from the expected authorization server")
	case answer.Get("code") == "":
		return "", fmt.Errorf("the authorization server declined (%.40s)", answer.Get("error"))
	}
	if err := b.spend(ctx, "callback", t); err != nil {
		return "", err
	}
	fresh, err := s.requestTokens(ctx, &f.Grant, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {f.Verifier}, "redirect_uri": {f.Redirect},
	})
	if err != nil {
		return "", err
	}
	if s.isConfigured(f.Grant.Client) {
		if err := save(ctx, b.Vault, s.key("issuer", s.settings.ClientID), f.Issuer); err != nil {
			return "", err
		}
	}
	f.Grant.take(fresh, b.Now())
	return f.Resume, save(ctx, b.Vault, a.key("grant"), f.Grant)
}
