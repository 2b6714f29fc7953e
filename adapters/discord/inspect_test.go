package discord

import (
	"fmt"
	"testing"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
)

func TestInspectSeesTheSettingsThatSilenceTheBot(t *testing.T) {
	r := newRig(t)
	inspect := func(p *Platform) string {
		found, err := p.Inspect(r.ctx)
		r.ok(err)
		return fmt.Sprint(found)
	}
	equal(t, "healthy", inspect(r.platform), "{countersign true false [{"+discordtest.GuildID+" Home true []}]}")

	r.SetMessageContent(false)
	r.SetInteractionsEndpoint("https://bot.example.com")
	r.Revoke(discordtest.GuildID, discordtest.EmbedLinks|discordtest.SendInThreads)
	equal(t, "broken", inspect(r.replica("7", discordtest.GuildID)),
		"{countersign false true [{7  false []} {"+discordtest.GuildID+" Home true [Send Messages in Threads Embed Links]}]}")
	equal(t, "logins", r.Gateway().Identifies, 0)
}

func TestCardsNeedEmbedLinksInTheChannel(t *testing.T) {
	r := newRig(t)
	plain := r.AddChannel("plain")
	r.SetOverwrites(plain, discordtest.Overwrite{ID: discordtest.GuildID, Deny: discordtest.EmbedLinks})
	for channel, want := range map[string]bool{r.general: true, plain: false} {
		shows, err := r.platform.ShowsCards(r.ctx, agent.Place{Platform: Name, Space: discordtest.GuildID, Channel: channel})
		r.ok(err)
		equal(t, "shows cards", shows, want)
	}
}
