package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Slack is the Slack app.
type Slack struct {
	BotToken string `yaml:"bot_token"`
	// AppToken is for Socket Mode, and SigningSecret for events over HTTP.
	AppToken      string `yaml:"app_token"`
	SigningSecret string `yaml:"signing_secret"`
	// APIURL ends in a slash.
	APIURL string `yaml:"api_url"`
}

// Configured reports whether any credential is set.
func (s Slack) Configured() bool {
	return s.BotToken != "" || s.AppToken != "" || s.SigningSecret != ""
}

// Discord is the Discord application.
type Discord struct {
	Token  string   `yaml:"token"`
	Guilds []string `yaml:"guilds"`
	// APIURL ends in a slash.
	APIURL string `yaml:"api_url"`
}

// Configured reports whether the token is set.
func (d Discord) Configured() bool { return d.Token != "" }

// Access says who may talk to the bot. Each entry is a group's name or a principal.
type Access struct {
	// Allow is never empty when it was written. Nil leaves each platform's default.
	Allow []string `yaml:"allow"`
	Deny  []string `yaml:"deny"`
}

// Channel is what differs in one channel. An empty field changes nothing.
type Channel struct {
	Instructions string `yaml:"instructions"`
	// Model is another name at the same endpoint.
	Model string `yaml:"model"`
	// Tools are globs over tool ids. Nil means all tools, and an empty list none.
	Tools      []string `yaml:"tools"`
	FirstAgent string   `yaml:"first_agent"`
}

// CheckPlatforms says what a command that serves chat platforms still lacks.
func (c *Config) CheckPlatforms() error {
	slack := c.Slack
	switch {
	case !slack.Configured() && !c.Discord.Configured():
		return errors.New("no chat platform is configured: set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or DISCORD_BOT_TOKEN, " +
			"in the environment or .env; or set slack or discord in " + c.Path)
	case !slack.Configured():
		return nil
	case slack.BotToken == "":
		return errors.New("the Slack bot token is missing: set SLACK_BOT_TOKEN, or slack.bot_token in " + c.Path)
	case slack.AppToken == "" && slack.SigningSecret == "":
		return errors.New("no events can arrive from Slack: set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP")
	case strings.HasPrefix(slack.BotToken, "xapp-") || strings.HasPrefix(slack.AppToken, "xoxb-"):
		return errors.New("the Slack tokens are mixed up: the bot token starts with xoxb-, and the app token with xapp-")
	}
	return nil
}

var (
	snowflake = regexp.MustCompile(`^\d{1,20}$`)
	chatID    = regexp.MustCompile(`^[a-z]+:[^\s#@]+$`)
)

const chatIDHint = "a platform and an id, such as slack:C0123ABCD"

func (d *decoder) settlePlatforms(c *Config) {
	d.settleToken("slack.bot_token", &c.Slack.BotToken)
	d.settleToken("slack.app_token", &c.Slack.AppToken)
	d.settleToken("slack.signing_secret", &c.Slack.SigningSecret)
	d.settleToken("discord.token", &c.Discord.Token)
	d.settleAPIURL("slack.api_url", &c.Slack.APIURL)
	d.settleAPIURL("discord.api_url", &c.Discord.APIURL)
	for i, guild := range c.Discord.Guilds {
		if !snowflake.MatchString(guild) {
			d.fail(item("discord.guilds", i), "must be a server's id, which is all digits; use Copy Server ID in Discord")
		}
	}

	if c.Access.Allow != nil && len(c.Access.Allow) == 0 {
		d.fail("access.allow", "is empty; list who may talk to the bot, or remove the key for each platform's default")
	}
	groups := slices.Sorted(maps.Keys(c.Policy.Groups))
	d.checkMembers("access.allow", c.Access.Allow, groups)
	d.checkMembers("access.deny", c.Access.Deny, groups)
	for id := range c.Channels {
		if !chatID.MatchString(id) {
			d.fail(child("channels", id), "must be named by "+chatIDHint)
		}
	}
}

func (d *decoder) settleAPIURL(key string, address *string) {
	d.checkWebURL(key, *address)
	*address = strings.TrimRight(*address, "/") + "/"
}

func (d *decoder) checkMembers(key string, members, groups []string) {
	for i, member := range members {
		if chatID.MatchString(member) || slices.Contains(groups, member) {
			continue
		}
		problem := "must be a name under groups, or an id such as slack:U024BE7LH"
		if len(groups) > 0 {
			problem = fmt.Sprintf("%s; %s", problem, suggest(printable(member), groups))
		}
		d.fail(item(key, i), "%s", problem)
	}
}
