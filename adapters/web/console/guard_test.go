package console

import (
	"net/http"
	"strings"
	"testing"
)

func TestListensOnlyOnLoopback(t *testing.T) {
	for address, ok := range map[string]bool{
		"127.0.0.1:0": true, "localhost:8081": true, "[::1]:8081": true,
		":8081": false, "0.0.0.0:8081": false, "[::]:8081": false, "192.0.2.1:8081": false, "localhost.example:80": false, "8081": false,
	} {
		if err := CheckAddress(address); (err == nil) != ok {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func (r *rig) send(method, link string, headers ...string) (status int, header http.Header) {
	r.Helper()
	request, err := http.NewRequest(method, link, nil)
	r.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	r.must(err)
	response.Body.Close()
	return response.StatusCode, response.Header
}

func TestTokenIsExchangedForACookie(t *testing.T) {
	r := newRig(t, "sqlite")
	for _, path := range []string{"/", "/threads", "/thread?id=x", "/audit", "/audit.csv", "/audit.jsonl", "/usage", "/health", "/chat", "/chat/log", "/?token=wrong"} {
		if status, _ := r.send("GET", r.origin+path, "Cookie", r.console.keys.cookie.Name+"=wrong"); status != http.StatusUnauthorized {
			t.Errorf("%s gave a stranger %d", path, status)
		}
	}
	for path, want := range map[string]string{"/threads": "/threads", "//elsewhere.example": "/elsewhere.example"} {
		_, header := r.send("GET", r.console.Link(path))
		cookie, err := http.ParseSetCookie(header.Get("Set-Cookie"))
		if r.must(err); header.Get("Location") != want || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
			t.Errorf("the link to %s gave %v", path, header)
		}
	}
	first, _ := r.send("GET", r.console.LaunchLink("/"))
	second, header := r.send("GET", r.console.LaunchLink("/"))
	if first != http.StatusSeeOther || second != http.StatusUnauthorized {
		t.Errorf("the launch link gave %d and then %d", first, second)
	}
	if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestOtherHostsAndOriginsAreRefused(t *testing.T) {
	r := newRig(t, "sqlite")
	for _, c := range []struct {
		method, path, header, value string
		want                        int
	}{
		{"GET", "/", "Host", "localhost:9000", http.StatusOK},
		{"GET", "/", "Origin", r.origin, http.StatusOK},
		{"GET", "/", "Host", "rebound.example", http.StatusForbidden},
		{"GET", "/", "Host", "127.0.0.1.rebound.example:8081", http.StatusForbidden},
		{"GET", "/audit.csv", "Origin", "http://elsewhere.example", http.StatusForbidden},
		{"POST", "/chat/say", "Origin", "http://127.0.0.1:1", http.StatusForbidden},
		{"POST", "/chat/say", "Origin", "null", http.StatusForbidden},
		{"POST", "/chat/say", "Accept", "*/*", http.StatusForbidden},
		{"GET", "/missing", "Accept", "*/*", http.StatusNotFound},
		{"GET", "/thread?id=slack:C1:missing", "Accept", "*/*", http.StatusNotFound},
		{"GET", "/audit.csv?since=yesterday", "Accept", "*/*", http.StatusBadRequest},
	} {
		cookie := r.console.keys.cookie
		if status, _ := r.send(c.method, r.origin+c.path, c.header, c.value, "Cookie", cookie.Name+"="+cookie.Value); status != c.want {
			t.Errorf("%v gave %d", c, status)
		}
	}
}
