package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
)

// document is the YAML file: a Config, and the keys that become part of one after more work.
type document struct {
	Config
	MCPConfig  pathList                      `yaml:"mcp_config"`
	MCPServers map[string]rawNode            `yaml:"mcpServers"`
	Rules      []policy.Rule                 `yaml:"rules"`
	Groups     map[string][]policy.Principal `yaml:"groups"`
	People     map[string][]agent.PersonID   `yaml:"people"`
}

// loader holds what one Load has found so far.
type loader struct {
	report
	dir       string
	lookupEnv func(string) (string, bool)
	dotenv    map[string]string
	secrets   secretList
}

// Load reads the file at path, the .env beside it and the variables that lookupEnv knows, usually
// os.LookupEnv. The file may be missing unless explicit says that the user named it. Load demands no
// model and no platform; see CheckModel and CheckPlatforms. Mistakes come back together, as Problems.
func Load(path string, explicit bool, lookupEnv func(string) (string, bool)) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("find the folder of %s: %w", path, err)
	}
	text, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) && !explicit {
		err = checkMisnamed(path)
	}
	if err != nil {
		return nil, err
	}

	l := &loader{dir: dir, lookupEnv: lookupEnv}
	l.dotenv = l.readOwnDotenv(filepath.Join(filepath.Dir(path), ".env"))
	doc := document{Config: defaults()}
	doc.Path, doc.Dir = path, dir
	d := l.newDecoder(path, dir)
	d.applyVariables(&doc.Config)
	if root := d.parseYAML(text); root != nil {
		d.decode(root, &doc, "")
	}

	c := &doc.Config
	c.Policy = policy.Config{Rules: doc.Rules, Groups: doc.Groups, People: doc.People}
	for i := range c.Policy.Rules {
		c.Policy.Rules[i].Line = d.places[item("rules", i)].line
	}
	d.settleGeneral(c)
	d.settleModel(&c.Model)
	d.settlePlatforms(c)
	d.settleContacts(c)
	d.settleAgents(c)
	d.settleCommands(c)
	d.settleSpending(c)
	c.Servers = d.gatherServers(doc.MCPServers, doc.MCPConfig)
	if len(l.problems) > 0 {
		return nil, l.sorted()
	}
	c.secrets = l.secrets.of(c)
	return c, nil
}

// checkMisnamed keeps the bot from starting without its rules because their file ends in .yml.
func checkMisnamed(path string) error {
	other := strings.TrimSuffix(path, ".yaml") + ".yml"
	if _, err := os.Stat(other); err == nil {
		return fmt.Errorf("%s is not read by default; rename it to %s or pass --config %s", other, filepath.Base(path), other)
	}
	return nil
}

// applyVariables sets what the file may then override.
func (d *decoder) applyVariables(c *Config) {
	var guilds string
	for _, v := range []struct {
		name, key string
		target    *string
	}{
		{"OPENAI_MODEL", "model.name", &c.Model.Name},
		{"OPENAI_BASE_URL", "model.base_url", &c.Model.BaseURL},
		{"OPENAI_API_KEY", "model.api_key", &c.Model.APIKey},
		{"REDIS_URL", "store", &c.Store},
		{"COUNTERSIGN_DATA_DIR", "data_dir", &c.DataDir},
		{"COUNTERSIGN_LISTEN", "listen", &c.Listen},
		{"COUNTERSIGN_PUBLIC_URL", "public_url", &c.PublicURL},
		{"COUNTERSIGN_SECRET_KEY", "secret_key", &c.SecretKey},
		{"SLACK_BOT_TOKEN", "slack.bot_token", &c.Slack.BotToken},
		{"SLACK_APP_TOKEN", "slack.app_token", &c.Slack.AppToken},
		{"SLACK_SIGNING_SECRET", "slack.signing_secret", &c.Slack.SigningSecret},
		{"SLACK_API_URL", "slack.api_url", &c.Slack.APIURL},
		{"DISCORD_BOT_TOKEN", "discord.token", &c.Discord.Token},
		{"DISCORD_GUILDS", "discord.guilds", &guilds},
		{"DISCORD_API_URL", "discord.api_url", &c.Discord.APIURL},
	} {
		if value, _ := d.lookup(v.name); strings.TrimSpace(value) != "" {
			*v.target = strings.TrimSpace(value)
			d.places[v.key] = place{source: "the variable " + v.name}
		}
	}
	if guilds != "" {
		c.Discord.Guilds = strings.Fields(strings.ReplaceAll(guilds, ",", " "))
	}
}

func (d *decoder) settleGeneral(c *Config) {
	c.DataDir = d.resolve(c.DataDir)
	if c.Store == "" && d.places["store"].source == d.file {
		// Replicas that each fell back to a file of their own would lose one another's approvals.
		d.fail("store", "is empty; write sqlite or a Redis URL")
	} else if c.Store == "sqlite" {
		c.Store = ""
	}
	if scheme, _, ok := strings.Cut(c.Store, "://"); c.Store != "" && (!ok || !strings.HasPrefix(scheme, "redis") && scheme != "unix") {
		d.fail("store", "must be sqlite or a Redis URL such as redis://localhost:6379")
	}
	d.checkAddress("listen", c.Listen, "127.0.0.1:8080")
	if c.PublicURL = strings.TrimRight(c.PublicURL, "/"); c.PublicURL != "" {
		d.checkWebURL("public_url", c.PublicURL)
	}
	if c.SecretKey = strings.TrimSpace(c.SecretKey); c.SecretKey != "" && len(c.SecretKey) < 32 {
		d.fail("secret_key", "must be at least 32 random characters, such as the output of: openssl rand -base64 32")
	}
	d.checkPositive("workers", c.Workers)
	d.checkPositive("limits.steps_per_turn", c.Limits.StepsPerTurn)
	d.checkPositive("limits.result_bytes", c.Limits.ResultBytes)
	d.checkPositive("limits.history_bytes", c.Limits.HistoryBytes)
	d.checkLasts("limits.turn_time", c.Limits.TurnTime)
}

// resolve makes a path absolute, from the config's folder or, after "~", the user's home.
func (l *loader) resolve(path string) string { return l.resolveFrom(l.dir, path) }

func (l *loader) resolveFrom(dir, path string) string {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		if home, ok := l.home(); ok {
			return filepath.Join(home, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func (d *decoder) checkPositive(key string, value int) {
	if value < 1 {
		d.fail(key, "must be 1 or more")
	}
}

func (d *decoder) checkLasts(key string, value time.Duration) {
	if value == 0 {
		d.fail(key, "must be longer than 0, such as 2m")
	}
}

func (d *decoder) checkAddress(key, address, example string) {
	_, port, _ := net.SplitHostPort(address) // a failure leaves port empty
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		d.fail(key, "must be a host and a port, such as %s", example)
	}
}

func (d *decoder) checkWebURL(key, address string) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		d.fail(key, "must be a URL that starts with https:// or http://")
	}
}
