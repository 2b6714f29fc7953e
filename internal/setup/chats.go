package setup

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/countersign/countersign/adapters/discord"
	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/doctor"
)

const both = "both"

var platformChoices = map[string][]string{slack.Name: {slack.Name}, discord.Name: {discord.Name}, both: {slack.Name, discord.Name}}

func (s *session) setUpChats() error {
	known, err := s.load("")
	if err != nil {
		return err
	}
	likely := slack.Name
	if known.Discord.Configured() {
		if likely = discord.Name; known.Slack.Configured() {
			likely = both
		}
	}
	err = s.insist(s.Platform != "", func() (err error) {
		s.Platform, err = s.ask("Where will the bot be: slack, discord or both?", likely)
		return err
	}, func() error {
		if s.platforms = platformChoices[strings.ToLower(s.Platform)]; s.platforms == nil {
			return errors.New("the platform must be slack, discord or both")
		}
		return nil
	})
	for _, name := range s.platforms {
		switch {
		case err != nil:
		case name == slack.Name:
			err = s.setUpSlack(known.Slack)
		default:
			err = s.setUpDiscord(known.Discord)
		}
	}
	return err
}

// token asks for a secret until check passes, unless the one that is known does, and saves it.
func (s *session) token(name, question, known string, check func(context.Context, *config.Config) error) error {
	value := known
	err := s.insist(known != "", func() (err error) {
		value, err = s.askSecret(question, value)
		s.answers[name] = value
		return err
	}, func() error {
		if value == "" {
			return fmt.Errorf("nothing was given; paste it here, or set %s", name)
		}
		return s.try(check)
	})
	if err != nil {
		return err
	}
	return s.keep(name)
}

// awaitHealthy repeats a check for as long as it finds something to change elsewhere.
func (s *session) awaitHealthy(check func(context.Context, *config.Config) ([]doctor.Finding, error)) error {
	return s.insist(true, s.awaitFix, func() error {
		return s.try(func(ctx context.Context, c *config.Config) error {
			findings, err := check(ctx, c)
			if err != nil {
				return err
			}
			return s.failures(findings...)
		})
	})
}

func (s *session) openSlack(ctx context.Context, c *config.Config) (*slack.Platform, error) {
	platform, err := s.Parts.Platform(ctx, c, slack.Name)
	p, _ := platform.(*slack.Platform)
	return p, err
}

func (s *session) setUpSlack(known config.Slack) error {
	if address, err := url.Parse(s.Slack.EventsURL); s.Slack.EventsURL != "" && (err != nil || address.Scheme != "https") {
		return errors.New("the address for Slack's events must start with https://")
	}
	if err := s.keep("SLACK_API_URL"); err != nil {
		return err
	}
	if known.BotToken == "" {
		s.say("\nCreate the Slack app from this link, which fills in its manifest:\n\n%s\n", s.Slack.CreateAppURL())
		s.say(`Under "OAuth & Permissions", install it and copy the Bot User OAuth Token.`)
	}
	openAsBot := func(ctx context.Context, c *config.Config) (*slack.Platform, error) {
		c.Slack.AppToken = "" // its turn comes next
		return s.openSlack(ctx, c)
	}
	err := s.token("SLACK_BOT_TOKEN", "Bot token, xoxb-...", known.BotToken, func(ctx context.Context, c *config.Config) error {
		_, err := openAsBot(ctx, c)
		return err
	})
	if err != nil {
		return err
	}
	err = s.awaitHealthy(func(ctx context.Context, c *config.Config) ([]doctor.Finding, error) {
		p, err := openAsBot(ctx, c)
		if err != nil {
			return nil, err
		}
		return doctor.CheckSlackScopes(p), nil
	})
	if err != nil {
		return err
	}
	return s.setUpSlackEvents(known)
}

func (s *session) setUpSlackEvents(known config.Slack) error {
	if s.Slack.EventsURL != "" || known.SigningSecret != "" && known.AppToken == "" {
		if known.AppToken != "" {
			return errors.New("SLACK_APP_TOKEN turns on Socket Mode; remove it to take events over HTTP")
		}
		// Only an event can prove it.
		return s.token("SLACK_SIGNING_SECRET", `Signing secret, under "Basic Information"`, known.SigningSecret,
			func(context.Context, *config.Config) error { return nil })
	}
	if known.AppToken == "" {
		s.say("\n" + `Under "Basic Information", "App-Level Tokens", generate one with connections:write.`)
	}
	return s.token("SLACK_APP_TOKEN", "App token, xapp-...", known.AppToken, func(ctx context.Context, c *config.Config) error {
		p, err := s.openSlack(ctx, c)
		if err != nil {
			return err
		}
		if err := p.CheckAppToken(ctx); err != nil {
			return err
		}
		s.show(doctor.SocketModeWorks)
		return nil
	})
}

func (s *session) setUpDiscord(known config.Discord) error {
	if err := s.keep("DISCORD_API_URL"); err != nil {
		return err
	}
	if known.Token == "" {
		s.say("\nCreate an application at https://discord.com/developers/applications")
		s.say(`Under "Bot", turn on Message Content Intent, choose Reset Token and copy the token.`)
	}
	var p *discord.Platform
	err := s.token("DISCORD_BOT_TOKEN", "Bot token", known.Token, func(ctx context.Context, c *config.Config) error {
		platform, err := s.Parts.Platform(ctx, c, discord.Name)
		p, _ = platform.(*discord.Platform)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.invite(p); err != nil {
		return err
	}
	err = s.awaitHealthy(func(ctx context.Context, _ *config.Config) ([]doctor.Finding, error) {
		return doctor.CheckDiscord(ctx, p), nil
	})
	if err == nil && len(known.Guilds) == 0 {
		err = s.chooseGuilds(p)
	}
	if err != nil {
		return err
	}
	return s.keep("DISCORD_GUILDS")
}

// invite waits for a new bot, for which being in no server is not yet a mistake.
func (s *session) invite(p *discord.Platform) error {
	s.say("\nThis link adds the bot to your server:\n\n%s\n", p.InviteURL())
	installed, err := p.Inspect(s.ctx)
	if err != nil || len(installed.Guilds) > 0 {
		return err
	}
	return s.awaitFix()
}

func (s *session) chooseGuilds(p *discord.Platform) error {
	installed, err := p.Inspect(s.ctx)
	if err != nil {
		return err
	}
	var chosen []string
	for _, guild := range installed.Guilds {
		// Anyone can invite a public bot, so of several servers none is presumed to be the user's.
		admit, err := s.confirm(fmt.Sprintf("May the members of %s (%s) talk to the bot?", guild.Name, guild.ID), len(installed.Guilds) == 1)
		if err != nil {
			return err
		} else if admit {
			chosen = append(chosen, guild.ID)
		}
	}
	if len(chosen) == 0 {
		s.say("Only the application's owner may talk to it, until DISCORD_GUILDS lists a server.")
	}
	s.answers["DISCORD_GUILDS"] = strings.Join(chosen, ",")
	return nil
}
