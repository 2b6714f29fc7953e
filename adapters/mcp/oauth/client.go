package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The ways for a client to prove itself to a token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// client is who we are to an issuer.
type client struct {
	ID     string `json:"client_id"`
	Secret string `json:"client_secret,omitempty"`
	Method string `json:"token_endpoint_auth_method"`
}

// clientMetadata is RFC 7591's, for registering and for our client metadata document.
type clientMetadata struct {
	ID            string   `json:"client_id,omitempty"`
	Name          string   `json:"client_name"`
	Type          string   `json:"application_type"`
	RedirectURIs  []string `json:"redirect_uris"`
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
	Method        string   `json:"token_endpoint_auth_method"`
}

func (b *Broker) address(path string) string { return strings.TrimSuffix(b.PublicURL(), "/") + path }

func (b *Broker) isHTTPS() bool { return strings.HasPrefix(b.PublicURL(), "https://") }

func (b *Broker) metadata(id, method string) clientMetadata {
	kind := "native" // the only kind that may be called back over plain HTTP
	if b.isHTTPS() {
		kind = "web"
	}
	return clientMetadata{id, "Countersign", kind, []string{b.address(callbackPath)}, []string{"authorization_code", "refresh_token"}, []string{"code"}, method}
}

// firstOffered picks the first method that the issuer takes.
func (m *issuerMetadata) firstOffered(methods ...string) string {
	for _, method := range methods {
		if slices.Contains(m.AuthMethods, method) {
			return method
		}
	}
	return authBasic // the standard's default
}

func (s *Server) identify(ctx context.Context, issuer *issuerMetadata) (client, error) {
	switch b := s.broker; {
	case s.settings.ClientID != "":
		return s.configuredClient(ctx, issuer)
	case issuer.TakesDocuments && (b.ClientMetadataURL != "" || b.isHTTPS()):
		return client{ID: cmp.Or(b.ClientMetadataURL, b.address(documentPath)), Method: authNone}, nil
	case issuer.Registration != "":
		return s.register(ctx, issuer)
	}
	return client{}, errors.New("its authorization server takes only clients registered by hand, so it needs oauth.client_id")
}

// configuredClient keeps the operator's credentials for the issuer with which they first worked.
func (s *Server) configuredClient(ctx context.Context, issuer *issuerMetadata) (client, error) {
	known, err := load[string](ctx, s.broker.Vault, s.key("issuer", s.settings.ClientID))
	switch {
	case err != nil:
		return client{}, err
	case known != nil && *known != issuer.Issuer:
		return client{}, fmt.Errorf("oauth.client_id belongs to %s, but the server now names %s", *known, issuer.Issuer)
	case s.settings.ClientSecret == "":
		return client{ID: s.settings.ClientID, Method: authNone}, nil
	}
	return client{ID: s.settings.ClientID, Method: issuer.firstOffered(authBasic, authPost)}, nil
}

func (s *Server) isConfigured(c client) bool { return c.ID == s.settings.ClientID }

// register makes a client for each sign-in, as a desktop program would. One that was kept could be
// forgotten by the issuer, which would tell only the browser, and nobody could sign in again.
func (s *Server) register(ctx context.Context, issuer *issuerMetadata) (client, error) {
	method := issuer.firstOffered(authNone, authBasic, authPost)
	body, _ := json.Marshal(s.broker.metadata("", method)) // strings always encode
	var answer struct {
		client
		issuerError
	}
	status, err := s.fetch(ctx, http.MethodPost, issuer.Registration, http.Header{"Content-Type": {"application/json"}}, string(body), &answer)
	if status == 0 {
		return client{}, err
	}
	if answer.status = status; err != nil || status/100 != 2 || answer.ID == "" {
		return client{}, fmt.Errorf("register a client: %w", answer.issuerError)
	}
	if answer.Method = cmp.Or(answer.Method, method); answer.Secret == "" {
		answer.Method = authNone
	}
	return answer.client, nil
}

// issuerError leaves out the issuer's description, which may quote a token.
type issuerError struct {
	Code   string `json:"error"`
	status int
}

func (e issuerError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the authorization server answered %d %.40s", e.status, e.Code))
}

// tokens is a token endpoint's answer.
type tokens struct {
	Access   string      `json:"access_token"`
	Refresh  string      `json:"refresh_token"`
	Lifetime json.Number `json:"expires_in"`
}

func (s *Server) requestTokens(ctx context.Context, g *grant, form url.Values) (tokens, error) {
	c, header := g.Client, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if s.isConfigured(c) {
		c.Secret = s.settings.ClientSecret // which the operator may have rotated
	}
	form.Set("resource", g.Resource)
	switch c.Method {
	case authBasic:
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ID)+":"+url.QueryEscape(c.Secret))))
	case authPost:
		form.Set("client_secret", c.Secret)
		fallthrough
	default:
		form.Set("client_id", c.ID)
	}
	var answer struct {
		tokens
		issuerError
	}
	status, err := s.fetch(ctx, http.MethodPost, g.TokenURL, header, form.Encode(), &answer)
	if status == 0 {
		return tokens{}, err
	}
	if answer.status = status; err != nil || status != http.StatusOK || answer.Access == "" {
		return tokens{}, answer.issuerError
	}
	return answer.tokens, nil
}
