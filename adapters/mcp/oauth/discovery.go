package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Challenge is what a server said when it refused a request.
type Challenge struct {
	Error            string   `json:"-"`
	ResourceMetadata string   `json:"resource_metadata,omitempty"`
	Scopes           []string `json:"scopes,omitempty"`
}

var challengeParameter = regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)

// ParseChallenge reads WWW-Authenticate.
func ParseChallenge(header http.Header) (c Challenge) {
	for _, match := range challengeParameter.FindAllStringSubmatch(strings.Join(header.Values("WWW-Authenticate"), ","), -1) {
		switch value := match[2] + match[3]; strings.ToLower(match[1]) {
		case "error":
			c.Error = value
		case "resource_metadata":
			c.ResourceMetadata = value
		case "scope":
			c.Scopes = strings.Fields(value)
		}
	}
	return c
}

// resourceMetadata is RFC 9728's.
type resourceMetadata struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// issuerMetadata is RFC 8414's.
type issuerMetadata struct {
	Issuer           string   `json:"issuer"`
	Authorization    string   `json:"authorization_endpoint"`
	Token            string   `json:"token_endpoint"`
	Registration     string   `json:"registration_endpoint"`
	Scopes           []string `json:"scopes_supported"`
	ChallengeMethods []string `json:"code_challenge_methods_supported"`
	AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
	TakesDocuments   bool     `json:"client_id_metadata_document_supported"`
	NamesItself      bool     `json:"authorization_response_iss_parameter_supported"`
}

func origin(address *url.URL) string { return address.Scheme + "://" + address.Host }

func trimmedPath(address *url.URL) string { return strings.TrimSuffix(address.EscapedPath(), "/") }

func (s *Server) discoverResource(ctx context.Context, hint string) (*resourceMetadata, error) {
	root := origin(s.address) + "/.well-known/oauth-protected-resource"
	found, err := fetchFirst[resourceMetadata](ctx, s, cmp.Or(hint, root+trimmedPath(s.address)), root)
	if err != nil {
		return nil, err
	}
	if found == nil { // before 2025-06-18 a server was its own issuer
		return &resourceMetadata{Resource: origin(s.address) + s.address.EscapedPath(), Issuers: []string{origin(s.address)}}, nil
	}
	// Otherwise a server could have us fetch it a token that is meant for another.
	resource, err := url.Parse(found.Resource)
	if err != nil || !sameOrigin(resource, s.address) || !strings.HasPrefix(trimmedPath(s.address)+"/", trimmedPath(resource)+"/") {
		return nil, fmt.Errorf("its metadata describes another server, %.200q", found.Resource)
	}
	if len(found.Issuers) == 0 {
		return nil, errors.New("its metadata names no authorization server")
	}
	return found, nil
}

func (s *Server) discoverIssuer(ctx context.Context, issuer string) (*issuerMetadata, error) {
	address, err := s.checkAddress(issuer)
	if err != nil {
		return nil, err
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	base, path := origin(address), trimmedPath(address)
	found, err := fetchFirst[issuerMetadata](ctx, s, base+oauth+path, base+openID+path, base+path+openID)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, fmt.Errorf("%s publishes no OAuth metadata", base)
	case strings.TrimSuffix(found.Issuer, "/") != strings.TrimSuffix(issuer, "/"):
		return nil, fmt.Errorf("the metadata of %s names another issuer, %.200q", base, found.Issuer)
	case !slices.Contains(found.ChallengeMethods, "S256"):
		return nil, fmt.Errorf("%s does not offer PKCE with S256", base)
	}
	return found, nil
}

// fetchFirst gives the first document that exists, or nil.
func fetchFirst[T any](ctx context.Context, s *Server, addresses ...string) (*T, error) {
	for _, address := range slices.Compact(addresses) {
		var document T
		status, err := s.fetch(ctx, http.MethodGet, address, http.Header{}, "", &document)
		switch {
		case status == http.StatusOK && err == nil:
			return &document, nil
		case status == 0:
			return nil, err
		case status >= http.StatusInternalServerError:
			return nil, fmt.Errorf("its OAuth metadata is unavailable (status %d)", status)
		}
	}
	return nil, nil
}

// fetch decodes the answer whatever its status, which is zero if there was none.
func (s *Server) fetch(ctx context.Context, method, address string, header http.Header, body string, into any) (status int, err error) {
	const maxBytes = 1 << 20
	target, err := s.checkAddress(address)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = header
	header.Set("Accept", "application/json")
	response, err := s.web.Do(request)
	if err != nil {
		return 0, fmt.Errorf("cannot reach %s: %w", origin(target), errors.Unwrap(err)) // without the path, which may hold a key
	}
	defer response.Body.Close()
	return response.StatusCode, json.NewDecoder(io.LimitReader(response.Body, maxBytes)).Decode(into)
}
