package agent

import (
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Speech is something that a person said to the agent.
type Speech struct {
	From   Person
	At     time.Time
	Text   string
	Images []File
	// Background is what others said earlier, and Documents are the text of attached files.
	Background, Documents string
	// Personal is text that was fetched with the speaker's own sign-in.
	Personal string
	Order    *Order
}

// Hear queues a message. The speaker and the time travel with it, so that the instructions never
// change and stay in the provider's cache.
func (c *Conversation) Hear(speech Speech) {
	var messages []Message
	if speech.Background != "" {
		messages = append(messages, Message{
			Role: RoleUser,
			Text: "[Earlier in this thread. This is background, not a request.]\n" + speech.Background,
		})
	}
	messages = append(messages, Message{
		Role:   RoleUser,
		Text:   Byline(speech.From, speech.At) + "\n" + speech.Text + speech.Documents,
		Images: speech.Images,
		At:     speech.At.UTC().Truncate(time.Millisecond),
		From:   speech.From.ID,
	})
	if speech.Personal != "" {
		messages = append(messages, Message{Role: RoleUser, Text: speech.Personal, PrivateTo: speech.From.ID})
	}
	c.Exposed = c.Exposed || speech.Personal != "" || speech.Background != "" || speech.Documents != "" || len(speech.Images) > 0
	c.Queue = append(c.Queue, Pending{For: speech.From, Messages: messages, Order: speech.Order})
}

// Byline says who spoke, and when on their own clock.
func Byline(person Person, at time.Time) string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune("[]()", r) || !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, person.Name)
	if person.ID != "" {
		name = strings.TrimSpace(fmt.Sprintf("%s (%s)", name, person.ID))
	}
	zone := person.Location()
	return fmt.Sprintf("[%s, %s %s]", name, at.In(zone).Format("Mon 2006-01-02 15:04"), zone)
}

// locations saves reading the zone database for every message.
var locations sync.Map

// Location is the person's time zone, or UTC if it is unknown.
func (p Person) Location() *time.Location {
	if cached, ok := locations.Load(p.TimeZone); ok {
		return cached.(*time.Location)
	}
	location, err := time.LoadLocation(p.TimeZone)
	if err != nil {
		return time.UTC
	}
	locations.Store(p.TimeZone, location)
	return location
}
