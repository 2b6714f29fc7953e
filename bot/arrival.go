package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

const (
	maxMessageBytes = 100_000
	// maxQueued bounds the messages that wait in one thread.
	maxQueued = 50
	// admitPatience is how long a message waits for the platform to say who sent it.
	admitPatience = 3 * time.Minute
)

// arrival is a message that is meant for the bot.
type arrival struct {
	Incoming
	At time.Time `json:"at"`
}

// company is whom the bot is talking with, which decides whether it answers without a mention.
type company struct {
	// Partner addressed the bot last. Nobody else has spoken since, or it would be empty.
	Partner agent.PersonID `json:"partner,omitempty"`
	Muted   bool           `json:"muted,omitempty"`
	// Missed means that the thread has messages that the model has not read, from after Heard.
	Missed bool      `json:"missed,omitempty"`
	Heard  time.Time `json:"heard,omitzero"`
}

// wants reports whether a message is for the bot, and notes who is talking.
func (c *company) wants(message Incoming) bool {
	if message.Addressed || !c.Muted && message.From == c.Partner && !message.MentionsOthers {
		c.Partner = message.From
		return true
	}
	c.Partner, c.Missed = "", true
	return false
}

func (s *session) onMessage(message arrival) {
	if s.state.Origin.Channel == "" {
		s.state.Company.Missed = message.InThread
	}
	s.state.Origin = message.Place
	if command, rest, ok := commandIn(message.Text); ok {
		s.onCommand(command, rest, message)
		return
	}
	if name, _ := splitCommand(message.Text); name != "" && slices.ContainsFunc(s.pass.settings.Shortcuts, func(c Shortcut) bool { return c.Name == name }) {
		message.Addressed = true
	}
	if s.state.Company.wants(message.Incoming) {
		s.queue(message)
	}
}

func (s *session) queue(message arrival) {
	if len(s.state.Arrivals)+len(s.talk.Queue) >= maxQueued {
		s.notify(fmt.Sprintf("I am busy: %d messages are waiting here already, so I skipped the latest. Please send it again later.", maxQueued))
		return
	}
	s.state.Arrivals = append(s.state.Arrivals, message)
}

// admitNext looks at the oldest arrival, off the session's goroutine so that clicks do not wait for it.
func (s *session) admitNext() {
	if s.admitting || len(s.state.Arrivals) == 0 {
		return
	}
	if s.bot.isDraining() {
		s.pass.leftover = true
		return
	}
	if len(s.pass.settings.Shortcuts) > 0 && s.toolsAreStarting() {
		return
	}
	s.admitting = true
	message, company := s.state.Arrivals[0], s.state.Company
	people := s.roster(s.pass.now.Add(-accountCacheTime))
	s.start(func() func() {
		speech, remarks, err := s.understand(people, message, company)
		return func() {
			s.admitting = false
			// A stop may have dropped it meanwhile, and shutdown leaves it for the next holder.
			if len(s.state.Arrivals) > 0 && s.state.Arrivals[0].ID == message.ID && s.work.Err() == nil {
				s.state.Arrivals = s.state.Arrivals[1:]
				s.onUnderstood(message, speech, remarks, err)
			}
		}
	})
}

var errNotAdmitted = errors.New("the sender may not talk to the bot")

// understand runs outside the session, and so reads none of its state. remarks are for the thread.
func (s *session) understand(people roster, message arrival, company company) (speech agent.Speech, remarks []string, err error) {
	person, err := s.admitPatiently(people, message.From)
	if err != nil {
		return speech, nil, err
	}
	if len(message.Text) > maxMessageBytes {
		return speech, nil, &agent.Notice{Text: fmt.Sprintf("That message is over the limit of %d bytes, so I skipped it.", maxMessageBytes)}
	}
	if err := s.takeTurn(people.settings, person.ID); err != nil {
		return speech, nil, err
	}
	speech = agent.Speech{From: person, At: message.At, Text: message.Text}
	if name, rest := splitCommand(message.Text); name == "prompt" {
		err := s.bot.fillPrompt(s.work, &speech, message.Place, rest)
		return speech, nil, err
	}
	if speech.Order, err = OrderFor(people.settings.Shortcuts, s.bot.options.Tools.Catalog(), message.Text); err != nil {
		return speech, nil, err
	}
	if company.Missed {
		if speech.Background, err = s.background(people, message, company.Heard); err != nil {
			s.log().Warn("cannot read the thread", "error", err)
			remarks = append(remarks, "I could not read the earlier messages in this thread.")
		}
	}
	return speech, append(remarks, s.readAttachments(message.Attachments, &speech)...), nil
}

func (s *session) admitPatiently(people roster, id agent.PersonID) (agent.Person, error) {
	giveUp := time.Now().Add(admitPatience)
	for failures := 0; ; failures++ {
		person, admitted, err := people.admit(s.work, id)
		if admitted {
			return person, nil
		} else if err == nil {
			return person, errNotAdmitted
		}
		s.log().Warn("cannot look up a person", "error", err)
		if refused := (*RefusedError)(nil); errors.As(err, &refused) || time.Now().After(giveUp) || !pause(s.work, retryDelay(err, failures)) {
			return person, &agent.Notice{Text: "I could not check who sent that message, so I skipped it. Please send it again."}
		}
	}
}

// takeTurn lets the message through if the store cannot count: the turn will have to wait for it anyway.
func (s *session) takeTurn(settings *Settings, id agent.PersonID) error {
	if settings.TurnsPerMinute == 0 {
		return nil
	}
	now := time.Now()
	ok, retryAt, err := s.bot.store.Take(s.work, "turns "+string(id), settings.TurnsPerMinute, time.Minute, now)
	if ok || err != nil {
		return nil //nolint:nilerr // see above
	}
	return &agent.Notice{Text: fmt.Sprintf("That is over your limit of %d messages a minute, so I skipped it. Please send it again in %s.",
		settings.TurnsPerMinute, retryAt.Sub(now).Truncate(time.Second)+time.Second)}
}

func (s *session) onUnderstood(message arrival, speech agent.Speech, remarks []string, err error) {
	var notice *agent.Notice
	if errors.As(err, &notice) {
		s.notify(notice.Text)
		return
	} else if err != nil {
		s.turnAway(message)
		return
	}
	if len(remarks) > 0 {
		s.notify(strings.Join(remarks, " "))
	}
	// Whatever was passed over after this message is still unread.
	s.state.Company.Missed, s.state.Company.Heard = s.state.Company.Partner == "", message.At
	if s.state.Title == "" {
		s.state.Title = oneLine(message.Text, 80)
	}
	if !slices.ContainsFunc(s.state.People, func(person agent.Person) bool { return person.ID == speech.From.ID }) {
		s.state.People = append(s.state.People, agent.Person{ID: speech.From.ID, Name: speech.From.Name})
	}
	s.bot.options.Observer.Heard(message.Place.Platform, s.pass.now.Sub(message.At))
	s.talk.Hear(speech)
}

// turnAway answers someone who may not use the bot, at most once an hour so that it cannot be made to spam.
func (s *session) turnAway(message arrival) {
	s.log().Info("turned a person away", "person", message.From)
	if s.state.Company.Partner == message.From {
		s.state.Company.Partner = ""
	}
	ctx, cancel := context.WithTimeout(s.life, lookupTimeout)
	defer cancel()
	if ok, _, _ := s.bot.store.Take(ctx, "turned away "+string(message.From), 1, time.Hour, s.pass.now); ok {
		s.whisper(Whisper{Place: message.Place, To: message.From, Text: "Sorry, you may not use this bot. Whoever runs it can give you access."})
	}
}
