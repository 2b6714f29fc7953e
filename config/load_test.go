package config

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

type (
	files map[string]string
	env   map[string]string
)

func loadIn(t testing.TB, dir string, f files, variables env) (*Config, error) {
	t.Helper()
	for name, text := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, DefaultPath), false, func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	})
}

func mustLoad(t *testing.T, f files, variables env) *Config {
	t.Helper()
	c, err := loadIn(t, t.TempDir(), f, variables)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestVariablesAloneAreEnough(t *testing.T) {
	c := mustLoad(t, files{".env": "SLACK_BOT_TOKEN=xoxb-file\rSLACK_APP_TOKEN=xapp-file"}, env{"OPENAI_API_KEY": "sk-1\n", "SLACK_BOT_TOKEN": "xoxb-real", "DISCORD_GUILDS": "1, 2"})
	if c.CheckModel() != nil || c.CheckPlatforms() != nil || c.Model.Name != "gpt-5-mini" || c.Model.APIKey != "sk-1" ||
		c.Slack.BotToken != "xoxb-real" || c.Slack.AppToken != "xapp-file" || len(c.Discord.Guilds) != 2 || c.DataDir != filepath.Join(c.Dir, "data") {
		t.Errorf("got %+v", c)
	}
}

func TestAKeyGoesOnlyToItsOwnProvider(t *testing.T) {
	both := env{"OPENAI_API_KEY": "openai-key", "ANTHROPIC_API_KEY": "anthropic-key"}
	if m := mustLoad(t, nil, env{"ANTHROPIC_API_KEY": "anthropic-key"}).Model; m.BaseURL != anthropicBaseURL || m.APIKey != "anthropic-key" {
		t.Errorf("Anthropic's key alone gave %+v", m)
	}
	for text, want := range map[string]string{
		"{name: b}":                              "openai-key",
		"{name: b, api: anthropic}":              "anthropic-key",
		`{name: b, base_url: "http://other/v1"}`: "",
	} {
		if m := mustLoad(t, files{DefaultPath: "model: {fallback: " + text + "}"}, both).Model; m.APIKey != "openai-key" || m.Fallback.APIKey != want {
			t.Errorf("%s got the key %q", text, m.Fallback.APIKey)
		}
	}
}

const everything = `model:
  api_key: ${KEY}
instructions: |
  Be brief. It costs $${five}.
discord: {guilds: [81384788765712384]}
mcp_config: mcp.json
rules:
  - tool: wiki.*
    action: ask
    expires: 3d
    summary: "${{ args.amount }}"
commands:
  - {name: "!note", tool: wiki.add, args: {text: "{{text}}", zip: "01234", id: 9007199254740993, tags: [true, ~]}}
`

const vsCodeFile = `{
  // The team's wiki
  "inputs": [{"id": "wiki-key", "password": true}],
  "servers": {
    "wiki": {"type": "http", "url": "https://wiki.example/mcp//x", "headers": {"Authorization": "Bearer ${input:wiki-key}"},},
  },
}`

var sample = files{DefaultPath: everything, "mcp.json": vsCodeFile, ".env": "SLACK_BOT_TOKEN=xoxb-1\nexport KEY='pa$$ #word'\nINPUT_WIKI_KEY=wiki-secret # theirs\n"}

func TestValuesStayExactlyAsWritten(t *testing.T) {
	c := mustLoad(t, sample, nil)
	rule, server := c.Policy.Rules[0], c.Servers[0]
	for got, want := range map[string]string{
		c.Model.APIKey: "pa$$ #word", c.Instructions: "Be brief. It costs ${five}.\n", c.Discord.Guilds[0]: "81384788765712384",
		rule.Summary: "${{ args.amount }}", server.URL: "https://wiki.example/mcp//x", server.Headers["Authorization"]: "Bearer wiki-secret",
		string(c.Commands[0].Args): `{"text":"{{text}}","zip":"01234","id":9007199254740993,"tags":[true,null]}`,
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if rule.Line != 8 || rule.Expires != 72*time.Hour || !server.TrustHints {
		t.Errorf("got %+v and %+v", rule, server)
	}
}

func TestFilesSavedOnWindowsLoadLikeTheirTwins(t *testing.T) {
	dir := t.TempDir()
	want, err := loadIn(t, dir, sample, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, encoder := range map[string]interface{ String(string) (string, error) }{
		"UTF-8": unicode.UTF8BOM.NewEncoder(), "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder(),
	} {
		saved := files{}
		for file, text := range sample {
			saved[file], _ = encoder.String(strings.ReplaceAll(text, "\n", "\r\n"))
		}
		if got, err := loadIn(t, dir, saved, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", name, got, err)
		}
	}
}

func TestClaudeDesktopAndCursorFiles(t *testing.T) {
	c := mustLoad(t, files{DefaultPath: "mcp_config: mcp.json", ".env": "WIKI_KEY=wiki-secret\nHOST=wiki.example", "mcp.json": `{
		"globalShortcut": "Ctrl+Space",
		"mcpServers": {
			"cursor": {"url": "https://${HOST}/mcp", "headers": {"Authorization": "Bearer ${env:WIKI_KEY}"}},
			"desktop": {"command": "npx", "args": ["--key", "${WIKI_KEY}"], "env": {"TOKEN": "${WIKI_KEY}", "NODE_ENV": "production"}, "disabledTools": ["drop"]},
			"off": {"command": "x", "args": ["${UNSET}"], "disabled": true}
		}}`}, nil)
	if len(c.Servers) != 2 {
		t.Fatalf("got %+v", c.Servers)
	}
	cursor, desktop := c.Servers[0], c.Servers[1]
	if cursor.URL != "https://wiki.example/mcp" || cursor.Headers["Authorization"] != "Bearer wiki-secret" ||
		desktop.Args[1] != "wiki-secret" || desktop.Env["TOKEN"] != "wiki-secret" || desktop.DenyTools[0] != "drop" || desktop.Dir != c.Dir {
		t.Errorf("got %+v", c.Servers)
	}
	if secrets := c.Secrets(); !slices.Contains(secrets, "wiki-secret") || slices.Contains(secrets, "production") || slices.Contains(secrets, "wiki.example") {
		t.Errorf("the secrets are %q", secrets)
	}
}

func TestPasswordsInURLsAreSecrets(t *testing.T) {
	secrets := mustLoad(t, nil, env{"REDIS_URL": "redis+sentinel://bot:p%40ssword@a:1,b:2/main?sentinel_password=watchword"}).Secrets()
	for _, want := range []string{"p%40ssword", "watchword"} {
		if !slices.Contains(secrets, want) {
			t.Errorf("%s is not among %q", want, secrets)
		}
	}
}

func TestMistakesNameThePlaceAndTheFixButNoValue(t *testing.T) {
	const hidden = "sk-hidden-value"
	for want, f := range map[string]files{
		"countersign.yaml:2: model.apikey: unknown key; did you mean api_key?":                                {DefaultPath: "model:\n  apikey: " + hidden},
		"must be followed by a colon and a space":                                                             {DefaultPath: "model: {api_key:" + hidden + "}"},
		"countersign.yaml:2: workers: is already set on line 1":                                               {DefaultPath: "workers: 1\nworkers: 2"},
		"mcpServers.wiki.url: WIKI_URL is not set; set it":                                                    {DefaultPath: `mcpServers: {wiki: {url: "${WIKI_URL}"}}`},
		"mcp.json:5: servers.wiki.headers.Authorization: the input wiki-key has no value; set INPUT_WIKI_KEY": {DefaultPath: "mcp_config: mcp.json", "mcp.json": vsCodeFile},
		"there is a no-break space":                                                                           {DefaultPath: "model:\n  name:\u00a0a\n  api: chat"},
		"store: is empty":                                                                                     {DefaultPath: "store: ${URL}", ".env": "URL="},
		"has no MCP servers":                                                                                  {DefaultPath: "mcp_config: mcp.json", "mcp.json": `{"mcpservers": {}}`},
		"mcp.json:1: invalid JSON":                                                                            {DefaultPath: "mcp_config: mcp.json", "mcp.json": `{"a": ` + hidden},
		".env:2: expected NAME=value":                                                                         {".env": "A=1\n" + hidden},
		"rules[1].approvers: has no value":                                                                    {DefaultPath: "rules:\n  - {tool: a.b, action: ask, approvers: }"},
		"duration with a unit":                                                                                {DefaultPath: "rules: [{tool: a.b, expires: 72}]"},
		"send an approved call twice":                                                                         {DefaultPath: `mcpServers: {a: {url: "http://a", headers: {Idempotency-Key: x}}}`},
		"access.allow: is empty":                                                                              {DefaultPath: "access: {allow: []}"},
		"is not read by default":                                                                              {"countersign.yml": "workers: 1"},
		"add gpt-5-mini under prices":                                                                         {DefaultPath: "budgets: {person: {cost: 1}}"},
		"budgets.total.tokens: must be 1":                                                                     {DefaultPath: "budgets: {total: {tokens: 0}}"},
		"first_agent: must be a name under":                                                                   {DefaultPath: "first_agent: triage"},
		"outside quotes":                                                                                      {DefaultPath: "commands: [{name: a, tool: a.b, args: {text: {{text}}}}]"},
		"schedules[1].as: must be":                                                                            {DefaultPath: `schedules: [{cron: x, prompt: x, channel: "slack:C1"}]`},
		"larger than the limit":                                                                               {DefaultPath: "instructions: " + strings.Repeat("x", 1<<20)},
	} {
		if _, err := loadIn(t, t.TempDir(), f, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), hidden) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSchemaAcceptsWhatLoadsAndRefusesAMisspelling(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(JSONSchema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", document) != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("schema.json")
	for text, valid := range map[string]bool{everything: true, "mcpServers: {a: {comand: x}}": false, "rules: [{action: permit}]": false} {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		if err := compiled.Validate(value); (err == nil) != valid {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzLoadGivesAConfigOrAnError(f *testing.F) {
	f.Add(sample[DefaultPath], sample["mcp.json"], sample[".env"])
	f.Add("a: &a [*a]\ncommands: [{args: &b {k: *b}}]", "[", "A=\"")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, own, client, dotenv string) {
		if c, err := loadIn(t, dir, files{DefaultPath: own, "mcp.json": client, ".env": dotenv}, nil); (c == nil) == (err == nil) {
			t.Fatalf("got %v and %v", c, err)
		}
	})
}
