package slacktest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Ping is a notification that the app caused.
type Ping struct {
	Channel, TS string
	// Target is "channel", "here", "everyone", or the id of a group or a user.
	Target string
}

var (
	mentionToken = regexp.MustCompile(`<!(channel|here|everyone|group)(?:\|[^>]*)?>|<(?:!subteam\^|@)(\w+)(?:\|[^>]*)?>`)
	bareMention  = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])@(channel|here|everyone)\b`)
	link         = regexp.MustCompile(`https?://[^\s<>|)]+`)
)

// Pings lists whom the app's text would have notified. It assumes the worst where Slack's behaviour is
// not known: a mention in code counts, as does a bare @here in Markdown. People whom the app named on
// purpose, by a rich text element, are in Revision.Notified instead.
func (s *Server) Pings() []Ping {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.pings)
}

// Unfurls lists the links that Slack would have fetched. An edit inherits the setting of its post.
func (s *Server) Unfurls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.unfurls)
}

// scan notes the mentions and links in markup, and with bare also those that lack angle brackets.
func (c *content) scan(markup string, bare bool) {
	if strings.Contains(markup, "<") {
		for _, match := range mentionToken.FindAllStringSubmatch(markup, -1) {
			c.pings = append(c.pings, cmp.Or(match[1], match[2]))
		}
	}
	if bare && strings.Contains(markup, "@") {
		for _, match := range bareMention.FindAllStringSubmatch(markup, -1) {
			c.pings = append(c.pings, strings.ToLower(match[1]))
		}
	}
	c.links = append(c.links, link.FindAllString(markup, -1)...)
}

// report records each ping and unfurl once for a message, however often that is rewritten.
func (s *Server) report(m *message, c *content) {
	isNew := func(what string) bool {
		if m.reported == nil {
			m.reported = map[string]bool{}
		}
		seen := m.reported[what]
		m.reported[what] = true
		return !seen
	}
	for _, target := range c.pings {
		if isNew(target) {
			s.pings = append(s.pings, Ping{Channel: m.Channel, TS: m.TS, Target: target})
		}
	}
	for _, url := range c.links {
		if !m.noUnfurls && isNew(url) {
			s.unfurls = append(s.unfurls, url)
		}
	}
}
