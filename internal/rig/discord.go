package rig

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/adapters/discord/discordtest"
)

// Discord is the Chat for discordtest. Its people may manage the server, so that they approve by
// default as Slack's do.
type Discord struct {
	*discordtest.Server

	mu       sync.Mutex
	managers string
	roles    map[string][]string
}

func newDiscord(options ChatOptions) *Discord {
	server := discordtest.New(discordtest.Options{RateLimits: options.RateLimits, Minute: options.minute(), Heartbeat: options.Heartbeat, AckTimeout: options.AckTimeout})
	return &Discord{Server: server, managers: server.AddRole(discordtest.GuildID, "managers", discordtest.ManageGuild), roles: map[string][]string{}}
}

// Name implements Chat.
func (*Discord) Name() string { return "discord" }

// Env implements Chat.
func (d *Discord) Env() []string {
	return []string{"DISCORD_API_URL=" + d.APIURL(), "DISCORD_BOT_TOKEN=" + discordtest.BotToken, "DISCORD_GUILDS=" + discordtest.GuildID}
}

// AddPerson implements Chat.
func (d *Discord) AddPerson(name string) string {
	person := d.AddUser(name, discordtest.Member)
	d.changeRoles(person, func([]string) []string { return nil })
	return person
}

// AddOutsider implements Chat.
func (d *Discord) AddOutsider(name string) string { return d.AddUser(name, discordtest.Stranger) }

// AddGroup implements Chat.
func (d *Discord) AddGroup(members ...string) string {
	role := d.AddRole(discordtest.GuildID, "group", 0)
	for _, member := range members {
		d.changeRoles(member, func(roles []string) []string { return append(roles, role) })
	}
	return "discord:role:" + role
}

// LeaveGroup implements Chat.
func (d *Discord) LeaveGroup(principal, person string) {
	d.changeRoles(person, func(roles []string) []string {
		return slices.DeleteFunc(roles, func(role string) bool { return strings.HasSuffix(principal, ":"+role) })
	})
}

func (d *Discord) changeRoles(person string, change func([]string) []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.roles[person] = change(d.roles[person])
	d.Join(discordtest.GuildID, person, append([]string{d.managers}, d.roles[person]...)...)
}

// WaitConnected implements Chat.
func (d *Discord) WaitConnected(ctx context.Context, replicas int) error {
	return d.WaitSockets(ctx, replicas)
}

// Mention implements Chat.
func (d *Discord) Mention(person, channel, text string) Thread {
	return discordThread{d.Server, d.Server.Mention(person, channel, text)}
}

// Direct implements Chat.
func (d *Discord) Direct(person, text string) Thread {
	return discordThread{d.Server, d.DM(person, text)}
}

// Channel implements Chat.
func (d *Discord) Channel(id string) Thread { return discordThread{d.Server, d.Thread(id)} }

// ThrottleEdits implements Chat.
func (d *Discord) ThrottleEdits(times int, wait time.Duration) {
	d.Inject(discordtest.Fault{RetryAfter: wait, Times: times}, discordtest.EditMessage)
}

// LosePostReply implements Chat.
func (d *Discord) LosePostReply() {
	d.Inject(discordtest.Fault{Status: http.StatusBadGateway, AfterEffect: true}, discordtest.CreateMessage)
}

// Calls implements Chat.
func (d *Discord) Calls() int { return d.Server.Calls() }

// Faults implements Chat. A card may name single people.
func (d *Discord) Faults() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	faults := slices.Concat(d.Unfurls(), d.Violations())
	for _, ping := range d.Pings() {
		if _, isPerson := d.roles[ping.Target]; !isPerson {
			faults = append(faults, "ping of "+ping.Target)
		}
	}
	return faults
}

type discordThread struct {
	server *discordtest.Server
	thread *discordtest.Thread
}

func (t discordThread) Reply(person, text string)   { t.thread.Reply(person, text) }
func (t discordThread) Mention(person, text string) { t.thread.Mention(person, text) }
func (t discordThread) Redeliver()                  { t.server.Redeliver(t.thread.Messages()[0]) }

func (t discordThread) Wait(ctx context.Context, done func([]Message) bool) (messages []Message, err error) {
	_, err = t.thread.Wait(ctx, func(native []discordtest.Message) bool {
		messages = nil
		for _, m := range native {
			messages = append(messages, Message{Text: m.Text, Buttons: m.Labels(), IsCard: m.IsCard, FirstText: m.Revisions[0].At, Changed: m.At, native: m, Files: len(m.Files)})
		}
		return done(messages)
	})
	return messages, err
}

func (t discordThread) Click(ctx context.Context, person string, on Message, label string) error {
	return t.server.Click(person, on.native.(discordtest.Message), label).Wait(ctx)
}

func (t discordThread) Fill(ctx context.Context, person string, on Message, label string, values map[string]string) (string, error) {
	dialog, err := t.server.Click(person, on.native.(discordtest.Message), label).Dialog(ctx)
	if err != nil {
		return "", fmt.Errorf("open the dialog: %w", err)
	}
	problems, err := dialog.Submit(ctx, values)
	if problems == nil {
		return "", err
	}
	return problems.Text, err
}

func (t discordThread) WaitWhisper(ctx context.Context, person, text string) (string, error) {
	says := func(m discordtest.Message) bool { return strings.Contains(m.Text, text) }
	told, err := t.server.WaitEphemerals(ctx, person, func(messages []discordtest.Message) bool { return slices.ContainsFunc(messages, says) })
	if err != nil {
		return "", fmt.Errorf("%w; they were told %+v", err, told)
	}
	return told[slices.IndexFunc(told, says)].Text, nil
}
