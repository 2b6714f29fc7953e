package setup

import (
	"cmp"
	"context"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/doctor"
)

const (
	baseURLVariable = "OPENAI_BASE_URL"
	modelVariable   = "OPENAI_MODEL"
)

func keyVariable(baseURL string) string {
	if strings.HasPrefix(baseURL+"/", "https://api.anthropic.com/") {
		return "ANTHROPIC_API_KEY"
	}
	return "OPENAI_API_KEY"
}

func (s *session) setUpModel() error {
	for name, value := range map[string]string{baseURLVariable: s.BaseURL, modelVariable: s.Model} {
		if value != "" {
			s.answers[name] = value
		}
	}
	known, err := s.load("")
	if err != nil {
		return err
	}
	model, complete := known.Model, known.CheckModel() == nil
	if !complete {
		s.say("\nThe model may be at OpenAI, at https://api.anthropic.com, or at any endpoint that speaks OpenAI's API.")
	}
	err = s.insist(complete, func() error { return s.askModel(&model) }, func() error {
		s.answers[modelVariable] = model.Name
		return s.try(s.checkModel)
	})
	if err != nil {
		return err
	}
	return s.keep(baseURLVariable, keyVariable(model.BaseURL), modelVariable)
}

func (s *session) askModel(model *config.Model) error {
	baseURL, err := s.ask("Endpoint", model.BaseURL)
	if err != nil {
		return err
	}
	if baseURL != model.BaseURL {
		// A key goes only to the endpoint that it was given for.
		model.BaseURL, model.APIKey, s.answers[baseURLVariable] = baseURL, "", baseURL
	}
	if model.APIKey, err = s.askSecret("API key, if it needs one", model.APIKey); err != nil {
		return err
	}
	s.answers[keyVariable(baseURL)] = model.APIKey
	model.Name, err = s.ask("Model", model.Name)
	return err
}

// checkModel lets a model that only chats pass with a warning, since one missed call does not prove much.
func (s *session) checkModel(ctx context.Context, c *config.Config) error {
	s.say("Asking the model...")
	finding, answered := doctor.CheckModel(ctx, s.Parts, c, c.Model.Endpoint)
	if answered && finding.Status == doctor.Failed {
		finding.Status = doctor.Warning
	}
	return s.failures(finding)
}

func (s *session) greet() error {
	return s.try(func(ctx context.Context, c *config.Config) error {
		model, err := s.Parts.Model(ctx, c, c.Model.Endpoint)
		if err != nil {
			return err
		}
		reply, err := model.Stream(ctx, agent.Request{Messages: []agent.Message{
			{Role: agent.RoleUser, Text: "You have just been set up as a team's chat assistant. Say hello, in one short sentence."},
		}}, func(string) {})
		if err == nil {
			s.say("\n%s says: %s", c.Model.Name, cmp.Or(strings.TrimSpace(reply.Text), "(nothing)"))
		}
		return err
	})
}
