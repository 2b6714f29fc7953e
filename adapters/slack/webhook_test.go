package slack_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/adapters/slack/slacktest"
	"github.com/countersign/countersign/bot"
)

func overHTTP(o *slack.Options) { o.AppToken, o.SigningSecret = "", slacktest.SigningSecret }

// listenHTTP starts the adapter behind a Request URL. Events sent before Run has begun are retried.
func (r *rig) listenHTTP() {
	server := httptest.NewServer(r.platform.Handler())
	r.Cleanup(server.Close)
	r.fake.SendEventsTo(server.URL)
	r.run()
	for !r.platform.Connected() {
		r.fake.SendEvent(`{"type":"are_you_there"}`)
		r.check(r.fake.WaitAcked(r.ctx))
	}
}

func newHTTPRig(t *testing.T) *rig {
	return newRig(t, slacktest.Options{Minute: 10 * time.Millisecond}, overHTTP)
}

func (r *rig) request(header http.Header, body []byte) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header = header
	r.platform.Handler().ServeHTTP(response, request)
	return response
}

func directMessageEvent(user string) []byte {
	return fmt.Appendf(nil, `{"type":"event_callback","event":{"type":"message","user":%q,"channel":"D1","ts":"1.1","text":"pay"}}`, user)
}

func TestThereIsAHandlerOnlyWithoutSocketMode(t *testing.T) {
	r := newRig(t, slacktest.Options{}, func(o *slack.Options) { o.SigningSecret = slacktest.SigningSecret })
	if r.platform.Handler() != nil || r.newPlatform(overHTTP).Handler() == nil {
		t.Error("wrong handler")
	}
}

func TestTheRequestURLIsVerifiedEvenBeforeRun(t *testing.T) {
	r := newHTTPRig(t)
	body := []byte(`{"type":"url_verification","challenge":"abc"}`)
	if got := r.request(slacktest.Sign(body, time.Now()), body).Body.String(); got != `{"challenge":"abc"}`+"\n" {
		t.Errorf("got %q", got)
	}
	body = directMessageEvent(r.ana)
	if got := r.request(slacktest.Sign(body, time.Now()), body).Code; got != http.StatusServiceUnavailable {
		t.Errorf("an event before Run got %d", got)
	}
}

func TestAnHTTPEventThatWasNotStoredIsRetried(t *testing.T) {
	r := newHTTPRig(t)
	var attempts atomic.Int32
	r.onMessage = func(bot.Incoming) error {
		if attempts.Add(1) == 1 {
			return errors.New("the store is down")
		}
		return nil
	}
	r.listenHTTP()
	r.fake.DM(r.ana, "keep me")
	if got := r.stored(); len(got) != 1 || got[0].Text != "keep me" {
		t.Errorf("got %+v", got)
	}
}

func TestForgedStaleReplayedAndHugeRequestsAreRefused(t *testing.T) {
	r := newHTTPRig(t)
	r.listenHTTP()
	body, huge, now := directMessageEvent(r.ana), bytes.Repeat([]byte(" "), 1<<20+1), time.Now()
	shouted := slacktest.Sign(body, now)
	shouted.Set("X-Slack-Signature", "v0="+strings.ToUpper(shouted.Get("X-Slack-Signature")[3:]))
	for _, c := range []struct {
		name   string
		header http.Header
		body   []byte
		want   int
	}{
		{"unsigned", http.Header{}, body, http.StatusUnauthorized},
		{"altered", slacktest.Sign(body, now), directMessageEvent("U0BOSS"), http.StatusUnauthorized},
		{"stale", slacktest.Sign(body, now.Add(-6*time.Minute)), body, http.StatusUnauthorized},
		{"early", slacktest.Sign(body, now.Add(7*time.Minute)), body, http.StatusUnauthorized},
		{"huge", slacktest.Sign(huge, now), huge, http.StatusRequestEntityTooLarge},
		{"genuine", slacktest.Sign(body, now), body, http.StatusOK},
		{"replayed", slacktest.Sign(body, now), body, http.StatusConflict},
		{"replayed in capitals", shouted, body, http.StatusConflict},
	} {
		if got := r.request(c.header, c.body).Code; got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
	if got := r.stored(); len(got) != 1 || got[0].From != person(r.ana) {
		t.Errorf("stored %+v", got)
	}
}
