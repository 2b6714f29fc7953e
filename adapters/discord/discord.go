// Package discord puts the bot on Discord. It listens on the gateway and writes through the REST API.
package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Name is the first part of every Discord id.
const Name = "discord"

// DefaultAPIURL is Discord's own API, without a version.
const DefaultAPIURL = "https://discord.com/api/"

// Options configure a Platform.
type Options struct {
	// Token is the bot's token.
	Token string
	// Guilds are the ids of the servers whose members may talk to the bot. Other servers are ignored.
	// With none, every server is heard but only the application's owner is a Member.
	Guilds []string
	// APIURL is DefaultAPIURL if empty.
	APIURL string
	// Shared holds the replicas' login budget and how far they have read. Only Run needs it.
	Shared bot.Shared
	// Log may be nil.
	Log *slog.Logger
}

// Platform is one Discord application.
type Platform struct {
	api    *api
	shared bot.Shared
	log    *slog.Logger
	guilds []string

	appID, botID, botName, ownerID string

	directory *directory
	threads   *threads
	typing    *typing
	shards    atomic.Pointer[[]*shard]
}

var (
	_ bot.Platform     = (*Platform)(nil)
	_ bot.Groups       = (*Platform)(nil)
	_ bot.AddressBook  = (*Platform)(nil)
	_ bot.StatusShower = (*Platform)(nil)
	_ bot.Historian    = (*Platform)(nil)
	_ bot.FileHost     = (*Platform)(nil)
)

var errBadToken = errors.New("discord: the bot token was refused: reset it under Bot in the Developer Portal and set DISCORD_BOT_TOKEN")

// New checks the token and learns who the bot and its owner are. It does not open the gateway.
func New(ctx context.Context, options Options) (*Platform, error) {
	token := strings.TrimPrefix(options.Token, "Bot ")
	if token == "" {
		return nil, errors.New("discord: no bot token: set DISCORD_BOT_TOKEN")
	}
	for _, id := range options.Guilds {
		if !isID(id) {
			return nil, fmt.Errorf("discord: guild %q is not a server id: right-click the server and choose Copy Server ID", id)
		}
	}
	api, err := newAPI(cmp.Or(options.APIURL, DefaultAPIURL), token)
	if err != nil {
		return nil, err
	}
	p := &Platform{
		api:    api,
		shared: options.Shared,
		log:    cmp.Or(options.Log, slog.New(slog.DiscardHandler)).With("platform", Name),
		guilds: slices.Clone(options.Guilds),
	}
	if err := p.introduce(ctx); isUnauthorized(err) {
		return nil, errBadToken
	} else if err != nil {
		return nil, fmt.Errorf("discord: look up the application: %w", err)
	}
	p.directory = newDirectory(api, p.botID)
	p.threads = newThreads(api, p.directory, p.log)
	p.typing = newTyping(p.showTyping)
	return p, nil
}

func (p *Platform) introduce(ctx context.Context) error {
	self, err := get[user](ctx, p.api, "users/@me")
	if err != nil {
		return err
	}
	app, err := get[application](ctx, p.api, "applications/@me")
	// A team's application names a stand-in account as its owner.
	p.botID, p.botName, p.appID, p.ownerID = self.ID, self.name(), app.ID, cmp.Or(app.Team.OwnerID, app.Owner.ID)
	return err
}

// Traits implements bot.Platform.
func (p *Platform) Traits() bot.Traits {
	return bot.Traits{
		Name:            Name,
		TextLimit:       contentLimit,
		Measure:         measure,
		CardLimit:       cardLimit,
		CardFields:      cardFields,
		FieldLimit:      cardLimit,
		FormFields:      5,
		FormValueLimit:  4000,
		DraftInterval:   1200 * time.Millisecond,
		DraftsPerMinute: 1200, // 20 of the 50 requests a second that Discord gives a bot
		DefaultApprover: Managers,
	}
}

// serves reports whether the bot works in a server. Direct messages have no server.
func (p *Platform) serves(guildID string) bool {
	return guildID == "" || len(p.guilds) == 0 || slices.Contains(p.guilds, guildID)
}

func personID(userID string) agent.PersonID { return agent.NewPersonID(Name, userID) }

// userID is the Discord account that an id names, if it names one.
func userID(id agent.PersonID) (string, bool) {
	return id.Account(), id.Platform() == Name && isID(id.Account())
}
