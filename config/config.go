// Package config reads Countersign's settings from a YAML file, the environment, a .env file and
// other MCP clients' files. Its errors name the place and the fix, and never quote a value.
package config

import (
	"log/slog"
	"time"

	"github.com/countersign/countersign/agent/policy"
)

// DefaultPath is the file that is read when none is named.
const DefaultPath = "countersign.yaml"

// Config is every setting, with defaults filled in, variables expanded and paths made absolute.
type Config struct {
	// Path is the file as it was named, even if the default one does not exist.
	Path string
	// Dir is the absolute folder of Path.
	Dir string

	Model        Model  `yaml:"model"`
	Instructions string `yaml:"instructions"`

	Agents     map[string]Agent `yaml:"agents"`
	FirstAgent string           `yaml:"first_agent"`
	ToolSearch ToolSearch       `yaml:"tool_search"`
	Commands   []Command        `yaml:"commands"`
	Schedules  []Schedule       `yaml:"schedules"`
	// Prices are by model name.
	Prices  map[string]Price `yaml:"prices"`
	Budgets Budgets          `yaml:"budgets"`

	// PublicURL is where people's browsers reach Listen, and SecretKey encrypts their sign-ins.
	PublicURL string `yaml:"public_url"`
	SecretKey string `yaml:"secret_key"`

	// Store is a Redis URL. Empty means SQLite in DataDir.
	Store     string     `yaml:"store"`
	DataDir   string     `yaml:"data_dir"`
	Listen    string     `yaml:"listen"`
	Workers   int        `yaml:"workers"`
	Limits    Limits     `yaml:"limits"`
	Retention Retention  `yaml:"retention"`
	LogLevel  slog.Level `yaml:"log_level"`

	Slack   Slack   `yaml:"slack"`
	Discord Discord `yaml:"discord"`
	Access  Access  `yaml:"access"`
	// Channels is keyed as agent.Place.ChannelID is, such as "slack:C123".
	Channels map[string]Channel `yaml:"channels"`

	// Servers are the enabled servers of mcpServers and mcp_config, sorted by name.
	Servers []Server
	// Policy has been checked for shape only. policy.Compile checks its meaning.
	Policy   policy.Config
	Contacts map[string]Contact `yaml:"contacts"`
	SMTP     SMTP               `yaml:"smtp"`

	secrets []string
}

// Limits bounds what one person and one turn may use.
type Limits struct {
	// TurnsPerMinute is for each person. Zero is no limit.
	TurnsPerMinute int           `yaml:"turns_per_minute"`
	StepsPerTurn   int           `yaml:"steps_per_turn"`
	TurnTime       time.Duration `yaml:"turn_time"`
	ResultBytes    int           `yaml:"result_bytes"`
	HistoryBytes   int           `yaml:"history_bytes"`
}

// Retention says how long things are kept. Zero is for ever.
type Retention struct {
	Threads time.Duration `yaml:"threads"`
}

const day = 24 * time.Hour

func defaults() Config {
	return Config{
		Model:      Model{Endpoint: Endpoint{BaseURL: openAIBaseURL, IdleTimeout: 2 * time.Minute}},
		ToolSearch: ToolSearch{AboveBytes: 24_000},
		DataDir:    "data",
		Listen:     "127.0.0.1:8080",
		Workers:    1024,
		Limits: Limits{
			TurnsPerMinute: 30, StepsPerTurn: 25, TurnTime: 10 * time.Minute, ResultBytes: 32_000, HistoryBytes: 300_000,
		},
		Retention: Retention{Threads: 90 * day},
		Slack:     Slack{APIURL: "https://slack.com/api/"},
		Discord:   Discord{APIURL: "https://discord.com/api/"},
	}
}
