package telemetry

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/countersign/countersign/adapters/telemetry/otlptest"
)

func TestSpansFollowTheConventionsAndQuoteNothing(t *testing.T) {
	collector := otlptest.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20key")
	t.Setenv("OTEL_SERVICE_NAME", "helpdesk")
	observer := open(t, io.Discard)
	work(t.Context(), observer)
	observer.Close()

	var root otlptest.Span
	for i, want := range []struct {
		name       string
		kind       tracepb.Span_SpanKind
		attributes []attribute.KeyValue
	}{
		{"invoke_agent countersign", tracepb.Span_SPAN_KIND_INTERNAL, []attribute.KeyValue{
			semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName("countersign"), semconv.GenAIConversationID("slack:C1:1"),
			semconv.ServiceName("helpdesk"), semconv.ServiceVersion("v1.2.3"),
		}},
		{"chat small", tracepb.Span_SPAN_KIND_CLIENT, []attribute.KeyValue{
			semconv.GenAIOperationNameChat, semconv.GenAIProviderNameOpenAI, semconv.GenAIRequestModel("small"), semconv.GenAIUsageInputTokens(100),
			semconv.GenAIUsageCacheReadInputTokens(60), semconv.GenAIUsageCacheCreationInputTokens(10), semconv.GenAIUsageOutputTokens(7),
		}},
		{"tools/call refund", tracepb.Span_SPAN_KIND_CLIENT, []attribute.KeyValue{
			semconv.McpMethodNameToolsCall, semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName("refund"), semconv.GenAIToolCallID("call1"),
			semconv.ErrorTypeKey.String("tool_error"),
		}},
		{"execute_tool contact", tracepb.Span_SPAN_KIND_INTERNAL, []attribute.KeyValue{semconv.GenAIOperationNameExecuteTool}},
		{"chat", tracepb.Span_SPAN_KIND_CLIENT, []attribute.KeyValue{semconv.ErrorTypeKey.String("error")}},
	} {
		spans := collector.Named(want.name)
		if len(spans) != 1 {
			t.Fatalf("there are %d spans named %q", len(spans), want.name)
		}
		span := spans[0]
		if i == 0 {
			root = span
		} else if !bytes.Equal(span.GetParentSpanId(), root.GetSpanId()) || !bytes.Equal(span.GetTraceId(), root.GetTraceId()) {
			t.Errorf("%s is not under the thread's span", want.name)
		}
		if failed := span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR; span.GetKind() != want.kind || failed != (span.Value("error.type") != nil) {
			t.Errorf("%s has kind %v and status %v", want.name, span.GetKind(), span.GetStatus())
		}
		for _, a := range want.attributes {
			got := span.Value(string(a.Key))
			if a.Value != attribute.StringValue(got.GetStringValue()) && a.Value != attribute.Int64Value(got.GetIntValue()) {
				t.Errorf("%s has %s = %v, want %v", want.name, a.Key, got, a.Value.AsInterface())
			}
		}
	}
	if root.Header.Get("Authorization") != "Bearer key" || strings.Contains(collector.Raw(), "PRIVATE") {
		t.Errorf("the collector got %v and %q", root.Header, collector.Raw())
	}
}

func TestTracesAreOffUnlessAskedFor(t *testing.T) {
	if observer := open(t, io.Discard); observer.traces != nil {
		t.Error("traces are on with no endpoint")
	}
	for name, value := range map[string]string{"OTEL_SDK_DISABLED": "TRUE", "OTEL_TRACES_EXPORTER": "none"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", otlptest.Start(t).URL)
			t.Setenv(name, value)
			if observer := open(t, io.Discard); observer.traces != nil {
				t.Error("traces are on")
			}
		})
	}
}

func TestSettingsThatWouldLoseEverySpanAreRefused(t *testing.T) {
	for name, value := range map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": "localhost:4318", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", otlptest.Start(t).URL)
			t.Setenv(name, value)
			if _, err := New(t.Context(), options(io.Discard)); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTroubleWithTheCollectorIsLoggedWithoutItsKey(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL+"/wrong")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer PRIVATE")
	var log strings.Builder
	observer := open(t, &log)
	work(t.Context(), observer)
	observer.Close()
	if text := log.String(); !strings.Contains(text, "404") || !strings.Contains(text, "headers") || strings.Contains(text, "PRIVATE") {
		t.Errorf("the log has:\n%s", text)
	}
}
