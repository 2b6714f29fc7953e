package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
)

const maxBodyBytes = 1 << 20

var safetyHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-DNS-Prefetch-Control":       "off",
	"Cache-Control":                "no-store",
}

// keys are the secrets of one run.
type keys struct {
	token, launchToken string
	launched           atomic.Bool
	cookie             *http.Cookie
}

func newKeys(address net.Addr) *keys {
	// Browsers share cookies between a host's ports, so two consoles need two names.
	_, port, _ := net.SplitHostPort(address.String())
	return &keys{token: rand.Text(), launchToken: rand.Text(), cookie: &http.Cookie{ //nolint:gosec // Secure needs TLS, which loopback has not
		Name: "countersign_" + port, Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}}
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (k *keys) redeem(token string) bool {
	return equal(token, k.token) || equal(token, k.launchToken) && !k.launched.Swap(true)
}

func (k *keys) admit(r *http.Request) bool {
	cookie, err := r.Cookie(k.cookie.Name)
	return err == nil && equal(cookie.Value, k.cookie.Value)
}

// Link signs a browser in and opens a page, for as long as the console runs.
func (c *Console) Link(path string) string { return c.linkWith(path, c.keys.token) }

// LaunchLink is a Link that works once. It is for a browser's command line, which other users can read.
func (c *Console) LaunchLink(path string) string { return c.linkWith(path, c.keys.launchToken) }

func (c *Console) linkWith(path, token string) string {
	return "http://" + c.listener.Addr().String() + path + "?token=" + token
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// fromHere refuses a request that another site's page made, or that came by a name which someone else
// controls. The port is left free, because a tunnel changes it.
func fromHere(r *http.Request) bool {
	origin, reads := r.Header.Get("Origin"), r.Method == http.MethodGet || r.Method == http.MethodHead
	return isLoopback((&url.URL{Host: r.Host}).Hostname()) && (origin == "http://"+r.Host || origin == "" && reads)
}

func (c *Console) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safetyHeaders {
			w.Header().Set(name, value)
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		switch {
		case !fromHere(r):
			http.Error(w, "The console answers only its own pages, on loopback.", http.StatusForbidden)
		case c.keys.redeem(r.URL.Query().Get("token")):
			http.SetCookie(w, c.keys.cookie)
			http.Redirect(w, r, "/"+strings.TrimLeft(r.URL.EscapedPath(), "/"), http.StatusSeeOther) //nolint:gosec // one slash keeps it on this host
		case c.keys.admit(r) || strings.HasPrefix(r.URL.Path, "/assets/"):
			next.ServeHTTP(w, r)
		default:
			c.fail(w, r, refusal{http.StatusUnauthorized, "Open the link that the console printed when it started. Each start makes a new one."})
		}
	})
}
