package main

import (
	"net/http"

	"github.com/countersign/countersign/bot"
)

// openTelemetry returns the bot's observer, and what serves /metrics once the bot exists.
func (a *app) openTelemetry() (bot.Observer, func(*bot.Bot) http.Handler, error) {
	return nil, func(*bot.Bot) http.Handler { return http.NotFoundHandler() }, nil
}
