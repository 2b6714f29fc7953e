package outreach

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/internal/sendonce"
)

// webhookCourier posts events signed as the Standard Webhooks specification says.
type webhookCourier struct {
	url    string
	signer *standardwebhooks.Webhook
}

type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		letter
		Requester agent.Person `json:"requester"`
	} `json:"data"`
}

func newWebhookCourier(address, secret string) (webhookCourier, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return webhookCourier{}, errors.New("its webhook is not a valid http:// or https:// address")
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return webhookCourier{}, errors.New(`its secret must be base64, such as "whsec_" followed by the output of "openssl rand -base64 32"`)
	}
	return webhookCourier{address, signer}, nil
}

func (c webhookCourier) plan(_ context.Context, call agent.Invocation, letter letter) (sendFunc, error) {
	return func(ctx context.Context) error {
		e := event{Type: "contact.message", Timestamp: time.Now().UTC()}
		e.Data.letter, e.Data.Requester = letter, call.Requester
		request, err := c.signedRequest(ctx, e)
		if err != nil {
			return notSent(err)
		}
		return postOnce(request)
	}, nil
}

func (c webhookCourier) signedRequest(ctx context.Context, e event) (*http.Request, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	id := "msg_" + rand.Text()
	signed, err := c.signer.Sign(id, e.Timestamp, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(e.Timestamp.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signed)
	return request, nil
}

var webhookClient = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, Protocols: sendonce.Protocols()},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       sendTimeout,
}

func postOnce(request *http.Request) error {
	request.GetBody = nil // without it, net/http cannot send the body again
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := webhookClient.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil {
		err = fmt.Errorf("post to the webhook: %w", errors.Unwrap(err)) // the outer error quotes the URL
		if !connected.Load() {
			return notSent(err)
		}
		return err
	}
	_ = response.Body.Close()
	answered := fmt.Errorf("the webhook answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 4:
		return refusal{answered}
	}
	return answered
}
