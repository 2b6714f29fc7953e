package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// problems returns the error's text without the folder.
func problems(t *testing.T, written files, variables env) string {
	t.Helper()
	dir := t.TempDir()
	_, err := loadIn(t, dir, written, variables)
	if err == nil {
		t.Fatal("it loaded")
	}
	return strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "")
}

// wantProblem also checks that one mistake makes one line, and that no value is quoted.
func wantProblem(t *testing.T, written files, want string) {
	t.Helper()
	got := problems(t, written, nil)
	if !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMistakesAreReportedTogetherInOrder(t *testing.T) {
	got := problems(t, files{DefaultPath: "model:\n  naem: x\n  api_key: ${KEY}\nlimits:\n  turn_time: 10\n"}, env{"REDIS_URL": "db:6379"})
	equal(t, got, `countersign.yaml:2: model.naem: unknown key; did you mean name?
countersign.yaml:3: model.api_key: KEY is not set; set it in the environment or .env, or give a default with ${KEY:-default}
countersign.yaml:5: limits.turn_time: must be a duration with a unit, such as 45s, 30m, 72h or 3d
the variable REDIS_URL: store: must be sqlite or a Redis URL such as redis://localhost:6379`)
}

func TestEachMistakeInYAMLNamesItsPlaceAndFix(t *testing.T) {
	const server, rule = "mcpServers:\n  a:\n    ", "rules:\n  - tool: a.b\n    "
	for _, c := range [][2]string{
		{"mcp_servers: {}", ":1: mcp_servers: unknown key; did you mean mcpServers?"},
		{"slack: {token: hunter2}", "did you mean bot_token?"},
		{"retention: {zzz: 1}", "the choices are threads"},
		{"model: {api_key:hunter2}", "model.api_key: must be followed by a colon and a space"},
		{"model: hunter2", "model: must hold keys"},
		{"OPENAI_API_KEY=hunter2", "the file: must hold keys"},
		{"model:\n  api_key: *hunter2", "starts with * in quotes"},
		{"model:\n  api_key: “hunter2”", ":2: model.api_key: holds a line break, a curly quote"},
		{"model:\n\tname: x", ":2: invalid YAML: found character that cannot start any token; indent with spaces"},
		{"model: {api_key: ${KEY}}", `write "${NAME}" in quotes`},
		{"model: {base_url: 'me:hunter2@host'}", "starts with https://"},
		{"model: {temperature: 3}", "between 0 and 2"},
		{"instructions: ${hunter2 x}", "write $${ for a literal"},
		{"instructions: ${OPEN", "write $${ for a literal"},
		{"workers: hunter2", "whole number"},
		{"workers: 0", "1 or more"},
		{"workers: 1\nworkers: 2", ":2: workers: is already set on line 1"},
		{"workers: 1\n---\nrules: []", "second YAML document"},
		{"listen: 8080", "a host and a port"},
		{"log_level: loud", "debug, info"},
		{"retention: {threads: -1h}", "must be a duration"},
		{"retention: {threads: 999999d}", "100 years"},
		{"discord: {guilds: [8.1e16]}", "discord.guilds[1]: must be a server's id"},
		{"groups: {staff: []}\naccess: {deny: [staf]}", ":2: access.deny[1]: must be a name under groups, or an id such as slack:U024BE7LH; did you mean staff?"},
		{"access: {allow: []}", "access.allow: is empty"},
		{"access:\n  allow:", "access.allow: has no value"},
		{"channels: {'#general': {}}", "a platform and an id"},
		{rule + "aprovers: [x]", ":3: rules[1].aprovers: unknown key; did you mean approvers?"},
		{rule + "approvers: finance", "must be a list"},
		{rule + "approvers:", ":3: rules[1].approvers: has no value"},
		{rule + "when: !args.dry_run", ":3: put a value that starts with ! in quotes"},
		{rule + "when: ! args.dry_run", ":3: put a value that starts with ! in quotes"},
		{rule + "summary: {{ args.x }}", "put it in quotes"},
		{rule + "self_approve: maybe", "true or false"},
		{server, ":2: mcpServers.a: needs exactly one of command and url"},
		{server + "url: ${WIKI}", ":3: mcpServers.a.url: WIKI is not set"},
		{server + "{command: x, url: 'https://a'}", "exactly one"},
		{server + "{command: x, type: sse}", "must be stdio"},
		{server + "{command: x, env: {KEY=hunter2}}", "env.KEY: has no value"},
		{server + "{command: x, envFile: none.env}", "envFile: open none.env"},
		{server + "{url: 'https://a', type: ws}", "http or sse"},
		{server + "{url: 'https://a', env: {A: b}}", "send credentials in headers"},
		{server + "{url: 'https://a', headers: {idempotency-key: hunter2}}", "twice"},
		{server + "{url: 'https://a', headers: {X-Idempotency-Key: hunter2}}", "twice"},
		{"mcp_config: none.json", ":1: mcp_config[1]: open none.json"},
		{"contacts: {a: {chat: 'slack:C1', email: a@b.c}}", "exactly one of chat"},
		{"contacts: {a: {email: a@b.c}}", "needs a mail server"},
		{"contacts: {a: {webhook: 'https://a/hunter2'}}", "contacts.a.secret: is needed"},
		{"smtp: {address: mail, from: a@b.c}", "smtp.example.com:587"},
		{"instructions: caf\xe9", "save it as UTF-8"},
		{strings.Repeat("#", maxFileBytes+1), "limit of 1 MiB"},
	} {
		t.Run(c[1], func(t *testing.T) { wantProblem(t, files{DefaultPath: c[0]}, c[1]) })
	}
}

func TestMistakesInOtherFilesNameTheirPlaceAndFix(t *testing.T) {
	for _, c := range [][3]string{
		{".env", "A=1\nhunter2\nB=hunter2", ".env:2: expected NAME=value"},
		{".env", "\nA=\"hunter2\nB=hunter2", ".env:2: A: the closing quote is missing"},
		{".env", "A=hunter2${B}", ".env:1: A: B is not set"},
		{"countersign.yml", "", "rename it to countersign.yaml"},
		{"mcp.json", "{\n\"servers\": hunter2}", "mcp.json:2: invalid JSON at column 12"},
		{"mcp.json", `{"context_servers": {"a": {}}}`, "has no MCP servers"},
		{"mcp.json", `{"mcpServers": {}}`, "has no MCP servers"},
		{"mcp.json", `[]`, "must hold keys"},
		{"mcp.json", "{\"servers\": {\n\"wiki\": {\n\"url\": \"${input:wiki-key}\"}}}", "mcp.json:3: servers.wiki.url: the input wiki-key has no value; set INPUT_WIKI_KEY"},
		{"mcp.json", `{"servers": {"wiki": {"url": "https://a", "headers": {"K": "${env:KEY}"}}}}`, "servers.wiki.headers.K: KEY is not set"},
		{"mcp.json", `{"servers": {"a": {"command": "x", "arg": []}}}`, "did you mean args?"},
		{"mcp.json", `{"servers": {"a": {"command": "x"}}, "mcpServers": {"a": {"command": "y"}}}`, "is also declared at mcp.json:1"},
	} {
		t.Run(c[2], func(t *testing.T) {
			written := files{c[0]: c[1]}
			if c[0] == "mcp.json" {
				written[DefaultPath] = "mcp_config: mcp.json"
			}
			wantProblem(t, written, c[2])
		})
	}
}

func TestAliasesCannotMultiplyWithoutLimit(t *testing.T) {
	var groups strings.Builder
	groups.WriteString("groups:\n  g: &g [" + strings.Repeat("a,", 1000) + "]\n")
	for i := range 1000 {
		fmt.Fprintf(&groups, "  g%d: *g\n", i)
	}
	wantProblem(t, files{DefaultPath: groups.String()}, "more than 100,000 values")
	wantProblem(t, files{DefaultPath: "model: &m {<<: *m}"}, "more than 100,000 values")
}
