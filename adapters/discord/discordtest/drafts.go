package discordtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const codeInvalidBody = 50035

func invalid(format string, args ...any) *failure {
	return fail(http.StatusBadRequest, codeInvalidBody, "Invalid Form Body: "+fmt.Sprintf(format, args...))
}

func within(text string, least, most int) bool {
	length := utf8.RuneCountInString(text)
	return least <= length && length <= most
}

// draft is the body of a send, an edit or a callback. What is absent or null stays as it is.
type draft struct {
	Content    *string     `json:"content"`
	Embeds     []Embed     `json:"embeds"`
	Components []component `json:"components"`
	Flags      *int        `json:"flags"`
	Allowed    *struct {
		Parse       []string `json:"parse"`
		Users       []string `json:"users"`
		Roles       []string `json:"roles"`
		RepliedUser bool     `json:"replied_user"`
	} `json:"allowed_mentions"`
	Nonce        string     `json:"nonce"`
	EnforceNonce bool       `json:"enforce_nonce"`
	Reference    *reference `json:"message_reference"`

	files []File
}

// apply changes a message, unless the result would break a limit.
func (s *Server) apply(d draft, m *message) *failure {
	next := *m
	if d.Content != nil {
		next.Content = strings.TrimSpace(*d.Content)
	}
	if d.Embeds != nil {
		next.Embeds = d.Embeds
	}
	if d.Components != nil {
		next.Components = d.Components
	}
	if d.Flags != nil {
		next.Flags = *d.Flags&^flagEphemeral | m.Flags&flagEphemeral
	}
	switch {
	case next.Content == "" && len(next.Embeds)+len(next.Components)+len(next.Attachments) == 0:
		return fail(http.StatusBadRequest, 50006, "Cannot send an empty message")
	case !within(next.Content, 0, 2000):
		return invalid("content must be 2000 or fewer in length")
	case !within(d.Nonce, 0, 25):
		return invalid("nonce must be 25 or fewer in length")
	case len(next.Attachments) > 10:
		return invalid("at most 10 files")
	case d.Allowed != nil && len(d.Allowed.Users) > 100:
		return invalid("allowed_mentions names at most 100 users")
	}
	if refused := cmp.Or(checkEmbeds(next.Embeds), checkRows(next.Components)); refused != nil {
		return refused
	}
	*m = next
	s.notify(d, m)
	return nil
}

func checkEmbeds(embeds []Embed) *failure {
	total := 0
	for _, e := range embeds {
		size := utf8.RuneCountInString(e.Author.Name + e.Title + e.Description + e.Footer.Text)
		for _, field := range e.Fields {
			if !within(field.Name, 1, 256) || !within(field.Value, 1, 1024) {
				return invalid("an embed's field has a name of 1 to 256 and a value of 1 to 1024")
			}
			size += utf8.RuneCountInString(field.Name + field.Value)
		}
		if size == 0 || len(e.Fields) > 25 || !within(e.Author.Name, 0, 256) || !within(e.Title, 0, 256) ||
			!within(e.Description, 0, 4096) || !within(e.Footer.Text, 0, 2048) {
			return invalid("an embed is empty, or a part of it is too long")
		}
		total += size
	}
	if len(embeds) > 10 || total > 6000 {
		return invalid("at most 10 embeds of 6000 characters in all, not %d of %d", len(embeds), total)
	}
	return nil
}

func checkRows(rows []component) *failure {
	var ids []string
	for _, row := range rows {
		if len(rows) > 5 || row.Type != componentRow || len(row.Components) < 1 || len(row.Components) > 5 {
			return invalid("at most 5 rows of 1 to 5 buttons")
		}
		for _, b := range row.Components {
			if b.Type != componentButton || b.Style < 1 || b.Style > 4 || !within(b.Label, 1, 80) {
				return invalid("a button has a style of 1 to 4 and a label of 1 to 80")
			}
			if !within(b.CustomID, 1, 100) || slices.Contains(ids, b.CustomID) {
				return invalid("custom_id must be unique and have 1 to 100 characters")
			}
			ids = append(ids, b.CustomID)
		}
	}
	return nil
}

// Ping is a mention that Discord would have let through. Target is "everyone", or the id of a role or a user.
type Ping struct{ MessageID, Target string }

var linkPattern = regexp.MustCompile(`(?:^|[^<])(https?://[^\s<]+)`)

// notify records pings and unfurls. It errs towards recording: it does not spare code or edits.
func (s *Server) notify(d draft, m *message) {
	lax := d.Allowed == nil || d.Allowed.Parse == nil
	ping := func(to string) { s.traffic.pings = append(s.traffic.pings, Ping{m.ID, to}) }
	if strings.Contains(m.Content, "@") {
		if (strings.Contains(m.Content, "@everyone") || strings.Contains(m.Content, "@here")) && (lax || slices.Contains(d.Allowed.Parse, "everyone")) {
			ping("everyone")
		}
		for _, found := range mentionPattern.FindAllStringSubmatch(m.Content, -1) {
			switch isRole, id := found[1] == "&", found[2]; {
			case isRole && (lax || slices.Contains(d.Allowed.Parse, "roles") || slices.Contains(d.Allowed.Roles, id)):
				ping(id)
			case !isRole && (lax || slices.Contains(d.Allowed.Parse, "users") || slices.Contains(d.Allowed.Users, id)):
				ping(id)
			}
		}
	}
	if m.RepliesTo != nil && (d.Allowed == nil || d.Allowed.RepliedUser) {
		ping(m.RepliesTo.Author.ID)
	}
	if m.Flags&flagSuppressEmbeds == 0 {
		for _, found := range linkPattern.FindAllStringSubmatch(m.Content, -1) {
			s.traffic.unfurls = append(s.traffic.unfurls, found[1])
		}
	}
}

// Pings lists the mentions that the bot's sends, edits and callbacks let through.
func (s *Server) Pings() []Ping {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.traffic.pings)
}

// Unfurls lists the links in the bot's messages that Discord would have fetched.
func (s *Server) Unfurls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.traffic.unfurls)
}
