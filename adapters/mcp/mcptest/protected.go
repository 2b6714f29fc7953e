package mcptest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/server"
)

// baseScope is needed for everything.
const baseScope = "tools"

// Protection varies a Protected server. With the zero value it needs no settings in a client.
type Protection struct {
	// OpenListing asks for a token only to call a tool.
	OpenListing bool
	// Legacy speaks the 2025 revision, whose sessions each belong to the account that began them.
	Legacy bool
	// SeparateIssuer puts the issuer on a loopback port of its own.
	SeparateIssuer bool
	// ClientID and ClientSecret are the issuer's only client. Without them, clients register themselves.
	ClientID, ClientSecret string
}

// Protected is a Server that takes only tokens from its Issuer.
type Protected struct {
	*Server
	*Issuer
	protection Protection
	issuerWeb  *httptest.Server
	// owners has the account of each session, under Server.mu.
	owners map[string]string
}

type accountKey struct{}

// StartProtected is like Start, with OAuth. SignIn plays a person's browser.
func StartProtected(protection Protection, tools ...Tool) *Protected {
	p := &Protected{Server: New(tools...), protection: protection, owners: map[string]string{}}
	mux := http.NewServeMux()
	p.web = httptest.NewServer(mux)
	p.URL, p.issuerWeb = p.web.URL+"/mcp", p.web
	issuerMux := mux
	if protection.SeparateIssuer {
		issuerMux = http.NewServeMux()
		p.issuerWeb = httptest.NewServer(issuerMux)
	}
	p.Issuer = newIssuer(issuerMux, p.issuerWeb.URL, p.URL, protection)

	var options []server.StreamableHTTPOption
	if protection.Legacy {
		options = append(options, server.WithStreamableHTTPProtocolVersions("2025-11-25"))
	}
	mux.Handle("/mcp", p.guard(server.NewStreamableHTTPServer(p.MCP, options...)))
	mux.HandleFunc("GET /.well-known/oauth-protected-resource/mcp", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, map[string]any{"resource": p.URL, "authorization_servers": []string{p.issuerWeb.URL}, "scopes_supported": []string{baseScope}})
	})
	return p
}

// Close stops the server and its issuer.
func (p *Protected) Close() {
	p.Server.Close()
	p.issuerWeb.Close()
}

func (p *Protected) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request struct {
			Method string
			Params struct{ Name string }
		}
		_ = json.Unmarshal(body, &request) // the server underneath refuses what is malformed
		refuse := func(status int, code, scope string) {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error=%q, scope=%q, resource_metadata="%s/.well-known/oauth-protected-resource/mcp"`, code, scope, p.web.URL))
			w.WriteHeader(status)
		}
		token, sent := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		holder, valid := p.holder(token)
		switch scope := p.scopeOf(request.Params.Name); {
		case !valid && (sent || !p.protection.OpenListing || request.Method == "tools/call"):
			refuse(http.StatusUnauthorized, "invalid_token", baseScope)
		case valid && !slices.Contains(holder.scopes, baseScope):
			refuse(http.StatusForbidden, "insufficient_scope", baseScope)
		case scope != "" && !slices.Contains(holder.scopes, scope):
			refuse(http.StatusForbidden, "insufficient_scope", scope)
		case !p.owns(holder.account, r.Header.Get("Mcp-Session-Id")):
			http.Error(w, "the session is someone else's", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accountKey{}, holder.account)))
		}
	})
}

func (p *Protected) scopeOf(name string) string {
	p.Server.mu.Lock()
	defer p.Server.mu.Unlock()
	for _, tool := range p.tools {
		if tool.Name == name {
			return tool.Scope
		}
	}
	return ""
}

func (p *Protected) owns(account, session string) bool {
	p.Server.mu.Lock()
	defer p.Server.mu.Unlock()
	if _, known := p.owners[session]; !known {
		p.owners[session] = account
	}
	return session == "" || p.owners[session] == account
}

func writeJSON(w http.ResponseWriter, status int, members map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(members) // the client has left
}
