package bot

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
	"github.com/countersign/countersign/bot/markdown"
)

// post is something that a place should show, and a record of how much of it the place does show.
// It is an answer, a notice, or the card of a request or an inquiry.
type post struct {
	Key   string         `json:"key"`
	Place agent.Place    `json:"place"`
	For   agent.PersonID `json:"for,omitempty"`

	Text     string      `json:"text,omitempty"`
	Activity []Activity  `json:"activity,omitempty"`
	Draft    bool        `json:"draft,omitempty"`
	Card     *Card       `json:"card,omitempty"`
	Request  approval.ID `json:"request,omitempty"`

	// Pending means that the platform may not show all of this yet.
	Pending  bool      `json:"pending,omitempty"`
	Messages []message `json:"messages,omitempty"`
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retry_at,omitzero"`

	// streamed is text from a model request that has not ended. It is never stored.
	streamed string
	wanted   []Outgoing
	rendered bool
	sending  bool
	draftAt  time.Time
	// hadText is set once there is text to show, and showsText once a draft has carried some.
	hadText, showsText bool
}

// message is one of the platform messages that carry a post.
type message struct {
	// Intended is stored before the message is first sent. Without an ID, it may or may not exist.
	Intended time.Time `json:"intended,omitzero"`
	ID       MessageID `json:"id,omitempty"`
	// Shown is a digest of the content that the message is known to have.
	Shown uint64 `json:"shown,omitempty"`
	// Attempt changes the message's key when it is posted anew because someone deleted it.
	Attempt int `json:"attempt,omitempty"`
}

func (p *post) changed() { p.Pending, p.rendered = true, false }

// distrust forgets what an unfinished post's messages show: their last edits may not have been recorded.
func (p *post) distrust() {
	if p.Pending && p.Request == "" {
		for i := range p.Messages {
			p.Messages[i].Shown = 0
		}
	}
}

func (s *session) enqueue(p *post) *post {
	p.Key, p.Pending = rand.Text()[:16], true
	s.state.Posts = append(s.state.Posts, p)
	return p
}

// notify tells the thread something in the harness's own voice.
func (s *session) notify(text string) {
	if s.state.Origin.Channel != "" {
		s.enqueue(&post{Place: s.state.Origin, Card: &Card{Notes: []Line{{words(oneLine(text, 1400))}}}})
	}
}

// whisper is best effort, as it is on the platforms.
func (s *session) whisper(whisper Whisper) {
	p := s.bot.platforms[whisper.To.Platform()]
	if p == nil {
		return
	}
	s.commitThenStart(func() func() {
		ctx, cancel := context.WithTimeout(s.work, sendTimeout)
		defer cancel()
		if err := whileRateLimited(ctx, func() error { return p.Whisper(ctx, whisper) }); err != nil {
			s.log().Warn("cannot answer a person privately", "error", err)
		}
		return nil
	})
}

// draft finds the answer that is being written, or returns nil.
func (s *session) draft() *post {
	for _, p := range s.state.Posts {
		if p.Draft {
			return p
		}
	}
	return nil
}

// answer is the one message, or run of messages, that gets the turn's text until a card comes between.
func (s *session) answer() *post {
	p := s.draft()
	if p == nil {
		p = s.enqueue(&post{Place: s.state.Origin, Draft: true})
	}
	if s.talk.Turn != nil {
		p.For = s.talk.Turn.For.ID
	}
	p.changed()
	return p
}

func (s *session) addToAnswer(text string) {
	if p := s.draft(); p != nil {
		p.streamed = ""
	}
	if strings.TrimSpace(text) != "" {
		p := s.answer()
		p.Text = paragraphs(p.Text, text)
	}
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

// finishAnswer makes the draft final, and reports whether it has any text.
func (s *session) finishAnswer() (hasText bool) {
	p := s.draft()
	if p == nil {
		return false
	}
	p.Draft, p.streamed = false, ""
	p.changed()
	return p.Text != ""
}

// render gives the messages that the post should be right now.
func (s *session) render(p *post, traits Traits) []Outgoing {
	if p.rendered {
		return p.wanted
	}
	p.wanted, p.rendered = nil, true
	switch {
	case p.Request != "":
		for _, page := range paginate(s.cardOf(p.Request), traits) {
			p.wanted = append(p.wanted, Outgoing{Card: &page})
		}
	case p.Card != nil:
		p.wanted = []Outgoing{{Card: p.Card}}
	default:
		p.wanted = renderAnswer(p, traits)
	}
	for i := range p.wanted {
		p.wanted[i].Place, p.wanted[i].For, p.wanted[i].Key = p.Place, p.For, p.messageKey(i)
	}
	return p.wanted
}

func (s *session) cardOf(id approval.ID) Card {
	if q := s.state.inquiry(id); q != nil {
		return inquiryCard(q, s.lease.Thread)
	}
	return requestCard(s.state, s.state.request(id), s.pass.now)
}

// isPending reports whether some card of a request or an inquiry is not up to date.
func (s *session) isPending(id approval.ID) bool {
	return slices.ContainsFunc(s.state.Posts, func(p *post) bool { return p.Request == id && p.Pending })
}

func (p *post) messageKey(index int) string {
	if index < len(p.Messages) && p.Messages[index].Attempt > 0 {
		return fmt.Sprintf("%s-%d-%d", p.Key, index, p.Messages[index].Attempt)
	}
	return fmt.Sprintf("%s-%d", p.Key, index)
}

func renderAnswer(p *post, traits Traits) (wanted []Outgoing) {
	for _, part := range markdown.Split(paragraphs(p.Text, p.streamed), traits.TextLimit, traits.Measure) {
		wanted = append(wanted, Outgoing{Markdown: part.String(), AddedFence: part.Closing})
	}
	if len(wanted) == 0 {
		if len(p.Activity) == 0 || !p.Draft && !traits.KeepsActivity {
			return nil
		}
		wanted = []Outgoing{{}}
	}
	wanted[0].Activity = slices.Clone(p.Activity)
	wanted[len(wanted)-1].Draft = p.Draft
	return wanted
}

func contentDigest(content Outgoing) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, content.Markdown) // a hash never fails
	content.Markdown = ""
	_, _ = hash.Write(encode(content))
	return hash.Sum64()
}
