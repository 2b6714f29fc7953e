// Package openai is an agent.Model for any endpoint that speaks OpenAI's Chat Completions.
//
// Retries, failures, the HTTP exchange and portable schemas know no wire format. Only chat_*.go do,
// so another format needs an encoder and an assembler of its own and nothing else.
package openai

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/secret"
)

const (
	defaultBaseURL     = "https://api.openai.com/v1"
	defaultIdleTimeout = 2 * time.Minute
	defaultRetryDelay  = 500 * time.Millisecond

	maxAttempts = 4
	// maxStalls is lower, since each one has already cost a whole idle timeout.
	maxStalls = 2
	// maxRetryAfter is the longest that a person is kept waiting on a provider's word.
	maxRetryAfter = time.Minute
)

// Options describes an endpoint and a model. Only Model is required.
type Options struct {
	Model string
	// BaseURL defaults to OpenAI's own.
	BaseURL string
	APIKey  string

	// MaxOutputTokens, Temperature and ReasoningEffort are sent only when set.
	MaxOutputTokens int
	Temperature     *float64
	ReasoningEffort string

	// IdleTimeout is how long the endpoint may send nothing at all. The default is two minutes.
	IdleTimeout time.Duration
	// RetryDelay is the longest wait before the first retry, and doubles. The default is 500 ms.
	RetryDelay time.Duration
	Log        *slog.Logger
}

// Model streams answers from one model. It is safe for concurrent use.
type Model struct {
	*endpoint
	name string
	// origin marks the provider fields that this model made.
	origin string
	quirks atomic.Uint32
}

// endpoint is what the models at one base URL share.
type endpoint struct {
	options  Options
	base     *url.URL
	client   *goopenai.Client
	doer     *doer
	tools    *toolCache
	scrubber secret.Scrubber
}

var _ agent.Model = (*Model)(nil)

// New checks the options. It makes no request.
func New(options Options) (*Model, error) {
	if options.Model == "" {
		return nil, errors.New("the model has no name")
	}
	base, err := url.Parse(cmp.Or(options.BaseURL, defaultBaseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the model's base URL must start with http:// or https://")
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions")
	options.IdleTimeout = cmp.Or(options.IdleTimeout, defaultIdleTimeout)
	options.RetryDelay = cmp.Or(options.RetryDelay, defaultRetryDelay)
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}

	e := &endpoint{
		options: options,
		base:    base,
		doer:    newDoer(base.RawQuery, options.IdleTimeout),
		tools:   &toolCache{log: options.Log, narrow: base.Hostname() == geminiHost},
	}
	e.scrubber.Add(options.APIKey)
	config := goopenai.DefaultConfig(options.APIKey)
	config.BaseURL = (&url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host, Path: base.Path}).String()
	config.HTTPClient = e.doer
	e.client = goopenai.NewClientWithConfig(config)
	return e.model(options.Model), nil
}

// WithModel returns another model at the same endpoint, which shares connections and settings.
// Keep the result: it remembers what its model refuses.
func (m *Model) WithModel(name string) *Model { return m.model(name) }

func (e *endpoint) model(name string) *Model {
	m := &Model{endpoint: e, name: name, origin: name + "@" + e.base.Host + e.base.Path}
	m.quirks.Store(uint32(knownQuirks(e.base.Hostname(), name)))
	return m
}

// Close drops the endpoint's idle connections.
func (m *Model) Close() { m.doer.client.CloseIdleConnections() }

// Stream implements agent.Model. Its error is ctx's cause, wraps agent.ErrContextOverflow, or is
// an *agent.Notice. onText may be nil.
func (m *Model) Stream(ctx context.Context, request agent.Request, onText func(soFar string)) (agent.Reply, error) {
	active := quirks(m.quirks.Load())
	for attempts, stalls := 0, 0; ; {
		reply, err := m.streamChat(ctx, request, active, onText)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return agent.Reply{}, context.Cause(ctx)
		}
		failed := m.asFailure(err)
		if remedy := m.remedy(failed, request, active); remedy != 0 {
			m.options.Log.Warn("the model refused a request, so it is sent in another form",
				"model", m.name, "change", remedy.String(), "error", failed)
			active |= remedy
			m.quirks.Or(uint32(remedy &^ withoutImages))
			continue
		}

		attempts++
		if failed.kind == stalled {
			stalls++
		}
		if !failed.kind.transient() || attempts == maxAttempts || stalls == maxStalls || failed.retryAfter > maxRetryAfter {
			return agent.Reply{}, failed.forPeople(m.name)
		}
		delay := failed.retryAfter + backoff(m.options.RetryDelay, attempts)
		m.options.Log.Warn("a model request failed and will be retried", "model", m.name, "delay", delay, "error", failed)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return agent.Reply{}, context.Cause(ctx)
		}
	}
}

// backoff is jittered, so that threads which failed together do not return together.
func backoff(first time.Duration, attempts int) time.Duration {
	half := first << (attempts - 1) / 2
	return half + rand.N(half+1) //nolint:gosec // jitter needs no secrecy
}
