package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/adapters/discord"
	"github.com/countersign/countersign/adapters/slack"
	"github.com/countersign/countersign/bot"
)

const (
	slackCheck   check = slack.Name
	discordCheck check = discord.Name

	setTokens = `Correct the tokens. "countersign init" shows where to get them, and checks each.`
)

// SocketModeWorks is the finding for an app token that Slack accepts.
var SocketModeWorks = slackCheck.ok("the app token works for Socket Mode")

// platforms has each configured platform by name. One that could not be signed in to is nil.
type platforms map[string]bot.Platform

type examinedChats struct {
	findings  []Finding
	platforms platforms
}

func (e examination) checkChats(ctx context.Context) examinedChats {
	var names []string
	if e.config.Slack.Configured() {
		names = append(names, slack.Name)
	}
	if e.config.Discord.Configured() {
		names = append(names, discord.Name)
	}
	if len(names) == 0 {
		return examinedChats{findings: []Finding{check("chat").fail(e.config.CheckPlatforms().Error(), `Run "countersign init".`)}}
	}
	opened, findings := make([]bot.Platform, len(names)), make([][]Finding, len(names))
	var checking sync.WaitGroup
	for i, name := range names {
		checking.Go(func() { opened[i], findings[i] = e.checkChat(ctx, name) })
	}
	checking.Wait()
	chats := examinedChats{slices.Concat(findings...), platforms{}}
	for i, name := range names {
		chats.platforms[name] = opened[i]
	}
	return chats
}

func (e examination) checkChat(ctx context.Context, name string) (bot.Platform, []Finding) {
	platform, err := e.parts.Platform(ctx, e.config, name)
	if err != nil {
		return nil, []Finding{signInFailure(check(name), err)}
	}
	if p, ok := platform.(*discord.Platform); ok {
		findings := CheckDiscord(ctx, p)
		if len(e.config.Discord.Guilds) == 0 && len(e.config.Access.Allow) == 0 {
			findings = append(findings, discordCheck.warn("no server is listed, so only the application's owner may talk to the bot",
				"Put your server's id in discord.guilds (DISCORD_GUILDS)."))
		}
		return p, findings
	}
	p := platform.(*slack.Platform)
	return p, append(CheckSlackScopes(p), e.checkSlackEvents(ctx, p))
}

func signInFailure(c check, err error) Finding {
	if isUnreachable(err) {
		return c.fail(err.Error(), fmt.Sprintf("Check the network, any proxy, and %s.api_url.", c))
	}
	return c.fail(err.Error(), setTokens)
}

// CheckSlackScopes examines what the bot token may do.
func CheckSlackScopes(p *slack.Platform) []Finding {
	user, workspace := p.Identity()
	findings := []Finding{slackCheck.ok("signed in as @%s in %s", user, workspace)}
	missing, known := p.MissingScopes()
	if !known {
		return append(findings, slackCheck.skip("Slack did not list the token's scopes"))
	}
	for _, scope := range missing {
		report := slackCheck.warn
		if scope.Essential {
			report = slackCheck.fail
		}
		findings = append(findings, report(fmt.Sprintf("the scope %s is missing, so the bot cannot %s", scope.Name, scope.UsedTo),
			`Add it under "OAuth & Permissions", "Bot Token Scopes", and reinstall the app.`))
	}
	return findings
}

func (e examination) checkSlackEvents(ctx context.Context, p *slack.Platform) Finding {
	if err := e.config.CheckPlatforms(); err != nil {
		return slackCheck.fail(err.Error(), setTokens)
	}
	if e.config.Slack.AppToken == "" {
		return slackCheck.skip("events come over HTTP, and only an event can prove the signing secret")
	}
	if err := p.CheckAppToken(ctx); err != nil {
		return signInFailure(slackCheck, err)
	}
	return SocketModeWorks
}

// CheckDiscord examines the application's settings and the bot's permissions in each server.
func CheckDiscord(ctx context.Context, p *discord.Platform) []Finding {
	installed, err := p.Inspect(ctx)
	if err != nil {
		return []Finding{signInFailure(discordCheck, err)}
	}
	findings := []Finding{discordCheck.ok("signed in as %s", installed.BotName)}
	if !installed.MessageContent {
		findings = append(findings, discordCheck.fail("the Message Content intent is off",
			`Turn it on in the Developer Portal, under "Bot", "Privileged Gateway Intents".`))
	}
	if installed.InteractionsEndpoint {
		findings = append(findings, discordCheck.fail("an Interactions Endpoint URL is set, so no click reaches the bot",
			`Clear it in the Developer Portal, under "General Information".`))
	}
	if len(installed.Guilds) == 0 {
		findings = append(findings, discordCheck.fail("the bot is in no server", "Invite it: "+p.InviteURL()))
	}
	for _, guild := range installed.Guilds {
		switch {
		case !guild.Joined:
			findings = append(findings, discordCheck.fail("the bot is not in the server "+guild.ID,
				"Correct discord.guilds (DISCORD_GUILDS), or invite it: "+p.InviteURL()))
		case len(guild.Lacks) > 0:
			findings = append(findings, discordCheck.fail(fmt.Sprintf("in %s the bot lacks %s", guild.Name, strings.Join(guild.Lacks, ", ")),
				"Give its role those permissions, or invite it again: "+p.InviteURL()))
		default:
			findings = append(findings, discordCheck.ok("the bot has its permissions in %s (%s)", guild.Name, guild.ID))
		}
	}
	return findings
}
