package main

import (
	"github.com/countersign/countersign/adapters/openai"
	"github.com/countersign/countersign/agent"
)

// openModels follows compileSettings.
func (a *app) openModels() error {
	if err := a.config.CheckModel(); err != nil {
		return err
	}
	c := a.config.Model
	model, err := openai.New(openai.Options{
		Model: c.Name, BaseURL: c.BaseURL, APIKey: c.APIKey, MaxOutputTokens: c.MaxOutputTokens, Temperature: c.Temperature,
		ReasoningEffort: c.ReasoningEffort, IdleTimeout: c.IdleTimeout, Log: a.log,
	})
	if err != nil {
		return err
	}
	a.closers = append(a.closers, model.Close)
	a.modelNamed = func(name string) agent.Model {
		if name == "" {
			return nil
		}
		return model.WithModel(name)
	}
	a.settings.Model = model
	for id, channel := range a.settings.Channels {
		channel.Model = a.modelNamed(a.config.Channels[id].Model)
		a.settings.Channels[id] = channel
	}
	for name, specialist := range a.settings.Specialists {
		specialist.Model = a.modelNamed(a.config.Agents[name].Model)
		a.settings.Specialists[name] = specialist
	}
	return nil
}
