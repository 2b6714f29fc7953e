package mcp

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/mcp/oauth"
	"github.com/countersign/countersign/secret"
)

// DefaultTimeout limits a call to a server that has no Timeout of its own.
const DefaultTimeout = 2 * time.Minute

// Transport is a way to reach a server.
type Transport string

// The transports. With none named, a Command means stdio, and a URL means Streamable HTTP unless
// the server turns out to speak only SSE.
const (
	TransportStdio Transport = "stdio"
	TransportHTTP  Transport = "http"
	TransportSSE   Transport = "sse"
)

// Auth says whose OAuth sign-in a server is called with. Empty means nobody's.
type Auth string

// Each requester's own, or one that the operator makes for everyone.
const (
	AuthUser   Auth = "user"
	AuthShared Auth = "shared"
)

// OAuth holds the optional settings of a server with Auth.
type OAuth = oauth.Settings

// ServerConfig describes one server, by either a Command or a URL.
type ServerConfig struct {
	Name string

	Command string
	Args    []string
	// Env is added to the few harmless variables that a child inherits.
	Env    map[string]string
	Dir    string
	Limits Limits

	URL     string
	Headers map[string]string
	Auth    Auth
	OAuth   OAuth

	Transport Transport
	// TrustHints believes the server when it marks a tool as read-only.
	TrustHints bool
	// Timeout limits one call. Zero means DefaultTimeout.
	Timeout time.Duration
	// AllowTools, unless empty, names the only tools to offer. DenyTools wins over it. Both are globs
	// on the server's own names.
	AllowTools, DenyTools []string
	// MaxConcurrent limits the calls under way in this process. Zero means no limit.
	MaxConcurrent int
}

// Validate says what keeps the server from being tried at all. It quotes no value that may be secret.
func (c ServerConfig) Validate() error {
	for _, pattern := range slices.Concat(c.AllowTools, c.DenyTools) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the tool pattern %q is malformed", pattern)
		}
	}
	switch {
	case (c.Command == "") == (c.URL == ""):
		return errors.New("it needs either a command or a url")
	case c.Timeout < 0:
		return errors.New("its timeout is negative")
	case c.MaxConcurrent < 0:
		return errors.New("its max_concurrent is negative")
	case c.Auth != "" && c.Auth != AuthUser && c.Auth != AuthShared:
		return fmt.Errorf("its auth must be user or shared, not %q", c.Auth)
	case c.Auth == "" && (c.OAuth.ClientID != "" || len(c.OAuth.Scopes) > 0 || c.OAuth.AllowPrivate):
		return errors.New("its oauth settings need auth: user or auth: shared")
	case c.OAuth.ClientSecret != "" && c.OAuth.ClientID == "":
		return errors.New("its oauth.client_secret needs a client_id")
	case c.Command != "" && c.Auth != "":
		return errors.New("auth needs a url; give a command its credentials in env")
	case c.Command == "" && c.Limits != Limits{}:
		return errors.New("limits apply only to a command")
	case c.Command != "":
		if c.Transport != "" && c.Transport != TransportStdio {
			return fmt.Errorf("a command needs the transport stdio, not %q", c.Transport)
		}
		return c.Limits.validate()
	case c.Transport != "" && c.Transport != TransportHTTP && c.Transport != TransportSSE:
		return fmt.Errorf("a url needs the transport http or sse, not %q", c.Transport)
	}
	if address, err := url.Parse(c.URL); err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return errors.New("its url is not a valid http:// or https:// address")
	}
	for name := range c.Headers {
		// net/http replays a POST that carries one of these if a reused connection breaks.
		if name = http.CanonicalHeaderKey(name); name == "Idempotency-Key" || name == "X-Idempotency-Key" {
			return fmt.Errorf("the header %s is not allowed, because it lets a call be sent twice", name)
		}
		if name == "Authorization" && c.Auth != "" {
			return errors.New("it has both auth and an Authorization header")
		}
	}
	return nil
}

func (c ServerConfig) offers(tool string) bool {
	// To path.Match a slash is special, and in a tool's name it is not.
	plain := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	matches := func(pattern string) bool {
		matched, _ := path.Match(plain(pattern), plain(tool)) // Validate has seen the pattern
		return matched
	}
	return (len(c.AllowTools) == 0 || slices.ContainsFunc(c.AllowTools, matches)) && !slices.ContainsFunc(c.DenyTools, matches)
}

// endpoint shows only the program or the host: arguments, paths and queries often hold keys.
// Headers and Env are not in the digest, so that rotating a key leaves waiting approvals valid.
func (c ServerConfig) endpoint() string {
	shown := filepath.Base(c.Command)
	if address, err := url.Parse(c.URL); err == nil && address.Host != "" {
		shown = address.Scheme + "://" + address.Host
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", c.Command, c.Args, c.Dir, c.URL))
	if c.Auth != "" { // a call is approved as made with somebody's rights
		shown += " (" + string(c.Auth) + " sign-in)"
	}
	return fmt.Sprintf("%s #%x", shown, digest[:8])
}

// secrets masks the settings that a server or a library may echo in an error.
func (c ServerConfig) secrets() *secret.Scrubber {
	const keyLength = 16 // a shorter part of a path is more likely a word
	var values []string
	for _, value := range c.Env {
		values = append(values, value)
		for line := range strings.Lines(value) { // stderr is scrubbed a line at a time
			values = append(values, strings.TrimSpace(line))
		}
	}
	for _, value := range c.Headers {
		_, credentials, _ := strings.Cut(value, " ")
		values = append(values, value, credentials)
	}
	if address, err := url.Parse(c.URL); err == nil {
		password, _ := address.User.Password()
		values = append(values, password, address.User.Username())
		for _, parameter := range address.Query() {
			values = append(values, parameter...)
		}
		for part := range strings.SplitSeq(address.Path, "/") {
			if len(part) >= keyLength {
				values = append(values, part)
			}
		}
	}
	scrubber := new(secret.Scrubber)
	scrubber.Add(values...)
	return scrubber
}
