// Package telemetry turns the bot's work into Prometheus metrics and OpenTelemetry traces. Neither
// holds what people, models or tools wrote: even an error, which may quote them, is reduced to its kind.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Options are an Observer's parts. All are required.
type Options struct {
	Version string
	// Provider is the main model's API as the GenAI conventions name it, such as "openai".
	Provider string
	Log      *slog.Logger
}

// Observer implements bot.Observer.
type Observer struct {
	*metrics
	// traces is nil unless they are exported.
	traces *traces
}

// New makes an Observer, which exports traces if the OTEL_* variables say where to.
func New(ctx context.Context, options Options) (*Observer, error) {
	traces, err := openTraces(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Observer{newMetrics(options.Version), traces}, nil
}

// Close sends the last spans.
func (o *Observer) Close() {
	if o.traces != nil {
		o.traces.close()
	}
}

func nothing() {}

// Holding implements bot.Observer.
func (o *Observer) Holding(ctx context.Context, thread bot.ThreadID) (context.Context, func()) {
	if o.traces == nil {
		return ctx, nothing
	}
	return o.traces.holding(ctx, thread)
}

// ModelCall implements bot.Observer.
func (o *Observer) ModelCall(ctx context.Context) (context.Context, func(agent.Spent, error)) {
	if o.traces == nil {
		return ctx, o.countModelCall
	}
	ctx, end := o.traces.modelCall(ctx)
	return ctx, func(spent agent.Spent, err error) {
		o.countModelCall(spent, err)
		end(spent, outcomeOf(err))
	}
}

func (o *Observer) countModelCall(spent agent.Spent, err error) {
	model := cmp.Or(spent.Model, unfinished)
	o.modelCalls.WithLabelValues(model, string(outcomeOf(err))).Inc()
	o.modelTime.WithLabelValues(model).Observe(spent.Time.Seconds())
	// A counter panics if it is lowered, and these numbers are the provider's.
	count := func(kind string, tokens int) { o.tokens.WithLabelValues(model, kind).Add(float64(max(tokens, 0))) }
	count("input", spent.Input-spent.CachedInput-spent.CacheWrite)
	count("cached_input", spent.CachedInput)
	count("cache_write", spent.CacheWrite)
	count("output", spent.Output)
	o.cost.WithLabelValues(model).Add(float64(max(spent.Cost, 0)) / 1e6)
}

// ToolCall implements bot.Observer.
func (o *Observer) ToolCall(ctx context.Context, tool *agent.Tool, id agent.CallID) (context.Context, func(bool, error)) {
	began, end := time.Now(), func(outcome) {}
	if o.traces != nil {
		ctx, end = o.traces.toolCall(ctx, tool, id)
	}
	return ctx, func(isError bool, err error) {
		result := outcomeOf(err)
		if result == ok && isError {
			result = toolError
		}
		o.toolCalls.WithLabelValues(tool.Server, o.toolNames.label(tool), string(result)).Inc()
		o.toolTime.WithLabelValues(tool.Server).Observe(time.Since(began).Seconds())
		end(result)
	}
}

// Heard implements bot.Observer.
func (o *Observer) Heard(platform string, waited time.Duration) {
	o.messages.WithLabelValues(platform).Inc()
	o.messageWait.Observe(max(waited, 0).Seconds())
}

// Sent implements bot.Observer.
func (o *Observer) Sent(platform, operation string, err error) {
	o.platformCalls.WithLabelValues(platform, operation, string(outcomeOf(err))).Inc()
}

// Audited implements bot.Observer.
func (o *Observer) Audited(entry bot.AuditEntry, age time.Duration) {
	o.auditEvents.WithLabelValues(string(entry.Event)).Inc()
	if wait := o.approvalWait[entry.Event]; wait != nil {
		wait.Observe(max(age, 0).Seconds())
	}
}

// outcome is how a call ended, as a label's value and as a span's error.type.
type outcome string

const (
	ok        outcome = "ok"
	toolError outcome = "tool_error"
	failed    outcome = "error"
)

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return ok
	case errors.As(err, new(*bot.RateLimitError)):
		return "rate_limited"
	case errors.As(err, new(*bot.RefusedError)):
		return "refused"
	case errors.As(err, new(*agent.SignInNeeded)):
		return "sign_in_needed"
	case errors.Is(err, agent.ErrContextOverflow):
		return "context_overflow"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case errors.Is(err, agent.ErrNotSent):
		return "not_sent"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return failed
}
