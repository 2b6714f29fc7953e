package bot

import (
	"context"
	"strings"
	"time"

	"github.com/countersign/countersign/agent"
)

// Limits on what the bot reads of a thread that it is called into.
const (
	maxPastMessages     = 50
	maxPastMessageBytes = 4000
	maxBackgroundBytes  = 40_000
)

// background gives what was said in a thread between heard and this message.
func (s *session) background(people roster, message arrival, heard time.Time) (string, error) {
	historian, ok := s.platform.Platform.(Historian)
	if !ok {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(s.work, sendTimeout)
	defer cancel()
	var past []PastMessage
	err := whileRateLimited(ctx, func() (err error) {
		past, err = historian.History(ctx, message.Place, message.ID, maxPastMessages)
		return err
	})
	// heard is by our clock and a message's time by the platform's. Reading one twice does no harm.
	const clockSlack = 2 * time.Second
	var entries []string
	for _, earlier := range past {
		if earlier.Text == "" || earlier.At.Before(heard.Add(-clockSlack)) {
			continue
		}
		speaker := agent.Person{ID: earlier.From, Name: earlier.Name}
		if earlier.From != "" && earlier.Name == "" {
			account, _ := people.directory.account(ctx, earlier.From, message.Place, people.since) // the id will do
			speaker.Name = account.Name
		}
		// Quoting every line keeps a message from posing as the next speaker.
		text := strings.ReplaceAll(agent.CutText(earlier.Text, maxPastMessageBytes), "\n", "\n> ")
		entries = append(entries, agent.Byline(speaker, earlier.At)+"\n> "+text)
	}
	// The first message is usually the subject, so the ones after it go first.
	for len(entries) > 2 && len(strings.Join(entries, "")) > maxBackgroundBytes {
		entries = append(entries[:1], entries[2:]...)
	}
	return strings.Join(entries, "\n"), err
}
