package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"time"
)

const (
	startPath    = "/oauth/start/"
	callbackPath = "/oauth/callback"
	documentPath = "/oauth/client.json"
)

// page has either a Ticket to confirm or a Text.
type page struct {
	Title, Text string
	Ticket      *ticket
	Browser     string
}

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{.Title}}</title>
<style>:root{color-scheme:light dark}body{font:1.05rem/1.5 system-ui;max-width:32rem;margin:4rem auto;padding:0 1rem}button{font:inherit;padding:.5rem 1.5rem}</style>
<h1>{{.Title}}</h1>
{{with .Ticket}}{{if .Person}}
<p>Countersign will use your {{.Server}} account whenever this chat account asks it to:</p>
<p><b><bdi>{{.Name}}</bdi></b> <code>{{.Person}}</code></p>
<p>Go on only if that is you and you asked for this link. If someone else sent it, close this page.</p>
{{else}}
<p>Countersign will use your {{.Server}} account for <b>everyone</b> who talks to it. Go on only if you made this link yourself.</p>
{{end}}<form method="post"><input type="hidden" name="browser" value="{{$.Browser}}"><button>Continue</button></form>
{{else}}<p>{{.Text}}</p>{{end}}
</html>`))

// Handler serves everything under /oauth/.
func (b *Broker) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+startPath+"{ticket}", b.step(b.confirm))
	mux.HandleFunc("POST "+startPath+"{ticket}", b.step(b.start))
	mux.HandleFunc("GET "+callbackPath, b.step(b.callback))
	mux.HandleFunc("GET "+documentPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(b.metadata(b.address(documentPath), authNone)) // the reader has left
	})
	return mux
}

// step shows the page that serve returns, or its error.
func (b *Broker) step(serve func(http.ResponseWriter, *http.Request) (*page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "no-referrer")
		r.Body = http.MaxBytesReader(w, r.Body, 1<<10)
		// A browser that leaves must not cut short a step that cannot be repeated.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
		defer cancel()
		shown, err := serve(w, r.WithContext(ctx))
		if err != nil {
			reason := b.Secrets.Scrub(err.Error())
			switch {
			case errors.Is(err, errSpent):
				w.WriteHeader(http.StatusGone)
			case errors.Is(err, errOtherBrowser):
				w.WriteHeader(http.StatusForbidden)
			default:
				b.Log.Warn("MCP sign-in failed", "reason", reason)
				w.WriteHeader(http.StatusBadGateway)
			}
			shown = &page{Title: "Not signed in", Text: "That did not work: " + reason + "."}
		}
		if shown != nil {
			_ = pageTemplate.Execute(w, shown) // the reader has left
		}
	}
}

func (b *Broker) cookieName() string {
	if b.isHTTPS() {
		return "__Host-countersign-browser" // which a neighbouring host cannot set
	}
	return "countersign-browser"
}

func (b *Broker) cookie(r *http.Request) string {
	if cookie, err := r.Cookie(b.cookieName()); err == nil {
		return cookie.Value
	}
	return ""
}

// openLink refuses a link that is known to be spent. Only spend can be sure that it is not.
func (b *Broker) openLink(r *http.Request) (*ticket, Account, error) {
	t, account, err := b.redeem(startPath, r.PathValue("ticket"))
	if err != nil {
		return nil, account, err
	}
	started, err := account.startedFlow(r.Context(), t)
	if started != nil {
		err = errSpent
	}
	return t, account, err
}

// confirm changes nothing, because chat platforms and mail filters open links too.
func (b *Broker) confirm(w http.ResponseWriter, r *http.Request) (*page, error) {
	t, _, err := b.openLink(r)
	if err != nil {
		return nil, err
	}
	value := cmp.Or(b.cookie(r), rand.Text())
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure wherever the address allows it
		Name: b.cookieName(), Value: value, Path: "/", MaxAge: int(2 * LinkTime / time.Second),
		Secure: b.isHTTPS(), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
	return &page{Title: "Sign in to " + t.Server, Ticket: t, Browser: digest(value)}, nil
}

// start takes a form only from our own page, so no other site can skip the warning on it.
func (b *Broker) start(w http.ResponseWriter, r *http.Request) (*page, error) {
	t, account, err := b.openLink(r)
	if err != nil {
		return nil, err
	}
	browser := digest(b.cookie(r))
	if b.cookie(r) == "" || r.PostFormValue("browser") != browser {
		return nil, errOtherBrowser
	}
	next, err := account.begin(r.Context(), t, browser)
	if err != nil {
		return nil, failed(t, err)
	}
	http.Redirect(w, r, next, http.StatusSeeOther) //nolint:gosec // the page of the server's own issuer
	return nil, nil
}

func (b *Broker) callback(_ http.ResponseWriter, r *http.Request) (*page, error) {
	answer := r.URL.Query()
	t, account, err := b.redeem(callbackPath, answer.Get("state"))
	if err != nil {
		return nil, err
	}
	resume, err := account.finish(r.Context(), t, digest(b.cookie(r)), answer)
	if err != nil {
		return nil, failed(t, err)
	}
	b.Log.Info("Signed in to an MCP server", "server", t.Server, "person", t.Person)
	done := &page{Title: "Signed in to " + t.Server, Text: "You can close this page."}
	if err := b.SignedIn(r.Context(), resume, t.Server, t.Person); err != nil {
		b.Log.Error("Cannot resume a request after its sign-in", "server", t.Server, "error", err)
		done.Text = "Your request did not go on by itself, so please ask again."
	}
	return done, nil
}

func failed(t *ticket, err error) error { return fmt.Errorf("%s: %w", t.Server, err) }
