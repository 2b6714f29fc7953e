package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestServersLoadAsEachClientWritesThem(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"app/.vscode", ".cursor"} {
		equal(t, os.MkdirAll(filepath.Join(dir, folder), 0o700), nil)
	}
	c, err := loadIn(t, dir, files{
		DefaultPath: `
mcp_config: [claude.json, app/.vscode/mcp.json, settings.json, .cursor/mcp.json]
mcpServers:
  browser: {disabled: true}
  own: {command: ./run, cwd: tools, trust_hints: false, timeout: 30s}
`,
		".env":         "WIKI_KEY=wiki\nINPUT_WIKI_KEY=typed",
		"app/team.env": "A=file\nB=file",
		"claude.json": `{"globalShortcut": "", "preferences": {"x": "${ignored}"}, "mcpServers": {
			"browser": {"command": "${UNSET}"},
			"claude": {"command": "npx", "args": ["-y", "@a/b", "C:\\Users"], "env": {"PORT": 80, "GONE": null}, "autoApprove": ["x"], "timeout": 60},
			"off": {"disabled": true, "url": "${UNSET}"}}}`,
		"app/.vscode/mcp.json": `{
			// Team servers
			"servers": {
				"code": {"type": "stdio", "command": "node", "args": ["${workspaceFolder}", "${userHome}", "${input:region}",],
					"envFile": "${workspaceFolder}/team.env", "env": {"B": "env"}, "gallery": true},
				"wiki": {"type": "streamable-http", "url": "https://wiki.example//mcp", "headers": {"X-Key": "${input:wiki-key}"},}, /* last */
			},
			"inputs": [{"id": "wiki-key", "password": true}, {"id": "region", "default": "eu", "options": ["eu"]}],
		} // end`,
		"settings.json":    `{"editor.tabSize": 2, "mcp": {"servers": {"old": {"type": "sse", "serverUrl": "https://old.example"}}}}`,
		".cursor/mcp.json": `{"mcpServers": {"Cursor (EU)": {"url": "https://c.example/${WIKI_KEY}", "headers": {"Authorization": "Bearer ${env:WIKI_KEY}"}}}}`,
	}, env{"HOME": "/home/ana"})
	if err != nil {
		t.Fatal(err)
	}

	want := []Server{
		{Name: "Cursor (EU)", URL: "https://c.example/wiki", Headers: map[string]string{"Authorization": "Bearer wiki"}},
		{Name: "claude", Type: "stdio", Command: "npx", Args: []string{"-y", "@a/b", `C:\Users`}, Env: map[string]string{"PORT": "80"}, Dir: c.Dir},
		{
			Name: "code", Type: "stdio", Command: "node", Args: []string{filepath.Join(c.Dir, "app"), "/home/ana", "eu"},
			Env: map[string]string{"A": "file", "B": "env"}, Dir: c.Dir,
		},
		{Name: "old", Type: "sse", URL: "https://old.example"},
		{Name: "wiki", Type: "http", URL: "https://wiki.example//mcp", Headers: map[string]string{"X-Key": "typed"}},
	}
	for i := range want {
		want[i].TrustHints, want[i].Timeout = true, 2*time.Minute
	}
	tools := filepath.Join(c.Dir, "tools")
	want = slices.Insert(want, 4, Server{Name: "own", Type: "stdio", Command: filepath.Join(tools, "run"), Dir: tools, Timeout: 30 * time.Second})
	equal(t, c.Servers, want)
}

func TestSecretsAreListedAndOrdinaryValuesAreNot(t *testing.T) {
	c := mustLoad(t, files{DefaultPath: `
model: {api_key: model-key}
store: redis://default:p%40ssword@db:6379/0
slack: {bot_token: bot-token, app_token: app-token, signing_secret: signing}
discord: {token: discord-token}
smtp: {address: "mail:25", from: a@b.c, username: postman, password: mail-password}
contacts: {hook: {webhook: "https://hooks.example/services/T1/a1b2c3d4e5f6g7h8i9j0k1l2", secret: hook-secret}}
mcpServers:
  remote:
    url: https://a.example/endpoint?apiKey=in-query&region=europe
    headers: {Authorization: Token bare-token, Proxy-Authorization: Basic YW5hOm9wZW4tc2VzYW1l, Accept: application/json}
  child:
    command: run
    args: [--token, after-flag, --api-key=in-flag, -e, DB_PASS=in-docker, "${HOME}/notes", "${DB_PASSWORD}", --keyspace, orders,
      --header, "Authorization: Bearer in-header", "postgres://admin:in-url@db/orders", "@scope/server-filesystem", --no-auth, --verbose]
    env:
      NODE_ENV: production
      GITHUB_PERSONAL_ACCESS_TOKEN: in-env
      GOOGLE_APPLICATION_CREDENTIALS: /etc/google.json
      AUTH_MODE: oauth-device
      GIT_AUTHOR: Ana Lima
      MAX_TOKENS: 100000
      GH: ghp_abcdefghijklmnop
      CONNECTION: Server=db;Password=in-connection;Database=orders
      HEADERS: '{"Authorization": "Bearer in-json", "Version": "2022-06-28"}'
`}, env{"HOME": "/home/ana", "DB_PASSWORD": "by-variable"})
	want := []string{
		"model-key", "p%40ssword", "p@ssword", "bot-token", "app-token", "signing", "discord-token", "mail-password",
		"a1b2c3d4e5f6g7h8i9j0k1l2", "hook-secret", "in-query", "Token bare-token", "bare-token",
		"Basic YW5hOm9wZW4tc2VzYW1l", "YW5hOm9wZW4tc2VzYW1l", "open-sesame", "after-flag", "in-flag", "in-docker", "by-variable",
		"in-header", "in-url", "in-env", "ghp_abcdefghijklmnop", "in-connection", "in-json",
	}
	slices.Sort(want)
	equal(t, c.Secrets(), want)
}
