// Package wire is what the adapters for models' APIs share: the HTTP exchange, failures and retries,
// portable tool schemas, and the parts of a request that every format needs.
package wire

import (
	"cmp"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/secret"
)

const (
	defaultIdleTimeout = 2 * time.Minute
	defaultRetryDelay  = 500 * time.Millisecond
)

// API names a wire format.
type API string

// The wire formats. The empty API leaves the choice to the adapter.
const (
	Chat      API = "chat"
	Responses API = "responses"
	Anthropic API = "anthropic"
)

// Options describes an endpoint and a model. Only Model is required.
type Options struct {
	Model string
	// BaseURL defaults to the provider's own.
	BaseURL string
	APIKey  string
	API     API

	// MaxOutputTokens, Temperature and ReasoningEffort are sent only when set.
	MaxOutputTokens int
	Temperature     *float64
	ReasoningEffort string

	// IdleTimeout is how long the endpoint may send nothing at all. The default is two minutes.
	IdleTimeout time.Duration
	// RetryDelay is the longest wait before the first retry, and doubles. The default is 500 ms.
	RetryDelay time.Duration
	// HasFallback makes a request give up early, since another model can answer it.
	HasFallback bool
	Log         *slog.Logger
}

// Endpoint is what the models at one base URL share.
type Endpoint struct {
	Options Options
	// Base has no query, which the Doer adds.
	Base     *url.URL
	Doer     *Doer
	Tools    *ToolCache
	scrubber secret.Scrubber
}

// NewEndpoint checks the options and fills in their defaults. The suffixes are what people paste
// after a base URL, and are taken off in turn.
func NewEndpoint(options Options, defaultBaseURL string, suffixes ...string) (*Endpoint, error) {
	if options.Model == "" {
		return nil, errors.New("the model has no name")
	}
	base, err := url.Parse(cmp.Or(options.BaseURL, defaultBaseURL))
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, errors.New("the model's base URL must start with http:// or https://")
	}
	path := strings.TrimRight(base.Path, "/")
	for _, suffix := range suffixes {
		path = strings.TrimSuffix(path, suffix)
	}
	options.IdleTimeout = cmp.Or(options.IdleTimeout, defaultIdleTimeout)
	options.RetryDelay = cmp.Or(options.RetryDelay, defaultRetryDelay)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))

	e := &Endpoint{
		Options: options,
		Base:    &url.URL{Scheme: base.Scheme, User: base.User, Host: base.Host, Path: path},
		Doer:    newDoer(base.RawQuery, options.IdleTimeout),
		Tools:   &ToolCache{Log: options.Log},
	}
	e.scrubber.Add(options.APIKey)
	return e, nil
}

// Origin marks the provider fields that a model at this endpoint made.
func (e *Endpoint) Origin(model string) string { return model + "@" + e.Base.Host + e.Base.Path }

// OutputLimit is the lower of the model's limit and the request's. Zero means that neither has one.
func (e *Endpoint) OutputLimit(request agent.Request) int {
	own, asked := e.Options.MaxOutputTokens, request.MaxOutputTokens
	return min(cmp.Or(own, asked), cmp.Or(asked, own))
}

// Close drops the idle connections.
func (e *Endpoint) Close() { e.Doer.client.CloseIdleConnections() }
