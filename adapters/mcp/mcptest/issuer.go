package mcptest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// Issuer is an OAuth 2.1 authorization server. It demands PKCE and the resource, and its codes and
// refresh tokens work once. Access tokens begin with "access-" and refresh tokens with "refresh-".
type Issuer struct {
	address, resource string

	mu                     sync.Mutex
	clients                map[string]registration
	codes, access, refresh map[string]permit
	refreshes, outage      int
}

type registration struct {
	secret string
	// redirects is empty for the client that was registered by hand, which may name any.
	redirects []string
}

// permit is what a code or a token stands for.
type permit struct {
	account, client, redirect, challenge string
	scopes                               []string
}

func newIssuer(mux *http.ServeMux, address, resource string, protection Protection) *Issuer {
	i := &Issuer{
		address: address, resource: resource,
		clients: map[string]registration{}, codes: map[string]permit{}, access: map[string]permit{}, refresh: map[string]permit{},
	}
	metadata := map[string]any{
		"issuer": address, "authorization_endpoint": address + "/authorize", "token_endpoint": address + "/token",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic"}, "authorization_response_iss_parameter_supported": true,
	}
	handle := func(pattern string, handler http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			i.mu.Lock()
			defer i.mu.Unlock()
			r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
			handler(w, r)
		})
	}
	if protection.ClientID != "" {
		i.clients[protection.ClientID] = registration{secret: protection.ClientSecret}
	} else {
		metadata["registration_endpoint"] = address + "/register"
		handle("POST /register", i.register)
	}
	handle("GET /.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, metadata) })
	handle("GET /authorize", i.authorize)
	handle("POST /token", i.token)
	return i
}

func refuse(w http.ResponseWriter, status int, code string) {
	writeJSON(w, status, map[string]any{"error": code})
}

func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Redirects []string `json:"redirect_uris"`
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Redirects) == 0 {
		refuse(w, http.StatusBadRequest, "invalid_client_metadata")
		return
	}
	id, secret := rand.Text(), rand.Text()
	i.clients[id] = registration{secret, request.Redirects}
	writeJSON(w, http.StatusCreated, map[string]any{"client_id": id, "client_secret": secret})
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	p := permit{r.Header.Get(accountHeader), query.Get("client_id"), query.Get("redirect_uri"), query.Get("code_challenge"), strings.Fields(query.Get("scope"))}
	client, known := i.clients[p.client]
	if !known || client.redirects != nil && !slices.Contains(client.redirects, p.redirect) ||
		query.Get("response_type") != "code" || query.Get("code_challenge_method") != "S256" || query.Get("resource") != i.resource {
		refuse(w, http.StatusBadRequest, "invalid_request")
		return
	}
	answer := url.Values{"state": {query.Get("state")}, "iss": {i.address}}
	if p.account == "" {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		i.codes[answer.Get("code")] = p
	}
	http.Redirect(w, r, p.redirect+"?"+answer.Encode(), http.StatusFound) //nolint:gosec // checked against the registration
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	if i.outage != 0 {
		w.WriteHeader(i.outage)
		return
	}
	id, secret, _ := r.BasicAuth()
	if client, known := i.clients[id]; !known || client.secret != secret || r.ParseForm() != nil {
		refuse(w, http.StatusUnauthorized, "invalid_client")
		return
	}
	var p permit
	var valid bool
	switch form := r.PostForm; form.Get("grant_type") {
	case "authorization_code":
		p, valid = i.codes[form.Get("code")]
		delete(i.codes, form.Get("code"))
		proof := sha256.Sum256([]byte(form.Get("code_verifier")))
		valid = valid && p.redirect == form.Get("redirect_uri") && p.challenge == base64.RawURLEncoding.EncodeToString(proof[:])
	case "refresh_token":
		p, valid = i.refresh[form.Get("refresh_token")]
		delete(i.refresh, form.Get("refresh_token"))
		i.refreshes++
	}
	if !valid || p.client != id || r.PostForm.Get("resource") != i.resource {
		refuse(w, http.StatusBadRequest, "invalid_grant")
		return
	}
	access, refresh := "access-"+rand.Text(), "refresh-"+rand.Text()
	i.access[access], i.refresh[refresh] = p, p
	writeJSON(w, http.StatusOK, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600})
}

func (i *Issuer) holder(token string) (permit, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	p, valid := i.access[token]
	return p, valid
}

// ExpireTokens ends every access token. Refresh tokens still work.
func (i *Issuer) ExpireTokens() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.access)
}

// Revoke ends every token of an account.
func (i *Issuer) Revoke(account string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	theirs := func(_ string, p permit) bool { return p.account == account }
	maps.DeleteFunc(i.access, theirs)
	maps.DeleteFunc(i.refresh, theirs)
}

// SetOutage makes the token endpoint answer with a status, until it is set to zero.
func (i *Issuer) SetOutage(status int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.outage = status
}

// Refreshes counts the refresh tokens that were presented, good or bad, outside outages.
func (i *Issuer) Refreshes() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.refreshes
}
