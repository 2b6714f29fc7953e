package bot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

const sendTimeout = 30 * time.Second

// operation is one kind of platform call. Platforms limit the rate of each kind apart.
type operation string

const (
	operationPost   operation = "post"
	operationEdit   operation = "edit"
	operationFind   operation = "find"
	operationDelete operation = "delete"
)

// deliver moves each post one call closer to what it should show. A post has one call in flight at
// most, and always sends its newest content, so a slow or throttled platform just sees fewer drafts.
func (s *session) deliver() {
	if s.thinking != nil && s.thinking.hasNews() {
		s.answer()
	}
	s.showProgress()
	s.tendInquiries()
	// New messages in one place appear in the order of their posts.
	var behind []agent.Place
	for _, p := range slices.Clone(s.state.Posts) {
		if p.Pending && !p.sending {
			s.deliverPost(p, !slices.Contains(behind, p.Place))
		}
		if p.Pending && !p.Draft && !p.allPosted() {
			behind = append(behind, p.Place)
		}
	}
	s.scheduleRequests()
	s.tendInquiries()
	s.state.Posts = slices.DeleteFunc(s.state.Posts, func(p *post) bool {
		return !p.Pending && !p.Draft && s.state.request(p.Request) == nil && s.state.inquiry(p.Request) == nil
	})
}

func (p *post) allPosted() bool {
	return p.rendered && len(p.Messages) >= len(p.wanted) && !slices.ContainsFunc(p.Messages, func(m message) bool { return m.ID == "" })
}

func (s *session) deliverPost(p *post, mayPost bool) {
	to := s.bot.platforms[p.Place.Platform]
	switch {
	case to == nil:
		s.onRefused(p, &RefusedError{Reason: p.Place.Platform + " is not connected"})
		return
	case s.pass.now.Before(p.RetryAt):
		s.retryAt(p.RetryAt)
		return
	case p.Draft && !s.draftIsDue(p, to.traits):
		return
	}
	wanted := s.render(p, to.traits)
	index, op := p.nextCall(wanted)
	if op == "" {
		p.Pending = false
		return
	}
	if op == operationPost && !mayPost {
		return
	}
	route := route{p.Place, op}
	if p.Draft && !s.affordDraft(p, route, to.traits) {
		return
	}
	if at := s.bot.coolDowns.admit(route, p.Request != "", s.pass.now); !at.IsZero() {
		s.retryAt(at)
		return
	}
	content := Outgoing{Place: p.Place, Key: p.messageKey(index)}
	if index < len(wanted) {
		content = wanted[index]
	}
	s.send(p, to, index, op, content)
}

// nextCall finds the first message that is not as it should be.
func (p *post) nextCall(wanted []Outgoing) (index int, op operation) {
	for i := range max(len(wanted), len(p.Messages)) {
		var m message
		if i < len(p.Messages) {
			m = p.Messages[i]
		}
		switch {
		case m.ID == "" && !m.Intended.IsZero():
			return i, operationFind
		case i >= len(wanted):
			if m.ID != "" && !p.Draft {
				return i, operationDelete
			}
		case m.ID == "":
			return i, operationPost
		case m.Shown != contentDigest(wanted[i]):
			return i, operationEdit
		}
	}
	return 0, ""
}

var errLeaseDoubtful = errors.New("the lease has not been renewed in time")

func (s *session) send(p *post, to *platform, index int, op operation, content Outgoing) {
	if index == len(p.Messages) {
		p.Messages = append(p.Messages, message{})
	}
	if op == operationPost {
		// If a failover lost this, the next holder would post again without looking.
		p.Messages[index].Intended, s.unsaved.durable = s.pass.now, true
	}
	before := p.Messages[index]
	p.sending = true
	call := func() func() {
		id, err := before.ID, errLeaseDoubtful
		// A process that was frozen past its lease must not post what its successor has posted.
		if time.Now().Before(*s.leasedUntil.Load()) {
			id, err = s.callPlatform(to, op, before, content)
		}
		return func() { s.onSent(p, index, op, content, id, err) }
	}
	if op == operationPost || !p.Draft {
		s.commitThenStart(call)
	} else {
		s.start(call)
	}
}

func (s *session) callPlatform(to *platform, op operation, m message, content Outgoing) (id MessageID, err error) {
	ctx, cancel := context.WithTimeout(s.work, sendTimeout)
	defer cancel()
	switch op {
	case operationPost:
		id, err = to.Post(ctx, content)
	case operationFind:
		id, err = to.Find(ctx, content, m.Intended)
	case operationEdit:
		id, err = m.ID, to.Edit(ctx, m.ID, content)
	case operationDelete:
		err = to.Delete(ctx, content.Place, m.ID)
	}
	s.bot.options.Observer.Sent(to.traits.Name, string(op), err)
	if limited := (*RateLimitError)(nil); errors.As(err, &limited) {
		s.bot.coolDown(ctx, route{content.Place, op}, limited)
	}
	return id, err
}

func (s *session) onSent(p *post, index int, op operation, content Outgoing, id MessageID, err error) {
	p.sending = false
	m := &p.Messages[index]
	var (
		limited *RateLimitError
		refused *RefusedError
	)
	surelyNotSent := errors.As(err, &limited) || errors.As(err, &refused) || errors.Is(err, errLeaseDoubtful)
	if op == operationPost && surelyNotSent {
		m.Intended = time.Time{}
	}
	switch {
	case err == nil:
		p.Failures = 0
		*m = message{ID: id, Attempt: m.Attempt}
		if op == operationPost || op == operationEdit {
			m.Shown = contentDigest(content)
		}
	case limited != nil:
	case refused != nil && op != operationPost && m.Attempt == 0:
		// The message is gone, or cannot be looked for or changed. Posting it anew loses nothing.
		s.log().Warn("the platform refused a change to a message", "operation", op, "reason", refused.Reason)
		*m = message{Attempt: 1}
		p.changed()
	case refused != nil:
		s.onRefused(p, refused)
	default:
		s.log().Warn("a platform call failed; trying again", "operation", op, "error", err)
		m.Shown = 0
		// A post that timed out may still land, so it gets a moment before it is looked for.
		p.RetryAt = s.pass.now.Add(backoff(p.Failures + 1))
		p.Failures++
	}
}

// onRefused gives up on a post, and makes that visible where it can.
func (s *session) onRefused(p *post, refused *RefusedError) {
	s.log().Error("the platform refused a message", "channel", p.Place.ChannelID(), "reason", refused.Reason)
	if p.Draft {
		p.draftAt = s.pass.now.Add(time.Hour) // the finished answer gets its own try
		return
	}
	s.state.Posts = slices.DeleteFunc(s.state.Posts, func(other *post) bool { return other == p })
	request := s.state.request(p.Request)
	switch {
	case request != nil && request.Status == approval.Waiting:
		s.closeUnrun(request, approval.Refused, nil, "Its card could not be shown in "+p.Place.ChannelID()+": "+refused.Reason+".")
	case p.Text != "":
		s.notify("I could not deliver my answer here: " + refused.Reason + ".")
	}
	s.retryAt(s.pass.now)
}

// whileRateLimited repeats a call for as long as the platform asks for patience and ctx allows.
func whileRateLimited(ctx context.Context, call func() error) error {
	for {
		err := call()
		if limited := (*RateLimitError)(nil); !errors.As(err, &limited) || !pause(ctx, limited.Wait) {
			return err
		}
	}
}
