package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	openAIBaseURL    = "https://api.openai.com/v1"
	anthropicBaseURL = "https://api.anthropic.com"
	defaultModel     = "gpt-5-mini"
)

// Model is the language model, and one that takes over when it is down.
type Model struct {
	Endpoint
	Fallback *Endpoint `yaml:"fallback"`
}

// Endpoint is one model and where it is served.
type Endpoint struct {
	// Name has a default only at OpenAI's own endpoint.
	Name    string `yaml:"name"`
	BaseURL string `yaml:"base_url"`
	APIKey  string `yaml:"api_key"`

	// API is "chat", "responses" or "anthropic", and ToolCalls "native" or "prompt". Empty is worked out.
	API       string `yaml:"api"`
	ToolCalls string `yaml:"tool_calls"`

	// MaxOutputTokens, Temperature and ReasoningEffort are left to the provider when unset.
	MaxOutputTokens int           `yaml:"max_output_tokens"`
	Temperature     *float64      `yaml:"temperature"`
	ReasoningEffort string        `yaml:"reasoning_effort"`
	IdleTimeout     time.Duration `yaml:"idle_timeout"`
}

// Configured reports whether there is a key, or an endpoint that may need none.
func (m Endpoint) Configured() bool { return m.APIKey != "" || !m.atOpenAI() }

func (m Endpoint) atOpenAI() bool { return strings.TrimRight(m.BaseURL, "/") == openAIBaseURL }

// CheckModel says what a command that needs a model still lacks.
func (c *Config) CheckModel() error {
	switch {
	case !c.Model.Configured():
		return errors.New("no model is configured: set OPENAI_API_KEY or ANTHROPIC_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL for another provider, " +
			"in the environment or .env; or set model in " + c.Path)
	case c.Model.Name == "":
		return errors.New("the model has no name: set OPENAI_MODEL, or model.name in " + c.Path)
	}
	return nil
}

func (d *decoder) settleModel(m *Model) {
	if !m.Configured() && m.API == "" && !d.has("model.base_url") && d.anthropicKey() != "" {
		m.BaseURL = anthropicBaseURL
	}
	d.settleEndpoint("model", &m.Endpoint)
	if f := m.Fallback; f != nil {
		// A key goes only to the endpoint that it was given for.
		if f.BaseURL == "" && f.API == "anthropic" && m.API != f.API {
			f.BaseURL = anthropicBaseURL
		} else if f.BaseURL == "" {
			f.BaseURL, f.APIKey = m.BaseURL, cmp.Or(f.APIKey, m.APIKey)
		}
		if f.IdleTimeout = cmp.Or(f.IdleTimeout, m.IdleTimeout); f.Name == "" {
			d.fail("model.fallback", "needs a name")
		}
		d.settleEndpoint("model.fallback", f)
	}
}

func (d *decoder) anthropicKey() string {
	key, _ := d.lookup("ANTHROPIC_API_KEY")
	return key
}

func (d *decoder) settleEndpoint(key string, m *Endpoint) {
	if m.API == "anthropic" && m.atOpenAI() {
		m.BaseURL = anthropicBaseURL
	}
	if keyFrom := d.places[key+".api_key"].source; strings.HasPrefix(m.BaseURL+"/", anthropicBaseURL+"/") && keyFrom != d.file && d.anthropicKey() != "" {
		m.APIKey = d.anthropicKey()
	}
	if m.Name == "" && m.atOpenAI() {
		m.Name = defaultModel
	}
	d.checkWebURL(key+".base_url", m.BaseURL)
	d.settleToken(key+".api_key", &m.APIKey)
	d.checkLasts(key+".idle_timeout", m.IdleTimeout)
	d.checkChoice(key+".api", m.API, "chat", "responses", "anthropic")
	d.checkChoice(key+".tool_calls", m.ToolCalls, "native", "prompt")
	if t := m.Temperature; t != nil && (*t < 0 || *t > 2) {
		d.fail(key+".temperature", "must be between 0 and 2")
	}
}

// checkChoice lets an empty value stand for the default.
func (d *decoder) checkChoice(key, value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		d.fail(key, "must be one of: %s", strings.Join(choices, ", "))
	}
}

// settleToken drops the newline that a mounted secret ends with, and refuses what no header can carry.
func (d *decoder) settleToken(key string, token *string) {
	*token = strings.TrimSpace(*token)
	if strings.ContainsFunc(*token, func(r rune) bool { return r < ' ' || r > unicode.MaxASCII }) {
		d.fail(key, "holds a line break, a curly quote or an invisible character; copy it again")
	}
}
