// Package models makes an agent.Model from settings: it chooses the provider's adapter, keeps
// reasoning out of answers, describes tools in the prompt where it must, and falls back on an outage.
package models

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/countersign/countersign/adapters/anthropic"
	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/adapters/openai"
	"github.com/countersign/countersign/agent"
)

// Options describes a model. Only Name is required.
type Options struct {
	Name string
	// BaseURL defaults to Anthropic's for its API or one of its keys, and otherwise to OpenAI's.
	BaseURL string
	APIKey  string
	// API is "chat", "responses" or "anthropic". Left empty, it follows from the endpoint and the model.
	API string
	// ToolCalls is "native", the default, or "prompt" for a model that has no tool calling.
	ToolCalls string

	MaxOutputTokens int
	Temperature     *float64
	ReasoningEffort string
	// IdleTimeout is how long the endpoint may send nothing at all. The default is two minutes.
	IdleTimeout time.Duration

	// Fallback answers during an outage. If it has no BaseURL and no APIKey, it is at this model's
	// endpoint. It inherits nothing else but Log.
	Fallback *Options
	Log      *slog.Logger
}

// Model is an agent.Model. It is safe for concurrent use.
type Model struct {
	*provider
	name    string
	primary agent.Model
	rest    rest
}

// provider is what the models made by WithModel share.
type provider struct {
	adapter  func(name string) agent.Model
	close    func()
	prompted *wire.ToolCache
	fallback *Model
	log      *slog.Logger
}

var _ agent.Model = (*Model)(nil)

// New checks the options. It makes no request.
func New(options Options) (*Model, error) {
	p := &provider{log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	switch options.ToolCalls {
	case "", "native":
	case "prompt":
		p.prompted = &wire.ToolCache{Log: p.log}
	default:
		return nil, fmt.Errorf("tool_calls must be native or prompt, not %q", options.ToolCalls)
	}
	if err := p.connect(options); err != nil {
		return nil, err
	}
	if options.Fallback != nil {
		second := *options.Fallback
		second.Log = cmp.Or(second.Log, p.log)
		if second.BaseURL == "" && second.APIKey == "" && (second.API == "" || second.isAnthropic() == options.isAnthropic()) {
			second.BaseURL, second.APIKey, second.API = options.BaseURL, options.APIKey, cmp.Or(second.API, options.API)
		}
		var err error
		if p.fallback, err = New(second); err != nil {
			return nil, fmt.Errorf("fallback: %w", err)
		}
	}
	return p.model(options.Name), nil
}

func (o Options) isAnthropic() bool {
	if o.API != "" {
		return wire.API(o.API) == wire.Anthropic
	}
	if o.BaseURL == "" {
		return strings.HasPrefix(o.APIKey, "sk-ant-")
	}
	base, err := url.Parse(o.BaseURL)
	return err == nil && strings.EqualFold(base.Hostname(), anthropic.Host)
}

func (p *provider) connect(o Options) error {
	options := wire.Options{
		Model: o.Name, BaseURL: o.BaseURL, APIKey: o.APIKey, API: wire.API(o.API),
		MaxOutputTokens: o.MaxOutputTokens, Temperature: o.Temperature, ReasoningEffort: o.ReasoningEffort,
		IdleTimeout: o.IdleTimeout, HasFallback: o.Fallback != nil, Log: p.log,
	}
	switch {
	case o.isAnthropic():
		model, err := anthropic.New(options)
		if err != nil {
			return err
		}
		p.adapter, p.close = func(name string) agent.Model { return model.WithModel(name) }, model.Close
	case options.API == "", options.API == wire.Chat, options.API == wire.Responses:
		model, err := openai.New(options)
		if err != nil {
			return err
		}
		p.adapter, p.close = func(name string) agent.Model { return model.WithModel(name) }, model.Close
	default:
		return fmt.Errorf("api must be chat, responses or anthropic, not %q", o.API)
	}
	return nil
}

func (p *provider) model(name string) *Model {
	var primary agent.Model = withoutThoughts{p.adapter(name)}
	if p.prompted != nil {
		primary = promptedTools{primary, p.prompted}
	}
	return &Model{provider: p, name: name, primary: primary}
}

// WithModel returns another model at the same endpoint, which shares connections, settings and the
// fallback. Keep the result: it remembers what its model refuses, and when it was down.
func (m *Model) WithModel(name string) *Model { return m.model(name) }

// Close drops idle connections, also those of the models from WithModel.
func (m *Model) Close() {
	m.close()
	if m.fallback != nil {
		m.fallback.Close()
	}
}

// Stream implements agent.Model. Its error is ctx's cause, wraps agent.ErrContextOverflow, or is
// an *agent.Notice. onText may be nil.
func (m *Model) Stream(ctx context.Context, request agent.Request, onText func(soFar string)) (agent.Reply, error) {
	if m.fallback == nil {
		return m.primary.Stream(ctx, request, onText)
	}
	return m.streamWithFallback(ctx, request, onText)
}

// showing passes on the part of a growing text that people may see, whenever that part changes.
func showing(visible func(string) string, onText func(string)) func(string) {
	if onText == nil {
		return nil
	}
	shown := ""
	return func(soFar string) {
		if text := visible(soFar); text != shown && text != "" {
			shown = text
			onText(text)
		}
	}
}
