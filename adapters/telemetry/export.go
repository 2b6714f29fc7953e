package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// flushTime keeps a dead collector from holding up an exit.
const flushTime = 2 * time.Second

// setting reads one of the exporter's variables. The one for traces wins over the general one.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// openTraces returns nil if traces are not wanted.
func openTraces(ctx context.Context, options Options) (*traces, error) {
	if setting("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil, nil
	}
	// On either mistake the exporter would carry on with a default, and no span would arrive.
	if u, err := url.Parse(setting("ENDPOINT")); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://localhost:4318")
	}
	if protocol := setting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use http/protobuf or http/json, which collectors take on port 4318", protocol)
	}

	// The SDK's own log quotes a header that it cannot parse, so its arguments are dropped.
	otel.SetLogger(funcr.New(func(_, problem string) { options.Log.Warn("an OTEL_* variable is unusable", "problem", problem) },
		funcr.Options{RenderArgsHook: func([]any) []any { return nil }}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { options.Log.Warn("cannot export traces", "error", err) }))

	service, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(attribute.String("service.name", agentName), attribute.String("service.version", options.Version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("set up the export of traces: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &traces{
		tracer: provider.Tracer(agentName), provider: attribute.String("gen_ai.provider.name", options.Provider),
		close: func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
			defer cancel()
			if err := provider.Shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		},
	}, nil
}
