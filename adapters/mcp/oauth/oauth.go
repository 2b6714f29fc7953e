// Package oauth signs people in to MCP servers and keeps their tokens. All of its state is in a
// store, so any replica can take any step. mcp-go's OAuth client cannot do that: it holds one
// pending sign-in, in memory, and takes every failed refresh for a lost sign-in.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/secret"
)

// ErrSignInNeeded means that there is no token that the server will take.
var ErrSignInNeeded = errors.New("a sign-in is needed")

// Store is the durable state that replicas share. bot.Shared is one, and has the contract.
type Store interface {
	Take(ctx context.Context, key string, limit int, window time.Duration, now time.Time) (ok bool, retryAt time.Time, err error)
	Put(ctx context.Context, key string, value []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
}

// Settings are what an operator may say about one server's sign-in. None is required.
type Settings struct {
	// ClientID and ClientSecret are those of a client that was registered by hand.
	ClientID, ClientSecret string
	// Scopes replace those that the server suggests.
	Scopes []string
	// AllowPrivate lets the server name private addresses besides its own.
	AllowPrivate bool
}

// Broker is what the sign-ins to all servers have in common. Only ClientMetadataURL may be unset.
type Broker struct {
	Vault *Vault
	// PublicURL is where browsers reach Handler.
	PublicURL func() string
	// ClientMetadataURL replaces the address of the client metadata document that Handler serves.
	ClientMetadataURL string
	Secrets           *secret.Scrubber
	Log               *slog.Logger
	Now               func() time.Time
	// Find gives the server that has a name now, or nil.
	Find func(name string) *Server
	// SignedIn is told of each finished sign-in.
	SignedIn func(ctx context.Context, resume, server string, person agent.PersonID) error
}

// Server is one protected MCP server.
type Server struct {
	broker   *Broker
	name     string
	address  *url.URL
	settings Settings
	probe    func(context.Context) Challenge
	// web makes every request to an address that the server named.
	web *http.Client
}

// NewServer describes a server. probe asks it, without a token, what it wants.
func (b *Broker) NewServer(name, address string, settings Settings, probe func(context.Context) Challenge) (*Server, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("its url is not valid")
	}
	b.Secrets.Add(settings.ClientSecret)
	return &Server{b, name, parsed, settings, probe, guardedClient(parsed, settings.AllowPrivate)}, nil
}

// Account gives one person's standing with the server. The empty person is the operator.
func (s *Server) Account(person agent.PersonID) Account { return Account{s, person} }

// key binds a record to this server's address, so that no other address can ever be sent its token.
func (s *Server) key(kind, owner string) string {
	return "oauth:" + kind + ":" + digest(fmt.Sprintf("%q %q %q", s.name, s.address, owner))
}

// Remember keeps, encrypted, something that was learned with a person's token.
func Remember[T any](ctx context.Context, s *Server, name string, value T) error {
	return save(ctx, s.broker.Vault, s.key("note", name), value)
}

// Recall reads what Remember kept. It is nil if there is none.
func Recall[T any](ctx context.Context, s *Server, name string) (*T, error) {
	return load[T](ctx, s.broker.Vault, s.key("note", name))
}
