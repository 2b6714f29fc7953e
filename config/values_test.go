package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestChecksSayWhatIsMissingThoughLoadingSucceeds(t *testing.T) {
	for want, variables := range map[string]env{
		"set OPENAI_API_KEY":    nil,
		"no chat platform":      nil,
		"set OPENAI_MODEL":      {"OPENAI_BASE_URL": "http://localhost:11434/v1"},
		"set SLACK_BOT_TOKEN, ": {"SLACK_APP_TOKEN": "xapp-1", "DISCORD_BOT_TOKEN": "token"},
		"set SLACK_APP_TOKEN":   {"SLACK_BOT_TOKEN": "xoxb-1"},
		"mixed up":              {"SLACK_BOT_TOKEN": "xapp-1", "SLACK_APP_TOKEN": "xoxb-1"},
	} {
		c := mustLoad(t, nil, variables)
		if err := errors.Join(c.CheckModel(), c.CheckPlatforms()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANamedFileMustExist(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "mine.yaml"), true, func(string) (string, bool) { return "", false }); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestTheFileWinsOverTheEnvironmentWhichWinsOverDotenv(t *testing.T) {
	c := mustLoad(t, files{
		DefaultPath: "model: {name: file}\nstore: sqlite",
		".env":      "OPENAI_MODEL=dotenv\nOPENAI_API_KEY=dotenv\nDISCORD_BOT_TOKEN=dotenv\nONLY_IN_DOTENV=1",
	}, env{"OPENAI_MODEL": "real", "OPENAI_API_KEY": "real", "REDIS_URL": "redis://db"})
	equal(t, []string{c.Model.Name, c.Model.APIKey, c.Discord.Token, c.Store}, []string{"file", "real", "dotenv", ""})
	equal(t, os.Getenv("ONLY_IN_DOTENV"), "")
}

func TestEachKindOfValueIsRead(t *testing.T) {
	c := mustLoad(t, files{DefaultPath: `
instructions: Pay $5, ${A}, ${env:A}, ${EMPTY:-b}, ${UNSET:-}, $${A}
model: {api_key: 0123e4, temperature: 0}
workers: ${WORKERS}
log_level: DEBUG
data_dir: ~/state
limits: {turns_per_minute: 0, history_bytes: 500_000, turn_time: 1d12h}
retention: {threads: 0}
discord: {guilds: [18446744073709551615, 0777]}
channels: {"slack:C1": {tools: []}, "slack:C2": {model: big}}
groups: {finance: [slack:S1]}
people: {ana: [slack:U1]}
rules:
  - &ask {tool: a.*, action: ask, approvers: [finance], expires: 3d, self_approve: yes}
  - <<: *ask
    tool: b.*
    when: args.x == "${A}"
    summary: ${{ args.x }}
`}, env{"A": "x: [1] # ${B}", "EMPTY": "", "WORKERS": "8", "HOME": "/home/ana"})
	equal(t, c.Instructions, "Pay $5, x: [1] # ${B}, x: [1] # ${B}, b, , ${A}")
	equal(t, c.Model.APIKey, "0123e4")
	equal(t, c.Model.Temperature, new(0.0))
	equal(t, c.Workers, 8)
	equal(t, c.LogLevel, slog.LevelDebug)
	equal(t, c.DataDir, filepath.FromSlash("/home/ana/state"))
	equal(t, c.Limits, Limits{0, 25, 36 * time.Hour, 32000, 500000})
	equal(t, c.Retention.Threads, 0)
	equal(t, c.Discord.Guilds, []string{"18446744073709551615", "0777"})
	equal(t, c.Channels, map[string]Channel{"slack:C1": {Tools: []string{}}, "slack:C2": {Model: "big"}})
	first := policy.Rule{Line: 14, Tool: "a.*", Action: policy.Ask, Approvers: []string{"finance"}, Expires: 72 * time.Hour, SelfApprove: true}
	second := first
	second.Line, second.Tool, second.When, second.Summary = 15, "b.*", `args.x == "${A}"`, "${{ args.x }}"
	equal(t, c.Policy.Rules, []policy.Rule{first, second})
	equal(t, c.Policy.Groups, map[string][]policy.Principal{"finance": {"slack:S1"}})
	equal(t, c.Policy.People, map[string][]agent.PersonID{"ana": {"slack:U1"}})
}

func TestDotenvValuesSurviveTheLibrarysTraps(t *testing.T) {
	for text, want := range map[string]string{
		"V=pa$SWORD1":                        "pa$SWORD1",
		"export V = \"a b\" # note":          "a b",
		"V= # fill this in":                  "",
		"V=a#b # one # two":                  "a#b",
		"V='${REAL} # \\n'":                  `${REAL} # \n`,
		"A=1\nV=${A}-${REAL}":                "1-real",
		"V=\"-----BEGIN\nx=y\n\\n---\"\nB=2": "-----BEGIN\nx=y\n\n---",
	} {
		equal(t, mustLoad(t, files{DefaultPath: "instructions: ${V}", ".env": text}, env{"REAL": "real"}).Instructions, want)
	}
}

func TestAPythonEnvironmentNamedDotenvIsPassedOver(t *testing.T) {
	dir := t.TempDir()
	equal(t, os.Mkdir(filepath.Join(dir, ".env"), 0o700), nil)
	_, err := loadIn(t, dir, nil, nil)
	equal(t, err, nil)
}
