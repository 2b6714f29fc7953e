package outreach

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const webhookKey = "a key of thirty-two bytes, about"

func webhookWorld(t *testing.T, handler http.HandlerFunc) (*world, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	contact := Contact{Webhook: server.URL + "/private-path", Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(webhookKey))}
	return newWorld(t, Options{Contacts: map[string]Contact{"owner": contact}}), server
}

func TestAWebhookIsSignedAndNamesTheRequester(t *testing.T) {
	w, _ := webhookWorld(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(webhookKey))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if got := r.Header.Get("Webhook-Signature"); got != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("the signature %q is wrong", got)
		}
		if !strings.HasSuffix(string(body), `"data":{"recipient":"owner","subject":"Hi","message":"hi","requester":{"id":"slack:U1","name":"Requester"}}}`) {
			t.Errorf("got %s", body)
		}
	})
	if got := outcome(w.send("contact", note("Hi", "hi"))); got != "sent" {
		t.Error(got)
	}
}

func TestAWebhookIsNeverPostedTwice(t *testing.T) {
	const hangUp = 0
	for status, want := range map[int]string{204: "sent", 302: "unknown", 307: "unknown", 403: "refused", 503: "unknown", hangUp: "unknown"} {
		var requests atomic.Int32
		w, server := webhookWorld(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1); status == hangUp {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		})
		if got := outcome(w.send("contact", note("Hi", "hi"))); got != want || requests.Load() != 1 {
			t.Errorf("%d: %s after %d requests, want %s", status, got, requests.Load(), want)
		}
		server.Close()
		if result, err := w.send("contact", note("Hi", "hi")); outcome(result, err) != "not sent" || strings.Contains(err.Error(), "private-path") {
			t.Errorf("with the server gone: %v", err)
		}
	}
}
