package bot

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/countersign/countersign/agent"
)

// firstDraftDelay lets an answer that is complete almost at once be a single post.
const firstDraftDelay = 90 * time.Millisecond

// draftIsDue paces a growing answer. When it is due, it takes the model's newest text.
func (s *session) draftIsDue(p *post, traits Traits) bool {
	now := s.pass.now
	if hasText := p.Text != "" || s.thinking != nil && s.thinking.hasNews(); hasText && !p.hadText {
		p.hadText, p.draftAt = true, now.Add(min(firstDraftDelay, traits.DraftInterval))
	} else if p.draftAt.IsZero() {
		p.draftAt = now.Add(traits.DraftInterval)
	}
	if now.Before(p.draftAt) {
		s.dueAt(p.draftAt)
		return false
	}
	if s.thinking != nil {
		p.streamed, p.rendered = s.thinking.read(), false
	}
	return true
}

// affordDraft spends the budget that all replicas share for cosmetic calls. Half of it is kept for
// the first words of answers, which matter more than later ones.
func (s *session) affordDraft(p *post, route route, traits Traits) bool {
	now := s.pass.now
	p.draftAt = now.Add(traits.DraftInterval)
	affordable := !s.bot.coolDowns.strained(route, now)
	if limit := traits.DraftsPerMinute; affordable && limit > 0 {
		if p.showsText {
			limit = max(limit/2, 1)
		}
		affordable = s.bot.takeDraft(s.life, traits.Name, limit, now)
	}
	if affordable {
		p.showsText = p.hadText
	} else {
		s.dueAt(p.draftAt)
	}
	return affordable
}

// takeDraft remembers when the budget is spent, so that a thousand answers do not all ask the store.
func (b *Bot) takeDraft(ctx context.Context, platform string, limit int, now time.Time) bool {
	key := draftBudget{platform, limit}
	if until, ok := b.draftsSpent.Load(key); ok && now.Before(until.(time.Time)) {
		return false
	}
	ok, retryAt, err := b.store.Take(ctx, "drafts "+platform, limit, time.Minute, now)
	if err == nil && !ok {
		b.draftsSpent.Store(key, retryAt)
	}
	return ok
}

type draftBudget struct {
	platform string
	limit    int
}

// route is what a platform's rate limit applies to.
type route struct {
	place agent.Place
	op    operation
}

func (r route) everywhere() string { return r.place.Platform + " " + string(r.op) }
func (r route) here() string       { return r.everywhere() + " " + r.place.Channel }

const (
	// For strainTime after a cool-down, a route carries no drafts and one call every strainedGap, so
	// that everything which waited does not rush it at once.
	strainTime  = 5 * time.Second
	strainedGap = 40 * time.Millisecond
)

// coolDowns holds the waits that platforms have asked any replica for.
type coolDowns struct {
	mu     sync.Mutex
	routes map[string]*coolDown
}

type coolDown struct{ until, nextCall time.Time }

func (b *Bot) coolDown(ctx context.Context, r route, limited *RateLimitError) {
	signal := Signal{Kind: SignalCoolDown, Route: r.everywhere(), Until: time.Now().Add(limited.Wait)}
	if limited.ChannelOnly {
		signal.Route = r.here()
	}
	b.coolDowns.start(signal.Route, signal.Until)
	if err := b.store.Broadcast(ctx, signal); err != nil {
		b.log.Warn("cannot tell other replicas of a rate limit", "error", err)
	}
}

func (c *coolDowns) start(route string, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes == nil {
		c.routes = map[string]*coolDown{}
	}
	maps.DeleteFunc(c.routes, func(_ string, old *coolDown) bool { return time.Since(old.until) > strainTime })
	if old := c.routes[route]; old == nil || until.After(old.until) {
		c.routes[route] = &coolDown{until, until}
	}
}

func (c *coolDowns) active(r route, now time.Time) (active []*coolDown) {
	if len(c.routes) == 0 {
		return nil
	}
	for _, name := range []string{r.everywhere(), r.here()} {
		if cool := c.routes[name]; cool != nil && now.Sub(cool.until) < strainTime {
			active = append(active, cool)
		}
	}
	return active
}

func (c *coolDowns) strained(r route, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.active(r, now)) > 0
}

// admit returns zero if a call may go now, or else when to ask again. Cards get the first chance.
func (c *coolDowns) admit(r route, isCard bool, now time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	active := c.active(r, now)
	for _, cool := range active {
		at := cool.nextCall
		if !isCard {
			at = at.Add(strainedGap / 4)
		}
		if now.Before(at) {
			return at
		}
	}
	for _, cool := range active {
		cool.nextCall = now.Add(strainedGap)
	}
	return time.Time{}
}
