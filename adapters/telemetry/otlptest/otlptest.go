// Package otlptest is a collector on loopback, which decodes traces with OpenTelemetry's own messages.
package otlptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Collector takes OTLP over HTTP at URL.
type Collector struct {
	URL string

	mu    sync.Mutex
	spans []Span
	raw   []byte
}

// Span is a span, with what came around it.
type Span struct {
	*tracepb.Span
	Resource []*commonpb.KeyValue
	Header   http.Header
}

// Value finds an attribute of the span or of its resource, or returns nil.
func (s Span) Value(key string) *commonpb.AnyValue {
	for _, attributes := range [][]*commonpb.KeyValue{s.GetAttributes(), s.Resource} {
		for _, attribute := range attributes {
			if attribute.GetKey() == key {
				return attribute.GetValue()
			}
		}
	}
	return nil
}

// Start starts a Collector that fails the test on a request that it cannot decode.
func Start(t testing.TB) *Collector {
	c := &Collector{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var export collectorpb.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, &export)
		}
		if err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/x-protobuf" {
			t.Errorf("the collector refuses %s at %s: %v", r.Header.Get("Content-Type"), r.URL.Path, err)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw = append(c.raw, body...)
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					c.spans = append(c.spans, Span{span, resource.GetResource().GetAttributes(), r.Header})
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Named gives the spans so far that have this name.
func (c *Collector) Named(name string) (spans []Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, span := range c.spans {
		if span.GetName() == name {
			spans = append(spans, span)
		}
	}
	return spans
}

// Raw is every byte that has arrived.
func (c *Collector) Raw() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.raw)
}
