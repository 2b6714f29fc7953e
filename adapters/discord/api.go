package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/bot"
)

const (
	apiVersion     = "10"
	requestTimeout = time.Minute
	// lookupPatience is how long a read waits out rate limits before it reports one.
	lookupPatience = 3 * time.Second
)

// api makes one attempt at a REST call through discordgo. Left alone, the library would use v9 at an
// address fixed for the whole process, resend a POST after a 502, sleep through rate limits whatever
// the context says, keep a bucket for every URL for ever, and put interaction tokens in its errors.
type api struct {
	base    *url.URL
	prefix  string
	session *discordgo.Session
	// plain shares the session's connections but has no rate limits.
	plain *http.Client
}

func newAPI(address, token string) (*api, error) {
	prefix := strings.TrimSuffix(strings.TrimRight(address, "/"), "/v"+apiVersion) + "/v" + apiVersion + "/"
	base, err := url.Parse(prefix)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("discord: api_url must be an http or https address, such as " + DefaultAPIURL)
	}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 128,
		MaxConnsPerHost:     128,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	session := newSession("Bot " + token)
	session.Client = &http.Client{Transport: newRateLimits(transport, base.Path), CheckRedirect: noRedirects}
	return &api{base, prefix, session, &http.Client{Transport: transport, CheckRedirect: noRedirects}}, nil
}

// newSession turns off all that discordgo would do unasked.
func newSession(token string) *discordgo.Session {
	session, _ := discordgo.New(token) // it never fails
	session.MaxRestRetries = 0
	session.ShouldRetryOnRateLimit = false
	session.ShouldReconnectOnError = false
	session.StateEnabled = false
	session.Compress = false
	session.SyncEvents = true
	session.LogLevel = discordgo.LogError - 1 // it logs to the process's logger, payloads included
	return session
}

// call sends body as JSON and decodes the answer into result. Either may be nil.
func (a *api) call(ctx context.Context, method, path string, body, result any) error {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	answer, err := a.send(ctx, method, path, "application/json", encoded)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

func (a *api) send(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A bucket that is used once never sleeps, queues or leaks. rateLimits does its job.
	bucket := discordgo.NewRatelimiter().LockBucket("")
	answer, err := a.session.RequestWithLockedBucket(method, a.prefix+path, contentType, body, bucket, 0, discordgo.WithContext(ctx))
	if err != nil {
		return nil, translate(err)
	}
	return answer, nil
}

// get reads something, waiting out short rate limits.
func get[T any](ctx context.Context, a *api, path string) (T, error) {
	giveUp := time.Now().Add(lookupPatience)
	for {
		var result T
		err := a.call(ctx, http.MethodGet, path, nil, &result)
		limit, limited := errors.AsType[*bot.RateLimitError](err)
		if !limited || time.Now().Add(limit.Wait).After(giveUp) || !sleep(ctx, limit.Wait) {
			return result, err
		}
	}
}

// refusal is a bot.RefusedError that remembers Discord's codes.
type refusal struct {
	*bot.RefusedError
	status, code int
}

func (r *refusal) Unwrap() error { return r.RefusedError }

func translate(err error) error {
	rest, answered := errors.AsType[*discordgo.RESTError](err)
	if !answered {
		return withoutURL(err)
	}
	status := rest.Response.StatusCode
	if status < 400 || status >= 500 || status == http.StatusRequestTimeout {
		return fmt.Errorf("discord answered HTTP %d", status)
	}
	detail := cmp.Or(rest.Message, &discordgo.APIErrorMessage{})
	reason := fmt.Sprintf("%s (%d)", cmp.Or(detail.Message, http.StatusText(status)), cmp.Or(detail.Code, status))
	return &refusal{&bot.RefusedError{Reason: reason}, status, detail.Code}
}

// withoutURL drops the address from a transport error: it may hold a token or a signature.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func hasCode(err error, codes ...int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(codes, r.code)
}

func isUnauthorized(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == http.StatusUnauthorized
}

func isRefused(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}
