package main

import (
	"net/http"
	"strings"

	"github.com/countersign/countersign/adapters/telemetry"
	"github.com/countersign/countersign/bot"
)

// openTelemetry returns the bot's observer, and what serves /metrics once the bot exists.
func (a *app) openTelemetry() (bot.Observer, func(*bot.Bot) http.Handler, error) {
	// The conventions name a provider by the API that it speaks.
	provider := "openai"
	if model := a.config.Model; model.API == "anthropic" || model.API == "" && strings.Contains(model.BaseURL, "//api.anthropic.com") {
		provider = "anthropic"
	}
	observer, err := telemetry.New(a.ctx, telemetry.Options{Version: currentBuild().Version, Provider: provider, Log: a.log})
	if err != nil {
		return nil, nil, err
	}
	a.closers = append(a.closers, observer.Close)
	return observer, func(b *bot.Bot) http.Handler { return observer.Handler(b.Health) }, nil
}
