package discordtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	tokenLifetime = 15 * time.Minute

	interactionCommand = 2
	interactionClick   = 3
	interactionSubmit  = 5
)

// ErrUnacknowledged is Discord's "This interaction failed".
var ErrUnacknowledged = errors.New("the bot did not acknowledge the interaction")

// answer is the bot's first response: a dialog that opened, a message that it made or changed, or neither.
type answer struct {
	dialog  *Dialog
	message *Message
}

type interaction struct {
	server  *Server
	id      string
	kind    int
	user    *user
	channel *channel
	message *message
	began   time.Time
	answer  *answer
}

// Click is an interaction on its way to the bot.
type Click struct{ interaction *interaction }

// Click presses a button on a copy of a message, which may be out of date. It returns at once, and
// panics if that copy has no such button.
func (s *Server) Click(userID string, on Message, label string) *Click {
	at := slices.Index(on.Labels(), label)
	if at < 0 {
		panic(fmt.Sprintf("discordtest: no button %q among %q", label, on.Labels()))
	}
	data := object{"component_type": componentButton, "custom_id": on.Buttons[at].Value}
	return &Click{s.begin(interactionClick, userID, on.Channel, on.ID, data)}
}

// Wait waits for the bot's acknowledgement.
func (c *Click) Wait(ctx context.Context) error {
	_, err := c.interaction.wait(ctx)
	return err
}

// Dialog waits for the dialog that the click opens.
func (c *Click) Dialog(ctx context.Context) (*Dialog, error) {
	a, err := c.interaction.wait(ctx)
	if err == nil && a.dialog == nil {
		err = errors.New("the click opened no dialog")
	}
	return a.dialog, err
}

// Command runs a slash command in the thread, once the bot has registered it, and waits for the
// acknowledgement. values fill in its text options.
func (t *Thread) Command(ctx context.Context, userID, name string, values ...string) error {
	s := t.server
	commands, err := await(ctx, s, "commands", func() []command { return s.commands }, func(all []command) bool { return commandAt(all, name) >= 0 })
	if err != nil {
		return fmt.Errorf("/%s is not registered: %w", name, err)
	}
	declared, options := commands[commandAt(commands, name)].Options, []object{}
	if len(values) != len(declared) || slices.ContainsFunc(declared, func(option command) bool { return option.Type != optionString }) {
		return fmt.Errorf("/%s takes %+v, not %q", name, declared, values)
	}
	for i, value := range values {
		options = append(options, object{"type": optionString, "name": declared[i].Name, "value": value})
	}
	_, err = s.begin(interactionCommand, userID, t.ID, "", object{"id": AppID, "type": 1, "name": name, "options": options}).wait(ctx)
	return err
}

func (i *interaction) wait(ctx context.Context) (answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, i.server.options.AckTimeout, ErrUnacknowledged)
	defer cancel()
	a, err := await(ctx, i.server, i.id, func() *answer { return i.answer }, func(a *answer) bool { return a != nil })
	if err != nil {
		return answer{}, context.Cause(ctx)
	}
	return *a, nil
}

func (s *Server) begin(kind int, userID, channelID, messageID string, data object) *interaction {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := &interaction{server: s, id: s.newID(), kind: kind, user: must(s.users, userID), channel: must(s.channels, channelID), began: time.Now()}
	token := "interaction-token-" + i.id
	s.interactions[token] = i
	event := object{"id": i.id, "application_id": AppID, "type": kind, "token": token, "channel_id": channelID, "data": data}
	if messageID != "" {
		if i.message = s.messages[messageID]; i.message == nil { // deleted, but still on someone's screen
			i.message = s.newMessage(i.channel, s.users[BotUserID])
			i.message.ID = messageID
		}
		event["message"] = i.message
	}
	if g := i.channel.guild; g == nil {
		event["user"] = i.user
	} else if event["guild_id"], event["member"] = g.id, g.members[userID]; g.members[userID] == nil {
		event["member"] = member{User: i.user} // they have left, but still have the server open
	}
	s.dispatch(i.channel.guild, "INTERACTION_CREATE", event)
	return i
}

func (s *Server) callback(r *request) any {
	var body struct {
		Type int `json:"type"`
		Data struct {
			draft
			CustomID string `json:"custom_id"`
			Title    string `json:"title"`
		} `json:"data"`
	}
	i := s.interactions[r.PathValue("token")]
	switch {
	case i != nil && i.answer != nil:
		return fail(http.StatusBadRequest, 40060, "Interaction has already been acknowledged.")
	case i == nil || i.id != r.PathValue("interaction") || time.Since(i.began) > s.options.AckTimeout:
		return fail(http.StatusNotFound, 10062, "Unknown interaction")
	case json.Unmarshal(r.body, &body) != nil:
		return invalid("the body is not a response")
	}
	var first answer
	var refused *failure
	switch {
	case body.Type == 4:
		var m *message
		if m, refused = s.respond(i, body.Data.draft); refused == nil {
			first.message = new(m.view())
		}
	case body.Type == 5, body.Type == 6 && i.message != nil:
	case body.Type == 7 && i.message != nil:
		if refused = s.update(body.Data.draft, i.message); refused == nil {
			first.message = new(i.message.view())
			s.changed(ephemeralKey(i.user.ID))
		}
	case body.Type == 9 && i.kind != interactionSubmit:
		first.dialog, refused = newDialog(i, body.Data.CustomID, body.Data.Title, body.Data.Components)
	default:
		refused = invalid("response type %d does not fit interaction type %d", body.Type, i.kind)
	}
	if refused != nil {
		return refused
	}
	i.answer = &first
	s.changed(i.id)
	return nil
}

func (s *Server) followUp(r *request) any {
	i := s.interactions[r.PathValue("token")]
	switch {
	case i == nil || i.answer == nil:
		return fail(http.StatusNotFound, 10015, "Unknown Webhook")
	case time.Since(i.began) >= tokenLifetime:
		return fail(http.StatusUnauthorized, 50027, "Invalid Webhook Token")
	}
	d, refused := readDraft(r)
	if refused != nil {
		return refused
	}
	m, refused := s.respond(i, d)
	if refused != nil {
		return refused
	}
	return m
}

func (s *Server) respond(i *interaction, d draft) (*message, *failure) {
	m := s.newMessage(i.channel, s.users[BotUserID])
	m.WebhookID = AppID
	if d.Flags != nil {
		m.Flags = *d.Flags
	}
	if refused := s.apply(d, m); refused != nil {
		return nil, refused
	}
	if i.message != nil {
		m.refer(typeReply, i.message)
	}
	if m.Flags&flagEphemeral == 0 {
		s.publish(m)
		return m, nil
	}
	m.revise()
	s.messages[m.ID], s.ephemerals[i.user.ID] = m, append(s.ephemerals[i.user.ID], m)
	s.changed(ephemeralKey(i.user.ID))
	return m, nil
}

func ephemeralKey(userID string) string { return "ephemeral:" + userID }

// Ephemerals are the messages that only this user sees, oldest first.
func (s *Server) Ephemerals(userID string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ephemeralsOf(userID)
}

func (s *Server) ephemeralsOf(userID string) []Message {
	return views(s.ephemerals[userID], func(*message) bool { return true })
}

// WaitEphemerals waits until a user's Ephemerals satisfy done, and returns them.
func (s *Server) WaitEphemerals(ctx context.Context, userID string, done func([]Message) bool) ([]Message, error) {
	return await(ctx, s, ephemeralKey(userID), func() []Message { return s.ephemeralsOf(userID) }, done)
}
