package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const (
	agentName = "countersign"
	operation = attribute.Key("gen_ai.operation.name")
)

// traces makes spans by OpenTelemetry's conventions for GenAI and for MCP.
type traces struct {
	tracer   trace.Tracer
	provider attribute.KeyValue
	close    func()
}

func (t *traces) holding(ctx context.Context, thread bot.ThreadID) (context.Context, func()) {
	ctx, span := t.tracer.Start(ctx, "invoke_agent "+agentName, trace.WithAttributes(
		operation.String("invoke_agent"), t.provider,
		attribute.String("gen_ai.agent.name", agentName), attribute.String("gen_ai.conversation.id", string(thread)),
	))
	return ctx, func() { span.End() }
}

func (t *traces) modelCall(ctx context.Context) (context.Context, func(agent.Spent, outcome)) {
	ctx, span := t.tracer.Start(ctx, "chat", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(operation.String("chat"), t.provider))
	return ctx, func(spent agent.Spent, result outcome) {
		// With a fallback, which model was asked is known only now.
		if spent.Model != "" {
			span.SetName("chat " + spent.Model)
			span.SetAttributes(attribute.String("gen_ai.request.model", spent.Model))
		}
		span.SetAttributes(
			attribute.Int("gen_ai.usage.input_tokens", spent.Input),
			attribute.Int("gen_ai.usage.cache_read.input_tokens", spent.CachedInput),
			attribute.Int("gen_ai.usage.cache_creation.input_tokens", spent.CacheWrite),
			attribute.Int("gen_ai.usage.output_tokens", spent.Output),
			attribute.Float64("countersign.cost", float64(spent.Cost)/1e6),
		)
		end(span, result)
	}
}

func (t *traces) toolCall(ctx context.Context, tool *agent.Tool, id agent.CallID) (context.Context, func(outcome)) {
	name, kind, attributes := "execute_tool", trace.SpanKindInternal, []attribute.KeyValue{
		operation.String("execute_tool"), attribute.String("gen_ai.tool.name", tool.Name), attribute.String("gen_ai.tool.call.id", string(id)),
		attribute.String("countersign.tool.server", tool.Server), attribute.Bool("countersign.tool.read_only", tool.ReadOnly),
	}
	if tool.Server != agent.BuiltinServer {
		name, kind = "tools/call", trace.SpanKindClient
		attributes = append(attributes, attribute.String("mcp.method.name", name))
	}
	ctx, span := t.tracer.Start(ctx, name+" "+tool.Name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	return ctx, func(result outcome) { end(span, result) }
}

func end(span trace.Span, result outcome) {
	if result != ok {
		span.SetAttributes(attribute.String("error.type", string(result)))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
