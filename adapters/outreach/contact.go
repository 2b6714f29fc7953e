package outreach

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

const contactTool = "contact"

// Contact is a recipient of the contact tool, with exactly one of Chat, Email and Webhook.
type Contact struct {
	// Description tells the model when to choose this contact.
	Description string
	// Chat is a user or a channel, such as "slack:C123".
	Chat    string
	Email   string
	Webhook string
	// Secret signs what goes to Webhook. It is base64, with or without "whsec_" in front.
	Secret string
}

// letter is the contact tool's arguments.
type letter struct {
	Recipient string `json:"recipient"`
	Subject   string `json:"subject"`
	Message   string `json:"message"`
}

// courier is one way to reach a contact.
type courier interface {
	// plan does all that can be done without sending.
	plan(ctx context.Context, call agent.Invocation, letter letter) (sendFunc, error)
}

func newCourier(contact Contact, smtp SMTP, books addressBooks) (courier, error) {
	switch chat, email, webhook := contact.Chat != "", contact.Email != "", contact.Webhook != ""; {
	case chat && !email && !webhook:
		return chatCourier{books, contact.Chat}, nil
	case email && !chat && !webhook:
		return newMailCourier(smtp, contact.Email)
	case webhook && !chat && !email:
		return newWebhookCourier(contact.Webhook, contact.Secret)
	}
	return nil, errors.New("it needs exactly one of chat, email and webhook")
}

func contactSpec(contacts map[string]Contact) agent.ToolSpec {
	names := slices.Sorted(maps.Keys(contacts))
	lines := []string{"Send a plain-text message to one of these recipients. It says who asked."}
	for _, name := range names {
		lines = append(lines, strings.TrimSuffix("- "+name+": "+contacts[name].Description, ": "))
	}
	enum, _ := json.Marshal(names) // strings always encode
	return agent.ToolSpec{
		Name:        contactTool,
		Description: strings.Join(lines, "\n"),
		Schema: fmt.Appendf(nil, `{"type":"object","properties":{"recipient":{"type":"string","enum":%s},`+
			`"subject":{"type":"string","minLength":1,"maxLength":150,"description":"One line."},`+
			`"message":{"type":"string","minLength":1,"maxLength":10000}},`+
			`"required":["recipient","subject","message"],"additionalProperties":false}`, enum),
	}
}

func (r *runner) planContact(ctx context.Context, call agent.Invocation) (delivery, error) {
	var letter letter
	if err := decode(call.Arguments, &letter); err != nil {
		return delivery{}, err
	}
	contact, ok := r.Contacts[letter.Recipient]
	if !ok {
		return delivery{}, fmt.Errorf("there is no contact %q", letter.Recipient)
	}
	if err := errors.Join(checkText("subject", letter.Subject), checkText("message", letter.Message)); err != nil {
		return delivery{}, err
	}
	if strings.Contains(letter.Subject, "\n") {
		return delivery{}, errors.New("the subject must be one line")
	}
	courier, err := newCourier(contact, r.SMTP, r.books)
	if err != nil {
		return delivery{}, fmt.Errorf("contact %s is misconfigured: %w", letter.Recipient, err)
	}
	send, err := courier.plan(ctx, call, letter)
	return delivery{arguments: call.Arguments, recipient: letter.Recipient, send: send}, err
}
