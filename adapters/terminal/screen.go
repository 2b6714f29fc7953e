package terminal

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// Each line starts with a margin that says who wrote it, so the model cannot draw a card.
type margin struct{ mark, color string }

var (
	fromModel   = margin{"  ", ""}
	fromTool    = margin{"· ", "2"}
	fromHarness = margin{"┃ ", "33"}
	forInput    = margin{"", "1"}
)

// screen turns posts and edits into text that only grows.
type screen struct {
	mu    sync.Mutex
	out   io.Writer
	color bool
	// open is the margin of an unfinished line, or nil.
	open *margin
	// waitingPrompt is shown again after anything that interrupts it.
	waitingPrompt string

	answers  map[bot.MessageID]*answer
	activity map[agent.CallID]bot.ActivityStatus
	progress string
	cards    []*shownCard
}

type answer struct{ printed string }

type shownCard struct {
	bot.Card
	id     bot.MessageID
	number int
}

func (s *screen) show(id bot.MessageID, message bot.Outgoing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if message.Card != nil {
		s.showCard(id, *message.Card)
	} else {
		s.showAnswer(id, message)
	}
	if s.waitingPrompt != "" && s.open == nil {
		s.write(&forInput, s.waitingPrompt)
	}
}

func (s *screen) showAnswer(id bot.MessageID, message bot.Outgoing) {
	if s.answers[id] == nil {
		s.answers[id] = &answer{}
	}
	shown, text := s.answers[id], strings.TrimSuffix(message.Markdown, message.AddedFence)
	if !strings.HasPrefix(text, shown.printed) {
		s.line(&fromTool, "(the answer starts again)")
		shown.printed = ""
	}
	printUpTo := func(end int) {
		if end = min(end, len(text)); end > len(shown.printed) {
			news := text[len(shown.printed):end]
			if s.open != &fromModel {
				news = strings.TrimPrefix(news, "\n\n")
			}
			s.write(&fromModel, news)
			shown.printed = text[:end]
		}
	}
	for _, activity := range message.Activity {
		printUpTo(activity.After)
		s.showActivity(activity)
	}
	printUpTo(len(text))
	if !message.Draft {
		s.endLine()
		delete(s.answers, id)
	}
}

func (s *screen) showActivity(activity bot.Activity) {
	before := s.activity[activity.ID]
	if before == "" {
		s.line(&fromTool, fmt.Sprintf("%s %s", activity.Tool, activity.Arguments))
	}
	if before == "" || before == bot.ActivityRunning {
		s.activity[activity.ID] = activity.Status
		switch activity.Status {
		case bot.ActivityDone:
			s.line(&fromTool, "→ "+activity.Detail)
		case bot.ActivityFailed:
			s.line(&fromTool, "✗ "+activity.Detail)
		case bot.ActivityRunning:
			if activity.Detail != "" && activity.Detail != s.progress {
				s.progress = activity.Detail
				s.line(&fromTool, "… "+activity.Detail)
			}
		}
	}
}

func (s *screen) showCard(id bot.MessageID, card bot.Card) {
	if i := slices.IndexFunc(s.cards, func(shown *shownCard) bool { return shown.id == id }); i >= 0 {
		before := s.cards[i]
		for _, note := range card.Notes {
			if !slices.ContainsFunc(before.Notes, func(old bot.Line) bool { return old.String() == note.String() }) {
				s.line(&fromHarness, fmt.Sprintf("#%d %s", before.number, note))
			}
		}
		s.cards[i] = &shownCard{card, id, before.number}
		return
	}
	if card.Title != "" {
		s.cards = append(s.cards, &shownCard{card, id, len(s.cards) + 1})
		s.line(&fromHarness, fmt.Sprintf("#%d %s", len(s.cards), card.Title))
	}
	for _, line := range card.Intro {
		s.line(&fromHarness, line.String())
	}
	for _, field := range card.Fields {
		s.line(&fromHarness, fmt.Sprintf("  %s: %s", field.Name, strings.ReplaceAll(field.Value, "\n", "\n      ")))
	}
	for _, line := range card.Notes {
		s.line(&fromHarness, line.String())
	}
}

// openCard is the oldest card that waits for a decision, or nil. A card that can approve all of
// them lends it that button.
func (s *screen) openCard() *shownCard {
	s.mu.Lock()
	defer s.mu.Unlock()
	var oldest *shownCard
	for _, card := range s.cards {
		for _, button := range card.Buttons {
			k, ok := keyFor(button.Label)
			if ok && oldest == nil {
				oldest = &shownCard{card.Card, card.id, card.number}
			}
			if k.word == "all" && oldest.id != card.id {
				oldest.Buttons = append(slices.Clip(oldest.Buttons), button)
				return oldest
			}
		}
	}
	return oldest
}

func (s *screen) say(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.line(&fromHarness, text)
}

func (s *screen) prompt(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLine()
	s.waitingPrompt = text
	s.write(&forInput, text)
}

// endPrompt prints whatever the terminal has not echoed.
func (s *screen) endPrompt(unechoed string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.write(&forInput, unechoed)
	s.waitingPrompt, s.open = "", nil
}

func (s *screen) mute() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLine()
	s.out = io.Discard
}

func (s *screen) line(m *margin, text string) {
	s.endLine()
	s.write(m, text+"\n")
}

func (s *screen) endLine() {
	if s.open != nil {
		fmt.Fprintln(s.out)
		s.open = nil
	}
}

// write drops control characters, with which text could move the cursor and redraw a card.
func (s *screen) write(m *margin, text string) {
	if s.open != m && text != "" {
		s.endLine()
	}
	text = strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
	var out strings.Builder
	for line := range strings.Lines(text) {
		body, ended := strings.CutSuffix(line, "\n")
		if s.open == nil && (body != "" || m != &fromModel) {
			body, s.open = m.mark+body, m
		}
		if s.color && m.color != "" {
			body = "\x1b[" + m.color + "m" + body + "\x1b[0m"
		}
		if out.WriteString(body); ended {
			out.WriteByte('\n')
			s.open = nil
		}
	}
	fmt.Fprint(s.out, out.String())
}
