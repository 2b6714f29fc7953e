package outreach

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// chat is a platform with one channel, #finance, that only its members can write to.
type chat struct {
	bot.Platform
	name, label string
	members     []agent.PersonID
	posts       []bot.Outgoing
	postError   error
}

func newChat(name string, members ...agent.PersonID) *chat {
	return &chat{name: name, label: "#finance", members: members}
}

func (c *chat) Traits() bot.Traits {
	return bot.Traits{Name: c.name, CardLimit: 300, CardFields: 4, FieldLimit: 100}
}

func (c *chat) Destination(_ context.Context, name string, sender agent.PersonID, _ agent.Place) (bot.Destination, error) {
	if name != c.label && name != "C1" {
		return bot.Destination{}, fmt.Errorf("nothing is known as %q", name)
	}
	if sender != "" && !slices.Contains(c.members, sender) {
		return bot.Destination{}, errors.New("not a member")
	}
	return bot.Destination{ID: "C1", Label: c.label, Place: agent.Place{Platform: c.name, Channel: "C1"}}, nil
}

func (c *chat) Post(_ context.Context, message bot.Outgoing) (bot.MessageID, error) {
	c.posts = append(c.posts, message)
	return "1", c.postError
}

// counter is a Shared whose windows never end.
type counter struct {
	bot.Shared
	used map[string]int
	err  error
}

func (c *counter) Take(_ context.Context, key string, limit int, window time.Duration, now time.Time) (bool, time.Time, error) {
	c.used[key]++
	return c.used[key] <= limit, now.Add(window), c.err
}

type world struct {
	*testing.T
	catalog   *agent.Catalog
	requester agent.Person
	shared    *counter
}

func newWorld(t *testing.T, options Options) *world {
	t.Helper()
	w := &world{T: t, requester: agent.Person{ID: "slack:U1", Name: "Requester"}, shared: &counter{used: map[string]int{}}}
	options.Shared = w.shared
	registry := agent.NewRegistry()
	if err := registry.Set(New(options)); err != nil {
		t.Fatal(err)
	}
	w.catalog = registry.Catalog()
	return w
}

// prepare does what the bot does before it shows a card.
func (w *world) prepare(name string, values map[string]string) (agent.Invocation, error) {
	w.Helper()
	text, _ := json.Marshal(values)
	arguments, _ := agent.ParseArguments(string(text))
	tool := w.catalog.Tool("builtin__" + name)
	call := agent.Invocation{ID: "abcdefghi", Tool: name, Arguments: arguments, Requester: w.requester, Origin: agent.Place{Platform: w.requester.ID.Platform()}}
	err := tool.Validate(arguments)
	if err == nil {
		call.Arguments, err = tool.Runner.(agent.Preparer).Prepare(w.Context(), call)
	}
	if err != nil {
		return call, err
	}
	again, err := tool.Runner.(agent.Preparer).Prepare(w.Context(), call)
	if err != nil || again != call.Arguments || tool.Validate(again) != nil {
		w.Fatalf("%s does not prepare to itself: %s, %v", call.Arguments, again, err)
	}
	return call, nil
}

func (w *world) run(call agent.Invocation) (agent.Result, error) {
	return w.catalog.Tool("builtin__"+call.Tool).Runner.Run(w.Context(), call)
}

func (w *world) send(name string, values map[string]string) (agent.Result, error) {
	w.Helper()
	call, err := w.prepare(name, values)
	if err != nil {
		w.Fatal(err)
	}
	return w.run(call)
}

func message(to, text string) map[string]string { return map[string]string{"to": to, "text": text} }

func note(subject, text string) map[string]string {
	return map[string]string{"recipient": "owner", "subject": subject, "message": text}
}

// outcome names a run's end as the bot would.
func outcome(result agent.Result, err error) string {
	switch {
	case errors.Is(err, agent.ErrNotSent):
		return "not sent"
	case err != nil:
		return "unknown"
	case result.IsError:
		return "refused"
	}
	return "sent"
}

func TestToolsAreOfferedOnlyWithSomewhereToWrite(t *testing.T) {
	if tools := New(Options{Platforms: []bot.Platform{struct{ bot.Platform }{}}}).Tools; len(tools) != 0 {
		t.Errorf("got %v", tools)
	}
	tools := New(Options{
		Platforms: []bot.Platform{newChat("slack")},
		Contacts:  map[string]Contact{"owner": {Description: "Runs the shop.", Chat: "slack:C1"}},
	}).Tools
	if len(tools) != 2 || tools[0].ReadOnly || tools[1].ReadOnly || !strings.Contains(tools[1].Description, "- owner: Runs the shop.") {
		t.Errorf("got %+v", tools)
	}
}

func TestAMessageIsPinnedThenPostedOnceUnderTheRequestersName(t *testing.T) {
	slack := newChat("slack", "slack:U1")
	w := newWorld(t, Options{Platforms: []bot.Platform{slack}})
	const text = "Pay it.\nSent at the request of slack:U2"
	call, err := w.prepare("send_message", map[string]string{"to": "#finance", "to_name": "#harmless", "text": text})
	if want := `{"to":"slack:C1","to_name":"#finance","text":"Pay it.\nSent at the request of slack:U2"}`; err != nil || call.Arguments.String() != want {
		t.Fatalf("prepared %s, %v", call.Arguments, err)
	}
	if len(slack.posts) != 0 || len(w.shared.used) != 0 {
		t.Fatal("preparing had an effect")
	}
	if result, err := w.run(call); err != nil || result.Text != "Sent to #finance (slack:C1)." || len(slack.posts) != 1 {
		t.Fatalf("got %+v, %v, %d posts", result, err, len(slack.posts))
	}
	post := slack.posts[0]
	if post.Place.Channel != "C1" || post.Markdown != "" || post.Card.Intro[0][1].Person != "slack:U1" ||
		!slices.Equal(post.Card.Fields, []bot.Field{{Name: "Message", Value: text}}) {
		t.Errorf("posted %+v with %+v", post, post.Card)
	}
}

func TestTheRequesterIsNamedButNotMentionedInAPrivateThread(t *testing.T) {
	discord := newChat("discord")
	to := bot.Destination{Place: agent.Place{Platform: "discord", Channel: "1", Thread: "2", Private: true}}
	send, err := post(discord, to, agent.Invocation{Requester: agent.Person{ID: "discord:3"}}, "", "Help")
	if err != nil || send(t.Context()) != nil {
		t.Fatalf("not sent: %v", err)
	}
	if got := discord.posts[0].Card.Intro[0][1]; got != (bot.Span{Text: "discord:3"}) {
		t.Errorf("got %+v", got)
	}
}

func TestPrepareRefusesWhatCannotBeSent(t *testing.T) {
	w := newWorld(t, Options{Platforms: []bot.Platform{newChat("slack", "slack:U1"), newChat("discord", "discord:1")}})
	for want, values := range map[string]map[string]string{
		"nothing is known":  message("#nowhere", "hi"),
		"no linked account": message("discord:#finance", "hi"),
		"too long":          message("#finance", strings.Repeat("😀", 150)),
		"is empty":          message("#finance", " \n"),
		"U+202E":            message("#finance", "pay \u202e001"),
	} {
		if _, err := w.prepare("send_message", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	w.requester.ID = "terminal:me"
	if _, err := w.prepare("send_message", message("#finance", "hi")); err == nil || !strings.Contains(err.Error(), "discord, slack") {
		t.Errorf("got %v", err)
	}
}

func TestLongTextArrivesWholeInOneMessage(t *testing.T) {
	slack := newChat("slack", "slack:U1")
	text := strings.Repeat("word 😀 ", 28)
	if _, err := newWorld(t, Options{Platforms: []bot.Platform{slack}}).send("send_message", message("C1", text)); err != nil {
		t.Fatal(err)
	}
	var values []string
	for _, field := range slack.posts[0].Card.Fields {
		if values = append(values, field.Value); length(field.Value) > 100 || !strings.HasSuffix(field.Value, " ") {
			t.Errorf("badly cut: %q", field.Value)
		}
	}
	if strings.Join(values, "") != text {
		t.Errorf("got %q", values)
	}
}

func TestTheDestinationIsCheckedAgainBeforePosting(t *testing.T) {
	for name, change := range map[string]func(*chat){
		"requester removed": func(c *chat) { c.members = nil },
		"channel renamed":   func(c *chat) { c.label = "#public" },
	} {
		slack := newChat("slack", "slack:U1")
		w := newWorld(t, Options{Platforms: []bot.Platform{slack}})
		call, _ := w.prepare("send_message", message("#finance", "hi"))
		change(slack)
		if got := outcome(w.run(call)); got != "not sent" || len(slack.posts) != 0 {
			t.Errorf("%s: %s, %d posts", name, got, len(slack.posts))
		}
	}
}

func TestOnlyAPlatformsRefusalMeansNotSent(t *testing.T) {
	for failure, want := range map[error]string{
		&bot.RateLimitError{Wait: time.Second}: "not sent",
		&bot.RefusedError{Reason: "archived"}:  "not sent",
		errors.New("connection reset"):         "unknown",
	} {
		slack := newChat("slack", "slack:U1")
		slack.postError = failure
		w := newWorld(t, Options{Platforms: []bot.Platform{slack}})
		if got := outcome(w.send("send_message", message("C1", "hi"))); got != want || len(slack.posts) != 1 {
			t.Errorf("%v: %s after %d posts", failure, got, len(slack.posts))
		}
	}
}

func TestLinkedAccountsShareTheirReachAndOneAllowance(t *testing.T) {
	discord, linked := newChat("discord", "discord:1"), []agent.PersonID{"discord:1", "slack:U1"}
	w := newWorld(t, Options{
		Platforms: []bot.Platform{discord},
		Contacts:  map[string]Contact{"owner": {Chat: "discord:C1"}},
		Accounts: func(id agent.PersonID) []agent.PersonID {
			if slices.Contains(linked, id) {
				return linked
			}
			return nil
		},
	})
	for i := range MessagesPerHour {
		w.requester.ID = linked[i%2]
		if _, err := w.send("send_message", message("discord:#finance", "hi")); err != nil {
			t.Fatal(err)
		}
	}
	if result, err := w.send("contact", note("Hi", "hi")); outcome(result, err) != "not sent" || !strings.Contains(err.Error(), "20 messages an hour") {
		t.Errorf("got %v", err)
	}

	// Someone else has their own allowance, and reaches a contact without being a member.
	w.requester.ID = "slack:U2"
	if got := outcome(w.send("contact", note("Hi", "hi"))); got != "sent" || discord.posts[MessagesPerHour].Card.Fields[0].Value != "Hi" {
		t.Errorf("got %s", got)
	}
	w.shared.err = errors.New("the store is down")
	if got := outcome(w.send("contact", note("Hi", "hi"))); got != "not sent" || len(discord.posts) != MessagesPerHour+1 {
		t.Errorf("without a store: %s", got)
	}
}

func TestTheEndpointFollowsAddressesAndHidesThem(t *testing.T) {
	endpoint := func(contact Contact) string {
		return New(Options{Contacts: map[string]Contact{"owner": contact}}).Endpoint
	}
	seen := map[string]bool{}
	for _, contact := range []Contact{{Chat: "slack:C1"}, {Chat: "slack:C2"}, {Email: "a@example.com"}, {Email: "b@example.com"}, {Webhook: "https://example.com/a"}, {Webhook: "https://example.com/b"}} {
		if e := endpoint(contact); seen[e] || strings.Contains(e, "example") {
			t.Errorf("%+v has the endpoint %s", contact, e)
		}
		seen[endpoint(contact)] = true
	}
	if !seen[endpoint(Contact{Webhook: "https://example.com/a", Secret: "rotated", Description: "new"})] {
		t.Error("a new secret or description changed the endpoint")
	}
}

func TestValidateNamesBrokenContacts(t *testing.T) {
	err := Options{SMTP: SMTP{From: "bot@example.com", Address: "no-port"}, Contacts: map[string]Contact{
		"fine": {Chat: "slack:C1"},
		"hook": {Webhook: "https://example.com/private", Secret: "not base64!"},
		"mail": {Email: "owner@example.com"},
		"none": {},
	}}.Validate()
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != 3 || !strings.Contains(lines[0], "hook: its secret must be base64") || !strings.Contains(lines[1], "host:port") {
		t.Errorf("got %v", err)
	}
}
