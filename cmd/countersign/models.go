package main

import (
	"github.com/countersign/countersign/adapters/models"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/config"
)

// openModels follows compileSettings.
func (a *app) openModels() error {
	if err := a.config.CheckModel(); err != nil {
		return err
	}
	options := a.modelOptions(a.config.Model.Endpoint)
	if endpoint := a.config.Model.Fallback; endpoint != nil {
		options.Fallback = new(a.modelOptions(*endpoint))
	}
	model, err := models.New(options)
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

func (a *app) modelOptions(c config.Endpoint) models.Options {
	return models.Options{
		Name: c.Name, BaseURL: c.BaseURL, APIKey: c.APIKey, API: c.API, ToolCalls: c.ToolCalls, MaxOutputTokens: c.MaxOutputTokens,
		Temperature: c.Temperature, ReasoningEffort: c.ReasoningEffort, IdleTimeout: c.IdleTimeout, Log: a.log,
	}
}
