// Package terminal is a platform for one person at a keyboard, or for a script on a pipe.
package terminal

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Name is the first part of the terminal's ids.
const Name = "terminal"

// Options say where the conversation takes place, and with whom.
type Options struct {
	In  io.Reader
	Out io.Writer
	// User is the person's login name.
	User     string
	TimeZone string
	// Echo repeats each line that is read, for input that no terminal has shown.
	Echo  bool
	Color bool
}

// Platform is one conversation. It takes a line only when the last one has been dealt with.
type Platform struct {
	options Options
	person  agent.Person
	place   agent.Place
	screen  *screen
	// rested gets a value each time the thread has nothing left to do.
	rested chan struct{}
}

// New starts a new conversation.
func New(options Options) *Platform {
	return &Platform{
		options: options,
		person:  agent.Person{ID: agent.NewPersonID(Name, options.User), Name: options.User, TimeZone: options.TimeZone},
		place:   agent.Place{Platform: Name, Channel: "chat", Thread: rand.Text()[:12], Private: true, Direct: true},
		screen:  &screen{out: options.Out, color: options.Color, answers: map[bot.MessageID]*answer{}, activity: map[agent.CallID]bot.ActivityStatus{}},
		rested:  make(chan struct{}, 1),
	}
}

// Traits implements bot.Platform. A terminal has no limits worth the name.
func (*Platform) Traits() bot.Traits {
	const unlimited = math.MaxInt32 / 8
	return bot.Traits{
		Name: Name, TextLimit: unlimited, Measure: func(markdown string) int { return len(markdown) },
		CardLimit: unlimited, CardFields: unlimited, FieldLimit: unlimited, FormFields: 20, FormValueLimit: 4000,
		DraftInterval: 25 * time.Millisecond, ShowsActivity: true, KeepsActivity: true,
	}
}

// Connected implements bot.Platform.
func (*Platform) Connected() bool { return true }

// Account implements bot.Platform.
func (p *Platform) Account(_ context.Context, id agent.PersonID, _ agent.Place) (bot.Account, error) {
	if id != p.person.ID {
		return bot.Account{Disabled: true}, nil
	}
	return bot.Account{Person: p.person, Member: true}, nil
}

// Post implements bot.Platform.
func (p *Platform) Post(ctx context.Context, message bot.Outgoing) (bot.MessageID, error) {
	id := bot.MessageID(message.Key)
	return id, p.Edit(ctx, id, message)
}

// Edit implements bot.Platform. A thread left over from an earlier run has nobody to read it.
func (p *Platform) Edit(_ context.Context, id bot.MessageID, message bot.Outgoing) error {
	if message.Place == p.place {
		p.screen.show(id, message)
	}
	return nil
}

// Delete implements bot.Platform. What is printed stays printed.
func (*Platform) Delete(context.Context, agent.Place, bot.MessageID) error { return nil }

// Find implements bot.Platform. Editing a message that was never shown shows it, so any key will do.
func (*Platform) Find(_ context.Context, message bot.Outgoing, _ time.Time) (bot.MessageID, error) {
	return bot.MessageID(message.Key), nil
}

// Whisper implements bot.Platform.
func (p *Platform) Whisper(_ context.Context, whisper bot.Whisper) error {
	p.screen.say(strings.TrimSpace(whisper.Text + "\n" + whisper.Link))
	return nil
}

// ShowStatus implements bot.StatusShower.
func (p *Platform) ShowStatus(place agent.Place, status bot.Status, _ string) {
	if place == p.place && status != bot.StatusWorking {
		select {
		case p.rested <- struct{}{}:
		default:
		}
	}
}

// Run implements bot.Platform. It ends at "/quit" or at the end of the input.
func (p *Platform) Run(ctx context.Context, receiver bot.Receiver) error {
	c := &conversation{Platform: p, receiver: receiver, lines: make(chan line)}
	go c.readLines(ctx)
	for {
		card := p.screen.openCard()
		text, err := c.ask(ctx, prompt(card))
		if err == nil && (text == "/quit" || text == "/exit") {
			err = io.EOF
		}
		if err == nil && text != "" {
			err = c.take(ctx, text, card)
		}
		if err != nil {
			return c.leave(ctx, err)
		}
	}
}

type conversation struct {
	*Platform
	receiver bot.Receiver
	lines    chan line
	inputs   int
}

type line struct {
	text string
	err  error
}

func (c *conversation) readLines(ctx context.Context) {
	const maxLineBytes = 1 << 20
	scanner := bufio.NewScanner(c.options.In)
	scanner.Buffer(nil, maxLineBytes)
	for {
		next := line{err: io.EOF}
		if scanner.Scan() {
			next = line{text: scanner.Text()}
		} else if scanner.Err() != nil {
			next.err = fmt.Errorf("read a line of at most %d bytes: %w", maxLineBytes, scanner.Err())
		}
		select {
		case c.lines <- next:
		case <-ctx.Done():
			return
		}
	}
}

func (c *conversation) ask(ctx context.Context, prompt string) (string, error) {
	c.screen.prompt(prompt)
	select {
	case <-ctx.Done():
		c.screen.endPrompt("\n")
		return "", ctx.Err()
	case next := <-c.lines:
		if c.options.Echo || next.err != nil {
			c.screen.endPrompt(next.text + "\n")
		} else {
			c.screen.endPrompt("")
		}
		return strings.TrimSpace(next.text), next.err
	}
}

func (c *conversation) nextID() string {
	c.inputs++
	return fmt.Sprint(c.inputs)
}
