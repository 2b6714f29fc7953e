package outreach

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const sendMessageTool = "send_message"

func sendMessageSpec(books addressBooks) agent.ToolSpec {
	return agent.ToolSpec{
		Name: sendMessageTool,
		Description: "Send a plain-text message to another channel or person that the requester could write to themselves. " +
			"It says who asked. Do not use it to answer in this conversation. Platforms: " + books.names() + ".",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"to":{"type":"string","minLength":1,"description":"An id, a mention or an exact name such as #finance. For another platform, start with its name and a colon."},` +
			`"to_name":{"type":"string","description":"Leave this out. It is filled in from the destination."},` +
			`"text":{"type":"string","minLength":1}},"required":["to","text"],"additionalProperties":false}`),
	}
}

func (r *runner) planMessage(ctx context.Context, call agent.Invocation) (delivery, error) {
	var arguments struct{ To, Text string }
	if err := decode(call.Arguments, &arguments); err != nil {
		return delivery{}, err
	}
	if err := checkText("text", arguments.Text); err != nil {
		return delivery{}, err
	}
	platform, name, err := r.books.locate(arguments.To, call.Origin)
	if err != nil {
		return delivery{}, err
	}
	destination, err := r.reach(ctx, platform, name, call)
	if err != nil {
		return delivery{}, err
	}
	send, err := post(r.books[platform], destination, call, "", arguments.Text)
	if err != nil {
		return delivery{}, err
	}
	id := platform + ":" + destination.ID
	pinned, err := agent.NewArguments([]agent.Argument{
		{Name: "to", Value: agent.QuoteJSON(id)},
		{Name: "to_name", Value: agent.QuoteJSON(destination.Label)},
		{Name: "text", Value: agent.QuoteJSON(arguments.Text)},
	})
	return delivery{arguments: pinned, recipient: fmt.Sprintf("%s (%s)", destination.Label, id), send: send}, err
}

// reach finds a destination that one of the requester's accounts could write to.
func (r *runner) reach(ctx context.Context, platform, name string, call agent.Invocation) (destination bot.Destination, err error) {
	err = fmt.Errorf("%s has no linked account on %s, so cannot write there", call.Requester.ID, platform)
	for _, account := range r.accountsOf(call.Requester.ID) {
		if account.Platform() != platform {
			continue
		}
		if destination, err = r.books[platform].Destination(ctx, name, account, call.Origin); err == nil {
			break
		}
	}
	return destination, err
}

type addressBook interface {
	bot.Platform
	bot.AddressBook
}

// addressBooks are the platforms that can be written to, by name.
type addressBooks map[string]addressBook

func (b addressBooks) names() string { return strings.Join(slices.Sorted(maps.Keys(b)), ", ") }

// locate splits an address into a platform that can be written to and a name on it.
func (b addressBooks) locate(address string, origin agent.Place) (platform, name string, err error) {
	address = strings.TrimSpace(address)
	if platform, name, ok := strings.Cut(address, ":"); ok && b[platform] != nil {
		return platform, strings.TrimSpace(name), nil
	}
	if b[origin.Platform] == nil {
		return "", "", fmt.Errorf("start the destination with a platform and a colon; the platforms are: %s", b.names())
	}
	return origin.Platform, address, nil
}
