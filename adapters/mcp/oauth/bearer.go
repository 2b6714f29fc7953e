package oauth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// RefusedError is a request that the server turned away for its token, and so did not act on.
type RefusedError struct{ error }

func (e RefusedError) Unwrap() error { return e.error }

var errOtherSignIn = errors.New("the connection belongs to an earlier sign-in")

// Bearer puts an account's token on the requests of one connection.
type Bearer struct {
	account Account
	next    http.RoundTripper
	// holder names it to the scrubber.
	holder string

	mu sync.Mutex
	// grantID ties the connection to one sign-in, since the next may be to another account.
	grantID string
	closed  bool
}

// Bearer wraps the transport of one connection. It must be closed with it.
func (a Account) Bearer(next http.RoundTripper) *Bearer {
	return &Bearer{account: a, next: next, holder: rand.Text()}
}

// Close stops masking tokens that no result can hold any more.
func (b *Bearer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.account.server.broker.Secrets.Keep(b.holder)
}

// RoundTrip sends a request again only after a 401, and with a refreshed token.
func (b *Bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.authorize(request)
	if err != nil && request.Header.Get("Last-Event-ID") != "" {
		// This only resumes the answer to a call, which must not be taken as refused.
		return nil, errors.New(err.Error())
	}
	return response, err
}

func (b *Bearer) authorize(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	g, err := b.account.current(ctx)
	if err == nil {
		err = b.adopt(g)
	}
	if err != nil {
		return nil, err
	}
	for renewed := false; ; renewed = true {
		response, err := b.send(request, g)
		if err != nil || response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
			return response, err
		}
		challenge := ParseChallenge(response.Header)
		lacksScope := challenge.Error == "insufficient_scope"
		if response.StatusCode == http.StatusForbidden && !lacksScope {
			return response, nil
		}
		_ = response.Body.Close()
		if lacksScope && len(union(g.Scopes, challenge.Scopes)) == len(g.Scopes) {
			return nil, RefusedError{fmt.Errorf("the account was not granted the scope %q", strings.Join(challenge.Scopes, " "))}
		}
		if err := b.account.noteChallenge(ctx, g, challenge); err != nil {
			return nil, RefusedError{err}
		}
		if lacksScope || renewed {
			return nil, RefusedError{ErrSignInNeeded}
		}
		if g, err = b.account.renew(ctx, g); err == nil {
			err = b.adopt(g)
		}
		if err != nil {
			return nil, RefusedError{err}
		}
	}
}

func (b *Bearer) adopt(g *grant) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grantID != "" && b.grantID != g.ID {
		return errOtherSignIn
	}
	if b.grantID = g.ID; !b.closed {
		b.account.server.broker.Secrets.Keep(b.holder, g.Access, g.Previous, g.Refresh)
	}
	return nil
}

func (b *Bearer) send(original *http.Request, g *grant) (response *http.Response, err error) {
	request := original.Clone(original.Context())
	request.Header.Set("Authorization", "Bearer "+g.Access)
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return b.next.RoundTrip(request)
}
