package slack

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"

	"github.com/countersign/countersign/bot"
)

const (
	maxRequestBody = 1 << 20
	// replayWindow is how long a signature is valid: five minutes either side of its timestamp.
	replayWindow = 10 * time.Minute
)

var errNotListening = errors.New("not listening")

type webhook struct {
	signatures *memo[struct{}]

	// mu is held for reading while a request enters the intake, which is nil outside Run.
	mu     sync.RWMutex
	intake *intake
}

// Handler serves the Request URL of both Event Subscriptions and Interactivity, at any path. It is
// nil unless there is a signing secret and no app token. Outside Run it answers 503, and Slack retries.
func (p *Platform) Handler() http.Handler {
	if p.options.AppToken != "" || p.options.SigningSecret == "" {
		return nil
	}
	return http.HandlerFunc(p.serveRequest)
}

func (p *Platform) runWebhook(ctx context.Context, receiver bot.Receiver) {
	in := p.newIntake(ctx, receiver)
	p.setIntake(in)
	<-ctx.Done()
	p.setIntake(nil)
	in.drain()
}

func (p *Platform) setIntake(in *intake) {
	p.webhook.mu.Lock()
	defer p.webhook.mu.Unlock()
	p.webhook.intake = in
	p.connected.Store(in != nil)
}

func (p *Platform) serveRequest(w http.ResponseWriter, r *http.Request) {
	body, status := p.verify(w, r)
	if status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	// Hex digits verify in either case, so a replay could otherwise pass as a new signature.
	signature := strings.ToLower(r.Header.Get("X-Slack-Signature"))
	if !p.webhook.signatures.put(signature, struct{}{}) {
		http.Error(w, "this request was already received", http.StatusConflict)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	var probe struct{ Type, Challenge string }
	if json.Unmarshal(body, &probe) == nil && probe.Type == slackevents.URLVerification {
		_ = json.NewEncoder(w).Encode(struct {
			Challenge string `json:"challenge"`
		}{probe.Challenge})
		return
	}
	response, err := p.receive(r.Context(), body)
	if err != nil {
		p.webhook.signatures.forget(signature) // a retry within the second is signed the same
		http.Error(w, "not stored", http.StatusServiceUnavailable)
	} else if response != nil {
		_ = json.NewEncoder(w).Encode(response)
	}
}

func (p *Platform) verify(w http.ResponseWriter, r *http.Request) (body []byte, status int) {
	if r.Method != http.MethodPost {
		return nil, http.StatusMethodNotAllowed
	}
	verifier, err := slack.NewSecretsVerifier(r.Header, p.options.SigningSecret)
	if err != nil {
		return nil, http.StatusUnauthorized
	}
	body, err = io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, maxRequestBody), &verifier))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, http.StatusRequestEntityTooLarge
	}
	if err != nil || verifier.Ensure() != nil {
		return nil, http.StatusUnauthorized
	}
	return body, http.StatusOK
}

// receive returns once the payload is stored. The body says what it is, because Content-Type is not signed.
func (p *Platform) receive(ctx context.Context, body []byte) (*slack.ViewSubmissionResponse, error) {
	var response *slack.ViewSubmissionResponse
	stored := make(chan error, 1)
	done := func(answer *slack.ViewSubmissionResponse, err error) {
		response = answer
		stored <- err
	}
	p.webhook.mu.RLock()
	switch in := p.webhook.intake; {
	case in == nil:
		done(nil, errNotListening)
	case json.Valid(body):
		in.event(ctx, body, done)
	default:
		form, _ := url.ParseQuery(string(body)) // a payload that is missing is reported as unreadable
		in.interaction(ctx, []byte(form.Get("payload")), done)
	}
	p.webhook.mu.RUnlock()
	err := <-stored
	return response, err
}
