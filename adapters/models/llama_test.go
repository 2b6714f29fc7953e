package models

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mt "github.com/countersign/countersign/adapters/models/modeltest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/internal/testtools"
)

// startLlama runs llama-server with the blank model, and returns its address once it is ready.
func startLlama(t *testing.T) *url.URL {
	program := testtools.Program(t, "llama-server")
	weights := filepath.Join(t.TempDir(), "blank.gguf")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, os.WriteFile(weights, blankModel(), 0o600)); err != nil {
		t.Fatal(err)
	}
	address := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	listener.Close()

	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	server := exec.CommandContext(ctx, program, "-m", weights, "--host", "127.0.0.1", "--port", address.Port(), "--offline", "-c", "2048", "-np", "1", "-t", "1")
	var output bytes.Buffer
	server.Stdout, server.Stderr = &output, &output
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		stop()
		<-exited
	})
	for poll := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-exited:
			t.Fatalf("llama-server stopped:\n%s", &output)
		case <-poll:
		}
		if health, err := http.Get(address.String() + "/health"); err == nil {
			health.Body.Close()
			if health.StatusCode == http.StatusOK {
				return address
			}
		}
	}
}

// biased is a proxy that makes the blank model stop if it may, call if it may, and write no spaces.
func biased(t *testing.T, target *url.URL) string {
	bias := fmt.Appendf(nil, `{"logit_bias":{"%d":60,"%d":30`, endToken, callToken)
	for _, space := range spaces {
		bias = fmt.Appendf(bias, `,"%d":-100`, firstByteToken+space)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: &http.Transport{DisableKeepAlives: true}, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		body, _ := io.ReadAll(r.In.Body)
		patched := strings.Replace(string(body), "{", string(bias)+"},", 1)
		r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(patched)), int64(len(patched))
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestLlamaServerCompletesAStreamedToolCall(t *testing.T) {
	address := biased(t, startLlama(t))
	for _, api := range []string{"chat", "responses"} {
		t.Run(api, func(t *testing.T) {
			model := build(t, Options{Name: "blank", API: api, BaseURL: address + "/v1", Temperature: new(0.0), MaxOutputTokens: 200})
			request := mt.Awkward()
			request.Tools[1].Schema = json.RawMessage(`{"properties":{"id":{"enum":["A7"]}},"required":["id"]}`)
			request.MustCall = "refund"
			reply, _ := mt.Ask(t, model, request)
			mt.Equal(t, "calls", strings.ReplaceAll(mt.Calls(reply), " ", ""), `refund{"id":"A7"}`)

			request.MustCall = ""
			reply, _ = mt.Ask(t, model, mt.Continue(t, request, reply))
			mt.Equal(t, "calls after the result", mt.Calls(reply), "")
			// Every byte is a token, so these are the server's counts and no estimate.
			if usage := reply.Usage; usage.Input < request.Size() || usage.CachedInput == 0 {
				t.Errorf("usage is %+v", usage)
			}

			_, err := model.Stream(t.Context(), mt.Question(strings.Repeat("long ", 1000)), nil)
			if !errors.Is(err, agent.ErrContextOverflow) {
				t.Errorf("got %v, want an overflow", err)
			}
		})
	}
}
