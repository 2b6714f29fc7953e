package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Server is one source of tools, as its adapter last saw it.
type Server struct {
	Name string
	// Endpoint says where calls go, without secrets. An approval holds only while it stays the same.
	Endpoint string
	Status   ServerStatus
	// Problem says why the server is down.
	Problem string
	// Tools should outlast a lost connection, so that prompt caches survive it.
	Tools   []ToolSpec
	Prompts []PromptSpec
	// Personal means that results are fetched with the requester's own credentials, so other people's
	// turns do not see them.
	Personal bool
	Runner   Runner
}

// BuiltinServer is the name of the server that holds Countersign's own tools.
const BuiltinServer = "builtin"

// ServerStatus says whether a server can take calls.
type ServerStatus string

// A server is connecting only until its first attempt ends. After that it is up or down.
const (
	ServerConnecting ServerStatus = "connecting"
	ServerUp         ServerStatus = "up"
	ServerDown       ServerStatus = "down"
)

// Tool is a tool that the model may be offered. It never changes.
type Tool struct {
	ToolSpec
	Server string
	ID     ToolID
	// ModelName is unique, fits every provider, and does not depend on which other tools exist.
	ModelName string
	// Fingerprint changes when the endpoint or the schema does.
	Fingerprint string
	Personal    bool

	schema *jsonschema.Schema
}

// Catalog is every server and tool at one moment. It never changes.
type Catalog struct {
	// Servers are sorted by name, and Tools by ModelName.
	Servers []Server
	Tools   []*Tool

	byModelName map[string]*Tool
	replaced    chan struct{}
}

// Tool finds a tool by its ModelName, or returns nil.
func (c *Catalog) Tool(modelName string) *Tool { return c.byModelName[modelName] }

// Server finds a server by name, or returns the zero value.
func (c *Catalog) Server(name string) Server {
	for _, server := range c.Servers {
		if server.Name == name {
			return server
		}
	}
	return Server{}
}

// ToolByID finds a tool by its ID, or returns nil.
func (c *Catalog) ToolByID(id ToolID) *Tool {
	for _, tool := range c.Tools {
		if tool.ID == id {
			return tool
		}
	}
	return nil
}

// Any reports whether some server has this status.
func (c *Catalog) Any(status ServerStatus) bool {
	return slices.ContainsFunc(c.Servers, func(s Server) bool { return s.Status == status })
}

// Replaced is closed once there is a newer Catalog.
func (c *Catalog) Replaced() <-chan struct{} { return c.replaced }

// Registry holds the current Catalog. It is safe for concurrent use.
type Registry struct {
	mu      sync.Mutex
	servers map[string]registered
	current atomic.Pointer[Catalog]
}

type registered struct {
	server Server
	tools  []*Tool
}

// NewRegistry returns a Registry with no servers.
func NewRegistry() *Registry {
	r := &Registry{servers: map[string]registered{}}
	r.publish()
	return r
}

// Catalog returns the current snapshot.
func (r *Registry) Catalog() *Catalog { return r.current.Load() }

// Set adds or replaces a server. Tools that cannot be used are left out and named in the error.
func (r *Registry) Set(server Server) error {
	var tools []*Tool
	var problems []error
	seen := map[string]bool{}
	for _, spec := range server.Tools {
		tool, err := newTool(server, spec)
		if err == nil && seen[spec.Name] {
			err = errors.New("the server lists it twice")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("tool %s.%s is left out: %w", server.Name, spec.Name, err))
			continue
		}
		seen[spec.Name] = true
		tools = append(tools, tool)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers[server.Name] = registered{server, tools}
	r.publish()
	return errors.Join(problems...)
}

// Remove forgets a server.
func (r *Registry) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.servers, name)
	r.publish()
}

func (r *Registry) publish() {
	next := &Catalog{byModelName: map[string]*Tool{}, replaced: make(chan struct{})}
	for _, name := range slices.Sorted(maps.Keys(r.servers)) {
		next.Servers = append(next.Servers, r.servers[name].server)
		next.Tools = append(next.Tools, r.servers[name].tools...)
	}
	slices.SortFunc(next.Tools, func(a, b *Tool) int { return cmp.Compare(a.ModelName, b.ModelName) })
	for _, tool := range next.Tools {
		next.byModelName[tool.ModelName] = tool
	}
	if previous := r.current.Swap(next); previous != nil {
		close(previous.replaced)
	}
}

// FormTool dresses a Question's schema as a tool, so that its answers are checked as arguments are.
func FormTool(schema json.RawMessage) (*Tool, error) {
	return newTool(Server{}, ToolSpec{Schema: schema})
}

func newTool(server Server, spec ToolSpec) (*Tool, error) {
	if len(spec.Schema) == 0 {
		spec.Schema = json.RawMessage(`{"type":"object"}`)
	}
	if spec.Runner == nil {
		spec.Runner = server.Runner
	}
	schema, err := compileSchema(spec.Schema)
	if err != nil {
		return nil, fmt.Errorf("its schema is invalid: %w", err)
	}
	if schema.Types != nil && !slices.Contains(schema.Types.ToStrings(), "object") {
		return nil, errors.New("its schema does not describe an object")
	}
	return &Tool{
		ToolSpec:    spec,
		Server:      server.Name,
		ID:          ToolID(server.Name + "." + spec.Name),
		ModelName:   modelName(server.Name, spec.Name),
		Fingerprint: digest(server.Endpoint, string(spec.Schema))[:32],
		Personal:    server.Personal,
		schema:      schema,
	}, nil
}

var (
	// plainServerName has no "__" and no "_" at its end, so "server__tool" splits in one way only.
	plainServerName = regexp.MustCompile(`^[A-Za-z](_?[A-Za-z0-9-])*$`)
	unportableRunes = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

func modelName(server, tool string) string {
	const maxLength, suffixLength = 64, 8
	name := server + "__" + tool
	if len(name) <= maxLength && plainServerName.MatchString(server) && !unportableRunes.MatchString(tool) {
		return name
	}
	name = strings.TrimLeft(unportableRunes.ReplaceAllString(name, "_"), "0123456789_-")
	name = cmp.Or(name, "tool")
	return name[:min(len(name), maxLength-suffixLength-1)] + "_" + digest(server, tool)[:suffixLength]
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
