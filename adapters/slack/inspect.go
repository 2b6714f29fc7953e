package slack

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Identity names the bot's account and its workspace.
func (p *Platform) Identity() (user, workspace string) { return p.self.User, p.self.Team }

// MissingScopes lists what the bot token lacked when the Platform was made. known is false if Slack
// did not say, as behind a proxy that drops headers.
func (p *Platform) MissingScopes() (missing []Scope, known bool) {
	granted := strings.Fields(strings.ReplaceAll(p.self.Header.Get("X-OAuth-Scopes"), ",", " "))
	if len(granted) == 0 {
		return nil, false
	}
	return slices.DeleteFunc(slices.Clone(scopes), func(scope Scope) bool { return slices.Contains(granted, scope.Name) }), true
}

// CheckAppToken asks for a socket's address and leaves it unused, so it takes no event from a running bot.
func (p *Platform) CheckAppToken(ctx context.Context) error {
	_, _, err := p.api.StartSocketModeContext(ctx)
	if refused(err) {
		return appTokenRefused(err)
	}
	return err
}

func appTokenRefused(err error) error {
	return fmt.Errorf("slack refused the app token: %s: %w", whereAppToken, translate(err))
}
