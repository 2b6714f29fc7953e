package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

// parkForSignIn reports whether err asks for a sign-in, and if so sets the call to wait for it.
func (s *session) parkForSignIn(call *agent.Call, err error) bool {
	var needed *agent.SignInNeeded
	if !errors.As(err, &needed) {
		return false
	}
	call.Phase = agent.CallSigningIn
	s.openInquiry(call, &inquiry{Server: needed.Server, Expires: s.pass.now.Add(signInTime)})
	// Calls that need the same sign-in share one link.
	same := func(q *inquiry) bool {
		return q.Outcome == "" && q.Question == nil && q.Server == needed.Server && q.For.ID == call.Requester.ID && q.Call != call.ID
	}
	s.state.Inquiries[len(s.state.Inquiries)-1].Linked = slices.ContainsFunc(s.state.Inquiries, same)
	return true
}

// sendSignInLink whispers a fresh link, unless the person has meanwhile signed in from elsewhere.
func (s *session) sendSignInLink(q *inquiry, whisper Whisper) {
	again := q.Linked
	q.Linked = true
	authorizer, ok := s.pass.catalog.Server(q.Server).Runner.(agent.Authorizer)
	if !ok {
		s.onSignedIn(signedIn{q.For.ID, q.Server}) // the configuration has changed
		s.retryAt(s.pass.now)
		return
	}
	person, server := q.For, q.Server
	s.commitThenStart(func() func() {
		ctx, cancel := context.WithTimeout(s.work, sendTimeout)
		defer cancel()
		if already, _ := authorizer.SignedIn(ctx, person.ID); already && again {
			return func() { s.onSignedIn(signedIn{person.ID, server}) }
		}
		link, err := authorizer.SignInLink(ctx, person, string(s.lease.Thread))
		whisper.Text, whisper.Link = fmt.Sprintf("Sign in to %s with this link. It is yours alone and works once:", server), link
		if err != nil {
			s.log().Error("cannot make a sign-in link", "server", server, "error", err)
			whisper.Text = "I cannot start a sign-in to " + server + ". " + s.bot.options.Secrets.Scrub(sentence(err))
		}
		return func() { s.whisper(whisper) }
	})
}

// signedIn is the input that resumes a thread.
type signedIn struct {
	Person agent.PersonID `json:"person"`
	Server string         `json:"server"`
}

// SignedIn resumes the calls that waited for a person to sign in. resume is what SignInLink was given.
func (b *Bot) SignedIn(ctx context.Context, resume, server string, person agent.PersonID) error {
	submission := Submission{Thread: ThreadID(resume), Key: "i:" + string(approval.NewID()), OnlyIfKnown: true}
	return receiver{b}.submit(ctx, submission, input{SignedIn: &signedIn{person, server}}, true)
}

func (s *session) onSignedIn(event signedIn) {
	for _, q := range s.state.Inquiries {
		if call := s.talk.Call(q.Call); call != nil && q.Outcome == "" && q.Question == nil && q.For.ID == event.Person && q.Server == event.Server {
			s.closeInquiry(q, "Signed in.")
			call.Phase = agent.CallProposed
		}
	}
}
