package bot

import (
	"cmp"
	"sync"

	"github.com/countersign/countersign/agent"
)

// offers keeps each offer for as long as the catalog and settings that it was made from, because a
// search index is costly to build and a model adapter caches by tool.
type offers struct {
	mu       sync.Mutex
	catalog  *agent.Catalog
	settings *Settings
	made     map[offerKey]*agent.Offer
}

type offerKey struct{ channel, specialist string }

func (o *offers) get(settings *Settings, catalog *agent.Catalog, where agent.Place, specialist string) *agent.Offer {
	key := offerKey{where.ChannelID(), specialist}
	channel, special := settings.Channels[key.channel]
	if !special {
		key.channel = ""
	}
	key.specialist = cmp.Or(specialist, channel.FirstSpecialist)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.catalog != catalog || o.settings != settings {
		o.catalog, o.settings, o.made = catalog, settings, map[offerKey]*agent.Offer{}
	}
	if o.made[key] == nil {
		o.made[key] = settings.Offer(catalog, channel.Profile, key.specialist)
	}
	return o.made[key]
}

func (s *session) offer(specialist string) *agent.Offer {
	return s.bot.offers.get(s.pass.settings, s.pass.catalog, s.state.Origin, specialist)
}
