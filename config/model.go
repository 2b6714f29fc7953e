package config

import (
	"errors"
	"strings"
	"time"
	"unicode"
)

const (
	openAIBaseURL = "https://api.openai.com/v1"
	defaultModel  = "gpt-5-mini"
)

// Model is the language model and its endpoint.
type Model struct {
	// Name has a default only at OpenAI's own endpoint.
	Name    string `yaml:"name"`
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`

	// MaxOutputTokens, Temperature and ReasoningEffort are left to the provider when unset.
	MaxOutputTokens int           `yaml:"max_output_tokens"`
	Temperature     *float64      `yaml:"temperature"`
	ReasoningEffort string        `yaml:"reasoning_effort"`
	IdleTimeout     time.Duration `yaml:"idle_timeout"`
}

// Configured reports whether there is a key, or an endpoint that may need none.
func (m Model) Configured() bool { return m.APIKey != "" || !m.atOpenAI() }

func (m Model) atOpenAI() bool { return strings.TrimRight(m.BaseURL, "/") == openAIBaseURL }

// CheckModel says what a command that needs a model still lacks.
func (c *Config) CheckModel() error {
	switch {
	case !c.Model.Configured():
		return errors.New("no model is configured: set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL for another provider, " +
			"in the environment or .env; or set model in " + c.Path)
	case c.Model.Name == "":
		return errors.New("the model has no name: set OPENAI_MODEL, or model.name in " + c.Path)
	}
	return nil
}

func (d *decoder) settleModel(m *Model) {
	if m.Name == "" && m.atOpenAI() {
		m.Name = defaultModel
	}
	d.checkWebURL("model.base_url", m.BaseURL)
	d.settleToken("model.api_key", &m.APIKey)
	d.checkLasts("model.idle_timeout", m.IdleTimeout)
	if t := m.Temperature; t != nil && (*t < 0 || *t > 2) {
		d.fail("model.temperature", "must be between 0 and 2")
	}
}

// settleToken drops the newline that a mounted secret ends with, and refuses what no header can carry.
func (d *decoder) settleToken(key string, token *string) {
	*token = strings.TrimSpace(*token)
	if strings.ContainsFunc(*token, func(r rune) bool { return r < ' ' || r > unicode.MaxASCII }) {
		d.fail(key, "holds a line break, a curly quote or an invisible character; copy it again")
	}
}
