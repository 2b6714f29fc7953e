// Package outreach has the built-in tools that write to people outside the thread: send_message and
// contact. Both are consequential, so they pass the same gate as any other tool.
package outreach

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// MessagesPerHour is how often one person may use the two tools together.
const MessagesPerHour = 20

// Options say where messages can go.
type Options struct {
	Platforms []bot.Platform
	Shared    bot.Shared
	// Accounts lists the accounts that are linked to one. Nil means that none are.
	Accounts func(agent.PersonID) []agent.PersonID
	// Contacts are the recipients of the contact tool, by name.
	Contacts map[string]Contact
	SMTP     SMTP
}

// Validate names each contact that no message could reach as it is written.
func (o Options) Validate() error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(o.Contacts)) {
		if _, err := newCourier(o.Contacts[name], o.SMTP, nil); err != nil {
			problems = append(problems, fmt.Errorf("contact %s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

// New returns the server to register. It has no tools if there is nowhere to write to.
func New(options Options) agent.Server {
	r := &runner{Options: options, books: addressBooks{}}
	for _, platform := range options.Platforms {
		if book, ok := platform.(addressBook); ok {
			r.books[platform.Traits().Name] = book
		}
	}
	server := agent.Server{Name: agent.BuiltinServer, Endpoint: options.endpoint(), Status: agent.ServerUp, Runner: r}
	if len(r.books) > 0 {
		server.Tools = append(server.Tools, sendMessageSpec(r.books))
	}
	if len(options.Contacts) > 0 {
		server.Tools = append(server.Tools, contactSpec(options.Contacts))
	}
	return server
}

// endpoint is a digest, because a webhook's URL is often a secret.
func (o Options) endpoint() string {
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(o.Contacts)) {
		contact := o.Contacts[name]
		fmt.Fprintf(digest, "%q %q %q %q\n", name, contact.Chat, contact.Email, contact.Webhook)
	}
	fmt.Fprintf(digest, "%q", o.SMTP.Address)
	return fmt.Sprintf("%s #%x", agent.BuiltinServer, digest.Sum(nil)[:8])
}

type runner struct {
	Options
	books addressBooks
}

// delivery is a message that has passed every check, and has not been sent.
type delivery struct {
	arguments agent.Arguments
	recipient string
	send      sendFunc
}

// sendFunc makes one attempt. Its error wraps agent.ErrNotSent or a refusal if it surely had no effect.
type sendFunc func(context.Context) error

// refusal is a recipient's server saying no.
type refusal struct{ error }

func notSent(err error) error { return fmt.Errorf("%w: %w", agent.ErrNotSent, err) }

// plan serves Prepare and Run alike, so whatever held for the card is checked again before sending.
func (r *runner) plan(ctx context.Context, call agent.Invocation) (delivery, error) {
	switch call.Tool {
	case sendMessageTool:
		return r.planMessage(ctx, call)
	case contactTool:
		return r.planContact(ctx, call)
	}
	return delivery{}, fmt.Errorf("there is no built-in tool %q", call.Tool)
}

// Prepare implements agent.Preparer.
func (r *runner) Prepare(ctx context.Context, call agent.Invocation) (agent.Arguments, error) {
	planned, err := r.plan(ctx, call)
	return planned.arguments, err
}

// Run implements agent.Runner.
func (r *runner) Run(ctx context.Context, call agent.Invocation) (agent.Result, error) {
	planned, err := r.plan(ctx, call)
	if err != nil {
		return agent.Result{}, notSent(err)
	}
	if planned.arguments != call.Arguments {
		return agent.Result{}, notSent(fmt.Errorf("the destination is now %s, which is not what was approved", planned.recipient))
	}
	if err := r.takeAllowance(ctx, call.Requester); err != nil {
		return agent.Result{}, notSent(err)
	}
	err = planned.send(ctx)
	if refused, ok := errors.AsType[refusal](err); ok {
		return agent.Result{Text: fmt.Sprintf("The message to %s was refused: %v", planned.recipient, refused), IsError: true}, nil
	} else if err != nil {
		return agent.Result{}, err
	}
	return agent.Result{Text: "Sent to " + planned.recipient + "."}, nil
}

func (r *runner) takeAllowance(ctx context.Context, person agent.Person) error {
	key := "outreach " + string(slices.Min(r.accountsOf(person.ID)))
	ok, retryAt, err := r.Shared.Take(ctx, key, MessagesPerHour, time.Hour, time.Now())
	if err != nil {
		return fmt.Errorf("check the limit on messages: %w", err)
	}
	if !ok {
		return fmt.Errorf("the limit of %d messages an hour for one person is used up until %s",
			MessagesPerHour, retryAt.In(person.Location()).Format("15:04 MST"))
	}
	return nil
}

// accountsOf starts with the account itself.
func (r *runner) accountsOf(id agent.PersonID) []agent.PersonID {
	accounts := []agent.PersonID{id}
	if r.Accounts != nil {
		accounts = append(accounts, r.Accounts(id)...)
	}
	return accounts
}

// signature names a person by their id first, since they chose the name themselves.
func signature(person agent.Person) string {
	if person.Name == "" {
		return string(person.ID)
	}
	return fmt.Sprintf("%s (%.80q)", person.ID, person.Name)
}

func decode(arguments agent.Arguments, into any) error {
	return json.Unmarshal([]byte(arguments.String()), into)
}

// checkText refuses what would show the recipient something else than the approver read.
func checkText(name, text string) error {
	if strings.TrimSpace(text) == "" {
		return fmt.Errorf("the %s is empty", name)
	}
	for _, r := range text {
		if (unicode.IsControl(r) && r != '\n' && r != '\t') || unicode.Is(unicode.Bidi_Control, r) {
			return fmt.Errorf("the %s holds the control character %U", name, r)
		}
	}
	return nil
}
