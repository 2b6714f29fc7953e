package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/secret"
)

// dialer makes connections to one server.
type dialer struct {
	config ServerConfig
	// secrets masks the server's settings, and tokens whatever else is secret at the moment.
	secrets, tokens *secret.Scrubber
	log             *slog.Logger
	timing          timing
	// account, if set, is whose token every request carries.
	account *oauth.Account
}

func (d dialer) as(account oauth.Account) dialer {
	d.account = &account
	return d
}

func (d *dialer) callTimeout() time.Duration { return cmp.Or(d.config.Timeout, DefaultTimeout) }

// describe words an error without the server's URL or secrets.
func (d *dialer) describe(err error) string {
	if d.config.Auth == AuthShared && needsSignIn(err) {
		return fmt.Sprintf("the operator has to sign in: run `countersign tools login %s`", d.config.Name)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return d.tokens.Scrub(d.secrets.Scrub(err.Error()))
}

var errNoEndpoint = errors.New("the url answers 400, 404 or 405, so it is not an MCP endpoint of this transport")

// connect makes one attempt, within one time limit, to reach the server and list its tools. The
// connection lasts until ctx ends at most.
func (d *dialer) connect(ctx context.Context) (*connection, toolList, error) {
	limited, cancel := withLimit(ctx, d.timing.connect)
	defer cancel()
	kind := cmp.Or(d.config.Transport, TransportHTTP)
	if d.config.Command != "" {
		kind = TransportStdio
	}
	c, err := d.negotiate(ctx, limited, kind)
	if errors.Is(err, transport.ErrLegacySSEServer) {
		if d.config.Transport == "" {
			// Any other failure says no more than the first.
			if c, err = d.negotiate(ctx, limited, TransportSSE); needsSignIn(err) || errors.As(err, new(challengeError)) {
				return nil, toolList{}, err
			}
		}
		err = errNoEndpoint
	}
	if c == nil {
		return nil, toolList{}, err
	}
	tools, err := c.list(limited)
	if err != nil {
		c.lose(err)
		return nil, toolList{}, c.close()
	}
	return c, tools, nil
}

// negotiate tries the newest protocol, then the older handshake alone on a fresh connection: some
// older servers exit on a first request that they do not know, or refuse it in a way that mcp-go
// takes as final.
func (d *dialer) negotiate(ctx, limited context.Context, kind Transport) (*connection, error) {
	c, err := d.open(ctx, limited, kind, false)
	_, refused := errors.AsType[statusError](err)
	if err == nil || refused || isRefused(err) || needsSignIn(err) || limited.Err() != nil || errors.Is(err, transport.ErrLegacySSEServer) {
		return c, err
	}
	return d.open(ctx, limited, kind, true)
}

func (d *dialer) open(ctx, limited context.Context, kind Transport, legacyOnly bool) (*connection, error) {
	if limited.Err() != nil {
		return nil, context.Cause(limited)
	}
	c := newConnection(ctx, kind, d)
	attach := d.attachRemote
	if kind == TransportStdio {
		attach = d.attachChild
	}
	if err := attach(c); err != nil {
		c.lose(err)
		return nil, err
	}
	stop := context.AfterFunc(limited, func() { c.lose(context.Cause(limited)) })
	defer stop()
	if err := c.handshake(legacyOnly); err != nil {
		c.lose(err)
		return nil, c.close()
	}
	if c.modern && (c.changes.ToolsListChanged || c.changes.PromptsListChanged) {
		go d.listen(c)
	}
	return c, nil
}

// listen keeps a subscription open, without which a modern server announces nothing.
func (d *dialer) listen(c *connection) {
	for delay := d.timing.firstDelay; c.alive.Err() == nil; delay = min(2*delay, d.timing.poll) {
		since := time.Now()
		c.subscribe()
		c.stale.raise()
		if time.Since(since) >= d.timing.lastDelay {
			delay = d.timing.firstDelay
		}
		pause(c.alive, delay, nil)
	}
}
