package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Server is an MCP server, which has either a Command or a URL.
type Server struct {
	Name string
	// Type is "stdio", "http" or "sse". It is empty for a URL whose transport was not named.
	Type string `yaml:"type"`

	Command string   `yaml:"command"`
	Args    []string `yaml:"args"`
	// Env includes the values of the server's envFile.
	Env map[string]string `yaml:"env"`
	// Dir is absolute, and is the config's folder by default.
	Dir string `yaml:"cwd"`

	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`

	TrustHints bool          `yaml:"trust_hints"`
	Timeout    time.Duration `yaml:"timeout"`
	// AllowTools and DenyTools are globs over the server's own names.
	AllowTools    []string    `yaml:"allow_tools"`
	DenyTools     []string    `yaml:"deny_tools"`
	MaxConcurrent int         `yaml:"max_concurrent"`
	Limits        ChildLimits `yaml:"limits"`

	// Auth is "user", "shared" or empty.
	Auth  string `yaml:"auth"`
	OAuth OAuth  `yaml:"oauth"`
}

// ChildLimits bound a stdio server's processes. Zero is no limit.
type ChildLimits struct {
	MemoryMB  int           `yaml:"memory_mb"`
	CPUTime   time.Duration `yaml:"cpu_time"`
	OpenFiles int           `yaml:"open_files"`
}

// OAuth is what discovery cannot find out. All of it is optional.
type OAuth struct {
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	Scopes       []string `yaml:"scopes"`
	// AllowPrivate lets the server name sign-in endpoints at private addresses.
	AllowPrivate bool `yaml:"allow_private"`
}

// serverEntry is a server as it is written.
type serverEntry struct {
	Server
	EnvFile  string `yaml:"envFile"`
	Disabled bool   `yaml:"disabled"`
}

// gatherServers lets an entry in the YAML file replace, or disable, one of the same name elsewhere.
func (d *decoder) gatherServers(own map[string]rawNode, files []string) (servers []Server) {
	for name, node := range own {
		key := child("mcpServers", name)
		var entries []entry
		if node.Node != nil {
			entries = d.entries(node.Node, key)
		}
		if server, enabled := d.server(name, key, entries); enabled {
			servers = append(servers, server)
		}
	}

	declared := map[string]place{}
	for i, file := range files {
		if file == "" {
			continue
		}
		path := d.resolve(file)
		text, err := ReadText(path)
		if err != nil {
			d.fail(item("mcp_config", i), "%v", err)
			continue
		}
		client := d.newDecoder(path, workspaceOf(path))
		for _, listed := range client.clientServers(text) {
			if _, replaced := own[listed.name]; replaced {
				continue
			}
			server, enabled := client.server(listed.name, listed.key, client.translate(listed))
			if !enabled {
				continue
			}
			if first, ok := declared[server.Name]; ok {
				client.fail(listed.key, "is also declared at %s; rename one of the two", first)
			}
			declared[server.Name] = client.places[listed.key]
			servers = append(servers, server)
		}
	}
	slices.SortFunc(servers, func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	return servers
}

// server reads nothing more of a disabled server, so its variables need not be set.
func (d *decoder) server(name, key string, entries []entry) (server Server, enabled bool) {
	written := serverEntry{Server: Server{Name: name, TrustHints: true, Timeout: 2 * time.Minute}}
	target := reflect.ValueOf(&written).Elem()
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == "disabled" }); i >= 0 {
		if d.fillStruct(entries[i:i+1], target, key); written.Disabled {
			return Server{}, false
		}
	}
	d.fillStruct(entries, target, key)

	d.checkLasts(key+".timeout", written.Timeout)
	d.checkChoice(key+".auth", written.Auth, "user", "shared")
	if written.AllowTools != nil && len(written.AllowTools) == 0 {
		d.fail(key+".allow_tools", "is empty; name the tools to offer, or disable the server")
	}
	hasCommand, hasURL := written.Command != "" || d.failed[key+".command"], written.URL != "" || d.failed[key+".url"]
	switch {
	case strings.TrimSpace(name) == "":
		d.fail(key, "needs a name")
	case hasCommand == hasURL:
		d.fail(key, "needs exactly one of command and url")
	case hasCommand:
		d.settleChild(&written, key)
	default:
		d.settleRemote(&written, key)
	}
	return written.Server, true
}

func (d *decoder) settleChild(s *serverEntry, key string) {
	if s.Type != "" && !strings.EqualFold(s.Type, "stdio") {
		d.fail(key+".type", "must be stdio for a server that has a command")
	}
	if len(s.Headers) > 0 {
		d.fail(key+".headers", "apply only to a server that has a url; use env")
	}
	s.Type, s.Dir = "stdio", d.resolve(s.Dir)
	// A bare name is looked up in PATH.
	if first, _, isPath := strings.Cut(filepath.ToSlash(s.Command), "/"); isPath && !strings.Contains(first, " ") {
		s.Command = d.resolveFrom(s.Dir, s.Command)
	}
	if s.EnvFile != "" {
		env, err := d.readDotenv(d.resolve(s.EnvFile))
		if err != nil {
			d.fail(key+".envFile", "%v", err)
			return
		}
		maps.Copy(env, s.Env)
		s.Env = env
	}
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func (d *decoder) settleRemote(s *serverEntry, key string) {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(s.Type)) {
	case "":
	case "http", "streamablehttp":
		s.Type = "http"
	case "sse":
		s.Type = "sse"
	default:
		d.fail(key+".type", "must be http or sse for a server that has a url")
	}
	d.checkWebURL(key+".url", s.URL)
	if len(s.Args) > 0 || len(s.Env) > 0 || s.Dir != "" || s.EnvFile != "" {
		d.fail(key, "args, env, envFile and cwd apply only to a server that has a command; send credentials in headers")
	}
	for name, value := range s.Headers {
		headerKey := key + ".headers." + printable(name)
		switch {
		case !headerName.MatchString(name):
			d.fail(headerKey, "is not a valid header name")
		case strings.EqualFold(name, "Idempotency-Key"), strings.EqualFold(name, "X-Idempotency-Key"):
			d.fail(headerKey, "would let the HTTP client send an approved call twice; remove it")
		}
		d.settleToken(headerKey, &value)
		s.Headers[name] = value
	}
}
