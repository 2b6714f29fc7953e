package sendonce

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestServerThatOffersHTTP2IsSpokenToInHTTP1(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	for want, protocols := range map[string]*http.Protocols{"HTTP/2.0": nil, "HTTP/1.1": Protocols()} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, Protocols: protocols}}
		response, err := client.Post(server.URL, "text/plain", nil)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.Proto != want {
			t.Errorf("got %s, want %s", response.Proto, want)
		}
	}
}
