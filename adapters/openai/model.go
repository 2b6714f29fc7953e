// Package openai is an agent.Model for any endpoint that speaks OpenAI's Chat Completions or its
// Responses API. Unless Options.API says which, the endpoint and the model decide.
package openai

import (
	"context"
	"errors"
	"sync/atomic"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// Options describes an endpoint and a model.
type Options = wire.Options

// Model streams answers from one model. It is safe for concurrent use.
type Model struct {
	endpoint *wire.Endpoint
	client   *goopenai.Client
	name     string
	origin   string
	quirks   atomic.Uint32
}

var _ agent.Model = (*Model)(nil)

// New checks the options. It makes no request.
func New(options Options) (*Model, error) {
	endpoint, err := wire.NewEndpoint(options, "https://api.openai.com/v1", "/chat/completions", "/responses")
	if err != nil {
		return nil, err
	}
	endpoint.Tools.Narrow = endpoint.Base.Hostname() == geminiHost
	config := goopenai.DefaultConfig(options.APIKey)
	config.BaseURL, config.HTTPClient = endpoint.Base.String(), eventDoer{endpoint.Doer}
	return (&Model{endpoint: endpoint, client: goopenai.NewClientWithConfig(config)}).WithModel(options.Model), nil
}

// WithModel returns another model at the same endpoint, which shares connections and settings.
// Keep the result: it remembers what its model refuses.
func (m *Model) WithModel(name string) *Model {
	other := &Model{endpoint: m.endpoint, client: m.client, name: name, origin: m.endpoint.Origin(name)}
	other.quirks.Store(uint32(knownQuirks(m.endpoint.Base, name, m.endpoint.Options.API)))
	return other
}

// Close drops the endpoint's idle connections.
func (m *Model) Close() { m.endpoint.Close() }

// Stream implements agent.Model. Its error is ctx's cause, wraps agent.ErrContextOverflow, or is
// an *agent.Notice. onText may be nil.
func (m *Model) Stream(ctx context.Context, request agent.Request, onText func(soFar string)) (agent.Reply, error) {
	return m.endpoint.Ask(ctx, m.name, request, m.begin(request), onText)
}

func (m *Model) begin(request agent.Request) *exchange {
	return &exchange{Model: m, request: request, active: quirks(m.quirks.Load())}
}

// exchange is a wire.Exchange.
type exchange struct {
	*Model
	request agent.Request
	active  quirks
	// referral is the refusal that sent this request to the Responses API.
	referral *wire.Failure
}

// Attempt implements wire.Exchange.
func (x *exchange) Attempt(ctx context.Context, onText func(string)) (agent.Reply, error) {
	if !x.active.overResponses() {
		return x.streamChat(ctx, onText)
	}
	reply, err := x.streamResponses(ctx, onText)
	if failed, ok := errors.AsType[*wire.Failure](err); ok && failed.Kind == wire.WrongURL && x.referral != nil {
		// A gateway passed on the provider's advice, but does not have that API itself.
		x.active |= chatOnly
		return agent.Reply{}, x.referral
	}
	if err == nil && x.referral != nil {
		x.quirks.Or(uint32(responses))
	}
	return reply, err
}
