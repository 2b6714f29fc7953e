// Command conformance is the client that the official MCP conformance suite runs. It plays the bot
// and the person around the real adapter: it calls tools, accepts forms and follows sign-in links.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/adapters/mcp"
	"github.com/countersign/countersign/adapters/mcp/mcptest"
	"github.com/countersign/countersign/adapters/sqlite"
	"github.com/countersign/countersign/agent"
)

// scenario is what the suite tells a client.
type scenario struct {
	name         string
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Calls        []call `json:"toolCalls"`
}

type call struct {
	Name      string          `json:"name"`
	Arguments agent.Arguments `json:"arguments"`
}

const serverName = "suite"

var person = agent.Person{ID: "terminal:tester", Name: "Tester"}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	s := scenario{name: os.Getenv("MCP_CONFORMANCE_SCENARIO")}
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &s); err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "conformance")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	store, err := sqlite.Open(ctx, filepath.Join(folder, "store.db"))
	if err != nil {
		return err
	}
	defer store.Close()

	pages := httptest.NewUnstartedServer(nil)
	defer pages.Close()
	options := mcp.Options{
		Log: slog.New(slog.NewTextHandler(os.Stderr, nil)), Store: store,
		Key:       func() ([]byte, error) { return []byte(rand.Text() + rand.Text())[:32], nil },
		PublicURL: func() string { return "http://" + pages.Listener.Addr().String() },
	}
	if s.name == "auth/basic-cimd" {
		options.ClientMetadataURL = "https://conformance-test.local/client-metadata.json" // compared, never fetched
	}
	config := mcp.ServerConfig{Name: serverName, URL: os.Args[len(os.Args)-1], TrustHints: true}
	if filepath.Dir(s.name) == "auth" {
		// The suite's authorization servers have loopback ports of their own.
		config.Auth, config.OAuth = mcp.AuthUser, mcp.OAuth{ClientID: s.ClientID, ClientSecret: s.ClientSecret, AllowPrivate: true}
	}
	registry := agent.NewRegistry()
	host := mcp.Start(registry, []mcp.ServerConfig{config}, options)
	defer host.Close()
	pages.Config.Handler = host.Handler()
	pages.Start()

	for catalog := registry.Catalog(); catalog.Any(agent.ServerConnecting); catalog = registry.Catalog() {
		select {
		case <-catalog.Replaced():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.play(ctx, registry)
}

// play makes the calls that the suite names, or else one to each tool and prompt.
func (s scenario) play(ctx context.Context, registry *agent.Registry) error {
	server := registry.Catalog().Server(serverName)
	if server.Status != agent.ServerUp {
		return errors.New(server.Problem)
	}
	if registry.Catalog().ToolByID(serverName+".sign_in") != nil {
		if err := invoke(ctx, server.Runner, call{Name: "sign_in"}); err != nil {
			return err
		}
		server = registry.Catalog().Server(serverName)
	}
	if s.Calls == nil {
		for _, tool := range server.Tools {
			s.Calls = append(s.Calls, call{tool.Name, sampleArguments(tool.Schema)})
		}
	}
	var failures []error
	for _, c := range s.Calls {
		failures = append(failures, invoke(ctx, server.Runner, c))
	}
	for _, prompt := range server.Prompts {
		_, err := server.Runner.(agent.Prompter).Prompt(ctx, prompt.Name, nil, person)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// invoke signs in whenever it is asked to, so any limit on that is the adapter's.
func invoke(ctx context.Context, runner agent.Runner, c call) error {
	accept := func(context.Context, agent.Question) (agent.Answer, error) { return agent.Answer{}, nil }
	for {
		_, err := runner.Run(ctx, agent.Invocation{Tool: c.Name, Arguments: c.Arguments, Requester: person, Ask: accept})
		if !errors.As(err, new(*agent.SignInNeeded)) {
			return err
		}
		link, err := runner.(agent.Authorizer).SignInLink(ctx, person, "")
		if err == nil {
			err = mcptest.SignIn(ctx, link, "tester")
		}
		if err != nil {
			return err
		}
	}
}

// sampleArguments fills in the required members.
func sampleArguments(schema json.RawMessage) agent.Arguments {
	var object struct {
		Required   []string
		Properties map[string]struct{ Type string }
	}
	_ = json.Unmarshal(schema, &object) // whatever could be read will do
	samples := map[string]string{"number": "2", "integer": "2", "boolean": "true"}
	var members []agent.Argument
	for _, name := range object.Required {
		members = append(members, agent.Argument{Name: name, Value: json.RawMessage(cmp.Or(samples[object.Properties[name].Type], `"sample"`))})
	}
	arguments, _ := agent.NewArguments(members) // the samples are JSON
	return arguments
}
