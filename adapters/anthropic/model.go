// Package anthropic is an agent.Model for Anthropic's Messages API, which has the prompt caching that
// its OpenAI-compatible endpoint lacks.
package anthropic

import (
	"context"
	"sync/atomic"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/countersign/countersign/adapters/models/wire"
	"github.com/countersign/countersign/agent"
)

// Host is where Anthropic serves its API.
const Host = "api.anthropic.com"

// Model streams answers from one model. It is safe for concurrent use.
type Model struct {
	endpoint *wire.Endpoint
	client   *sdk.MessageService
	name     string
	origin   string
	quirks   atomic.Uint32
}

var _ agent.Model = (*Model)(nil)

// New checks the options. It makes no request.
func New(options wire.Options) (*Model, error) {
	endpoint, err := wire.NewEndpoint(options, "https://"+Host, "/messages", "/v1")
	if err != nil {
		return nil, err
	}
	if options.Temperature != nil {
		endpoint.Options.Log.Warn("Anthropic's API takes no temperature, so model.temperature is left out")
	}
	// sdk.NewClient would take keys, headers and an address from the environment and the home folder,
	// and the sdk.Client type would link every other service into the binary.
	client := &sdk.MessageService{Options: []option.RequestOption{
		option.WithBaseURL(endpoint.Base.String()),
		option.WithAPIKey(options.APIKey),
		option.WithHTTPClient(endpoint.Doer),
		option.WithMaxRetries(0),
		option.WithoutOpenTelemetry(),
	}}
	return (&Model{endpoint: endpoint, client: client}).WithModel(options.Model), nil
}

// WithModel returns another model at the same endpoint, which shares connections and settings.
// Keep the result: it remembers what its model refuses.
func (m *Model) WithModel(name string) *Model {
	return &Model{endpoint: m.endpoint, client: m.client, name: name, origin: m.endpoint.Origin(name)}
}

// Close drops the endpoint's idle connections.
func (m *Model) Close() { m.endpoint.Close() }

// Stream implements agent.Model. Its error is ctx's cause, wraps agent.ErrContextOverflow, or is
// an *agent.Notice. onText may be nil.
func (m *Model) Stream(ctx context.Context, request agent.Request, onText func(soFar string)) (agent.Reply, error) {
	return m.endpoint.Ask(ctx, m.name, request, &exchange{m, request, quirks(m.quirks.Load())}, onText)
}

// exchange is a wire.Exchange.
type exchange struct {
	*Model
	request agent.Request
	active  quirks
}
