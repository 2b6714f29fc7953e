package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/agent"
)

// operator owns the sign-in of a server with AuthShared.
const operator agent.PersonID = ""

func needsSignIn(err error) bool { return errors.Is(err, oauth.ErrSignInNeeded) }

func isRefused(err error) bool {
	_, refused := errors.AsType[oauth.RefusedError](err)
	return refused
}

// protect is called with h.mu held.
func (h *Host) protect(anonymous dialer) (*oauth.Server, error) {
	if o := h.options; h.broker == nil {
		if o.Store == nil || o.Key == nil || o.PublicURL == nil {
			return nil, errors.New("auth needs a store, a secret key and a public url")
		}
		key, err := o.Key()
		if err != nil {
			return nil, fmt.Errorf("auth needs the secret key: %w", err)
		}
		vault, err := oauth.NewVault(o.Store, key)
		if err != nil {
			return nil, err
		}
		h.broker = &oauth.Broker{
			Vault: vault, PublicURL: o.PublicURL, ClientMetadataURL: o.ClientMetadataURL, Secrets: o.Secrets, Log: o.Log, Now: h.timing.now,
			Find: h.findProtected, SignedIn: h.signedIn,
		}
		h.pages = h.broker.Handler()
	}
	config := anonymous.config
	return h.broker.NewServer(config.Name, config.URL, config.OAuth, func(ctx context.Context) oauth.Challenge {
		_, err := anonymous.glance(ctx)
		refusal, _ := errors.AsType[challengeError](err)
		return refusal.challenge
	})
}

// glance lists what the server offers, and hangs up.
func (d *dialer) glance(ctx context.Context) (toolList, error) {
	c, tools, err := d.connect(ctx)
	if err == nil {
		c.lose(nil)
		_ = c.close() // it only says why
	}
	return tools, err
}

// service gives an empty one if there is none of that name.
func (h *Host) service(name string) *service {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.services[name]; s != nil {
		return s
	}
	return &service{}
}

func (h *Host) findProtected(name string) *oauth.Server { return h.service(name).protected }

func (h *Host) signedIn(ctx context.Context, resume, server string, person agent.PersonID) error {
	if shared, ok := h.service(server).backend.(*supervisor); ok {
		shared.wanted.raise()
	}
	if person == operator || h.options.OnSignedIn == nil {
		return nil
	}
	return h.options.OnSignedIn(ctx, resume, server, person)
}

// Handler serves the pages of signing in. Mount it at "/oauth/", and leave the paths whole.
func (h *Host) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		pages := h.pages
		h.mu.Unlock()
		if pages == nil {
			pages = http.NotFoundHandler()
		}
		pages.ServeHTTP(w, r)
	})
}

func (h *Host) shared(server string) (*oauth.Server, error) {
	switch s := h.service(server); {
	case s.config.Auth != AuthShared:
		return nil, fmt.Errorf("there is no server %q with auth: shared", server)
	case s.protected == nil:
		return nil, fmt.Errorf("the server %q: %s", server, s.shown.Load().problem)
	default:
		return s.protected, nil
	}
}

// SharedSignInLink makes the link at which the operator signs in to a server with AuthShared. Any
// Host with the same store, key and server can serve it.
func (h *Host) SharedSignInLink(_ context.Context, server string) (string, error) {
	protected, err := h.shared(server)
	if err != nil {
		return "", err
	}
	return protected.Link(agent.Person{ID: operator}, "")
}

// AwaitSharedSignIn returns once the operator has signed in through that link, or it is too late to.
func (h *Host) AwaitSharedSignIn(ctx context.Context, server, link string) error {
	protected, err := h.shared(server)
	if err != nil {
		return err
	}
	return protected.Await(ctx, link)
}
