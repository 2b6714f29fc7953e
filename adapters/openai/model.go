// Package openai is an agent.Model for any endpoint that speaks OpenAI's Chat Completions.
package openai

import (
	"context"
	"errors"
	"sync/atomic"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// Options describes an endpoint and a model. BaseURL defaults to OpenAI's own.
type Options = wire.Options

// Model streams answers from one model. It is safe for concurrent use.
type Model struct {
	endpoint *wire.Endpoint
	client   *goopenai.Client
	name     string
	// origin marks the provider fields that this model made.
	origin string
	quirks atomic.Uint32
}

var _ agent.Model = (*Model)(nil)

// New checks the options. It makes no request.
func New(options Options) (*Model, error) {
	if options.API != "" && options.API != wire.Chat {
		return nil, errors.New("only the chat API is supported at this endpoint")
	}
	endpoint, err := wire.NewEndpoint(options, "https://api.openai.com/v1", "/chat/completions")
	if err != nil {
		return nil, err
	}
	endpoint.Tools.Narrow = endpoint.Base.Hostname() == geminiHost
	config := goopenai.DefaultConfig(options.APIKey)
	config.BaseURL = endpoint.Base.String()
	config.HTTPClient = eventDoer{endpoint.Doer}
	return (&Model{endpoint: endpoint, client: goopenai.NewClientWithConfig(config)}).WithModel(options.Model), nil
}

// WithModel returns another model at the same endpoint, which shares connections and settings.
// Keep the result: it remembers what its model refuses.
func (m *Model) WithModel(name string) *Model {
	other := &Model{endpoint: m.endpoint, client: m.client, name: name, origin: m.endpoint.Origin(name)}
	other.quirks.Store(uint32(knownQuirks(m.endpoint.Base.Hostname(), name)))
	return other
}

// Close drops the endpoint's idle connections.
func (m *Model) Close() { m.endpoint.Close() }

// Stream implements agent.Model. Its error is ctx's cause, wraps agent.ErrContextOverflow, or is
// an *agent.Notice. onText may be nil.
func (m *Model) Stream(ctx context.Context, request agent.Request, onText func(soFar string)) (agent.Reply, error) {
	return m.endpoint.Ask(ctx, m.name, request, m.chat(request), onText)
}

// chatExchange is a wire.Exchange over Chat Completions.
type chatExchange struct {
	*Model
	request agent.Request
	active  quirks
}

func (m *Model) chat(request agent.Request) *chatExchange {
	return &chatExchange{m, request, quirks(m.quirks.Load())}
}
