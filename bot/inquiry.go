package bot

import (
	"slices"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot/approval"
)

const (
	questionTime = 15 * time.Minute
	signInTime   = 24 * time.Hour
)

// inquiry is something that a server wants from the requester alone: the answer to a question, or
// that they sign in. A sign-in parks the call. A question keeps it running, so a restart ends it.
type inquiry struct {
	ID      approval.ID  `json:"id"`
	Call    agent.CallID `json:"call"`
	For     agent.Person `json:"for"`
	Server  string       `json:"server"`
	Expires time.Time    `json:"expires"`
	// Question is nil for a sign-in.
	Question *agent.Question `json:"question,omitempty"`
	// Linked means that the person has been sent a link to sign in.
	Linked bool `json:"linked,omitempty"`
	// Outcome is empty while it is open.
	Outcome string `json:"outcome,omitempty"`

	// answers is closed if the question ends without one.
	answers chan agent.Answer
}

func (t *threadState) inquiry(id approval.ID) *inquiry {
	for _, q := range t.Inquiries {
		if q.ID == id {
			return q
		}
	}
	return nil
}

func (s *session) openInquiry(call *agent.Call, q *inquiry) {
	q.ID, q.Call, q.For = approval.NewID(), call.ID, call.Requester
	if s.thinking == nil {
		s.finishAnswer()
	}
	s.state.Inquiries = append(s.state.Inquiries, q)
	s.enqueue(&post{Place: s.state.Origin, For: q.For.ID, Request: q.ID})
}

func (s *session) closeInquiry(q *inquiry, outcome string) {
	s.talk.RestartClock()
	if q.Outcome = outcome; q.answers != nil {
		close(q.answers)
	}
	for _, p := range s.state.Posts {
		if p.Request == q.ID {
			p.changed()
		}
	}
}

// tendInquiries closes those whose time or call is over, and sends the first link of a sign-in.
func (s *session) tendInquiries() {
	for _, q := range s.state.Inquiries {
		switch {
		case q.Outcome != "":
		case s.talk.Call(q.Call) == nil || q.Question != nil && (s.calling[q.Call] == nil || q.answers == nil):
			s.closeInquiry(q, "This is no longer needed.")
		case !s.pass.now.Before(q.Expires):
			if s.closeInquiry(q, "This has expired."); q.Question == nil {
				s.talk.Refuse(q.Call, "Not run. The person did not sign in to "+q.Server+" in time.")
			}
		default:
			// A platform shows a whisper only in a thread that has a reply, so the card goes first.
			if q.Question == nil && !q.Linked && !s.isPending(q.ID) {
				s.sendSignInLink(q, Whisper{Place: s.state.Origin, To: q.For.ID})
			}
			s.dueAt(q.Expires)
		}
	}
	s.state.Inquiries = slices.DeleteFunc(s.state.Inquiries, func(q *inquiry) bool { return q.Outcome != "" && !s.isPending(q.ID) })
}

func (s *session) onInquiryClick(in input, action action, q *inquiry) {
	click := in.Click
	whisper := Whisper{Place: s.state.Origin, To: click.From, Handle: click.Handle}
	switch {
	case click.From != q.For.ID:
		whisper.Text = "This is for the person who made the request, so your click changed nothing."
	case q.Outcome != "" || q.Question != nil && q.answers == nil:
		whisper.Text = "This is no longer open, so your click changed nothing."
	case q.Question == nil && action == actionDecline:
		s.closeInquiry(q, "Cancelled.")
		s.talk.Refuse(q.Call, "Not run. The person chose not to sign in to "+q.Server+".")
	case q.Question == nil:
		s.sendSignInLink(q, whisper)
	case action == actionDecline:
		s.answerQuestion(q, agent.Answer{Declined: true}, "Declined.")
	case action == actionAgree:
		s.answerQuestion(q, agent.Answer{}, "Agreed.")
		if q.Question.URL != "" {
			whisper.Text, whisper.Link = "Continue at "+q.Server+"'s page:", q.Question.URL
		}
	case in.Arguments != nil:
		s.answerQuestion(q, agent.Answer{Values: *in.Arguments}, "Answered.")
	default:
		whisper.Text = "This form cannot be opened here."
	}
	if whisper.Text != "" {
		s.whisper(whisper)
	}
}

func inquiryCard(q *inquiry, thread ThreadID) Card {
	server := oneLine(q.Server, 100)
	card := Card{Title: "Sign in to " + server, Intro: []Line{{mention(q.For), words(", I need your own sign-in for this. The link is sent to you privately.")}}}
	offer := func(label string, style ButtonStyle, does action) {
		card.Buttons = append(card.Buttons, Button{label, style, button{does, q.ID, thread}.token()})
	}
	if q.Question == nil {
		offer("Send the link again", ButtonPrimary, actionAgree)
		offer("Cancel", "", actionDecline)
	} else {
		card.Title, card.Intro = server+" has a question", []Line{{words("For "), mention(q.For), words(". Never give a password or key here.")}}
		card.Fields = []Field{{"question", literalValue(agent.QuoteJSON(agent.CutText(q.Question.Message, 4000)))}}
		if q.Question.URL != "" {
			card.Fields = append(card.Fields, Field{"address to open", literalValue(agent.QuoteJSON(agent.CutText(q.Question.URL, 4000)))})
		}
		if form, err := agent.FormTool(q.Question.Schema); q.Question.URL != "" || err == nil && len(form.Properties()) == 0 {
			offer("Agree", ButtonPrimary, actionAgree)
		} else {
			offer("Answer", ButtonPrimary, actionAnswer)
		}
		offer("Decline", "", actionDecline)
	}
	if card.Notes = []Line{{words("Expires "), moment(q.Expires), words(".")}}; q.Outcome != "" {
		card.Notes, card.Buttons = []Line{{words(q.Outcome)}}, nil
	}
	return card
}
