package slack

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/internal/sendonce"
)

const (
	callTimeout = 30 * time.Second
	// defaultRetryAfter stands in when Slack limits a call without saying for how long.
	defaultRetryAfter = time.Second

	minRedialPause = 100 * time.Millisecond
	maxRedialPause = 10 * time.Second
)

// transport is slack-go's HTTP client. The library's own has no timeout and two idle connections,
// misses a 429 without Retry-After, and redials a refused socket in a tight loop.
type transport struct {
	client *http.Client

	mu          sync.Mutex
	lastDial    time.Time
	redialPause time.Duration
}

func newTransport() *transport {
	return &transport{client: &http.Client{
		Timeout: callTimeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			Protocols:           sendonce.Protocols(),
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     90 * time.Second,
		},
	}}
}

func (t *transport) Do(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/apps.connections.open") && !sleep(request.Context(), t.nextDial()) {
		return nil, request.Context().Err()
	}
	response, err := t.client.Do(request)
	if err != nil || response.StatusCode != http.StatusTooManyRequests {
		return response, err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is reused
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return nil, &slack.RateLimitedError{RetryAfter: max(time.Duration(seconds)*time.Second, defaultRetryAfter)}
}

// nextDial says how long to wait: not at all after a socket that lasted, and ever longer after those that did not.
func (t *transport) nextDial() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	since := time.Since(t.lastDial)
	t.redialPause = min(max(2*t.redialPause, minRedialPause), maxRedialPause)
	if since > maxRedialPause {
		t.redialPause = 0
	}
	wait := max(t.redialPause-since, 0)
	t.lastDial = time.Now().Add(wait)
	return wait
}

// errEmptyAnswer covers "ok": false without a code, which slack-go takes for success.
var errEmptyAnswer = errors.New("slack answered with neither a result nor an error")

// translate turns slack-go's errors into the bot's. What it leaves alone may have taken effect.
func translate(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &bot.RateLimitError{Wait: limited.RetryAfter}
	}
	answer, ok := errors.AsType[slack.SlackErrorResponse](err)
	if !ok {
		return err
	}
	switch answer.Err {
	case "ratelimited", "rate_limited":
		return &bot.RateLimitError{Wait: defaultRetryAfter}
	case "internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org":
		return err
	}
	if answer.Needed != "" {
		return &bot.RefusedError{Reason: answer.Err + " (the app needs " + answer.Needed + ")"}
	}
	return &bot.RefusedError{Reason: answer.Err}
}

// refused reports whether a call surely had no effect and would fail again.
func refused(err error) bool {
	_, ok := errors.AsType[*bot.RefusedError](translate(err))
	return ok
}

// retryAfter is how long a rate limit lasts, and 0 for any other error.
func retryAfter(err error) time.Duration {
	if limited, ok := errors.AsType[*bot.RateLimitError](translate(err)); ok {
		return limited.Wait
	}
	return 0
}

// hasCode reports whether an untranslated error is one of Slack's with any of these codes.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[slack.SlackErrorResponse](err)
	return ok && slices.Contains(codes, answer.Err)
}
