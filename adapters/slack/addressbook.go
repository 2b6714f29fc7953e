package slack

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

const pageLimit = 1000

// idPattern finds the id in "C123", "slack:U123", "#C123" and "<@U123|ana>". Some ids are all
// letters, so only a word in capitals that is too short to be one is left to be a name.
var idPattern = regexp.MustCompile(`^(?:slack:|<?[@#])?([CGDUW](?:[A-Z]*[0-9][A-Z0-9]*|[A-Z]{8,}))(?:(?:\|[^>]*)?>)?$`)

// errNoDestination also stands for a private channel that the sender is not in, which must not be told apart.
var errNoDestination = errors.New("no such person, and no such channel that both the sender and the bot are in")

// Destination finds a channel that the bot is in, or a person.
func (p *Platform) Destination(ctx context.Context, name string, sender agent.PersonID, _ agent.Place) (bot.Destination, error) {
	destination, err := p.destination(ctx, strings.TrimSpace(name), sender)
	if err != nil {
		return bot.Destination{}, fmt.Errorf("cannot write to %q: %w", name, translate(err))
	}
	return destination, nil
}

func (p *Platform) destination(ctx context.Context, name string, senderID agent.PersonID) (none bot.Destination, err error) {
	var sender *slack.User
	if senderID != "" {
		if sender, err = p.user(ctx, senderID); err != nil {
			return none, err
		}
		if sender == nil || isDisabled(sender) {
			return none, errors.New("the sender has no Slack account")
		}
	}
	id, err := p.idOf(ctx, name)
	switch {
	case err != nil:
		return none, err
	case id[0] == 'U' || id[0] == 'W':
		return p.personDestination(ctx, id, sender)
	}
	return p.channelDestination(ctx, id, sender)
}

func (p *Platform) idOf(ctx context.Context, name string) (string, error) {
	if match := idPattern.FindStringSubmatch(name); match != nil {
		return match[1], nil
	}
	var channels, people []string
	var err error
	if !strings.HasPrefix(name, "@") {
		if channels, err = p.channelsNamed(ctx, strings.TrimPrefix(name, "#")); err != nil {
			return "", err
		}
	}
	if !strings.HasPrefix(name, "#") {
		if people, err = p.peopleNamed(ctx, strings.TrimPrefix(name, "@")); err != nil {
			return "", err
		}
	}
	switch ids := slices.Concat(channels, people); len(ids) {
	case 0:
		return "", errNoDestination
	case 1:
		return ids[0], nil
	}
	return "", errors.New("the name is ambiguous: use a mention or an id")
}

func (p *Platform) channelsNamed(ctx context.Context, name string) (ids []string, err error) {
	query := &slack.GetConversationsForUserParameters{Types: []string{"public_channel", "private_channel"}, ExcludeArchived: true, Limit: pageLimit - 1}
	for {
		var channels []slack.Channel
		if channels, query.Cursor, err = p.api.GetConversationsForUserContext(ctx, query); err != nil {
			return nil, err
		}
		for _, channel := range channels {
			if strings.EqualFold(channel.Name, name) {
				ids = append(ids, channel.ID)
			}
		}
		if query.Cursor == "" {
			return ids, nil
		}
	}
}

func (p *Platform) peopleNamed(ctx context.Context, name string) (ids []string, err error) {
	matches := func(candidate string) bool { return candidate != "" && strings.EqualFold(candidate, name) }
	for page := p.api.GetUsersPaginated(slack.GetUsersOptionLimit(pageLimit)); ; {
		if page, err = page.Next(ctx); err != nil {
			return ids, page.Failure(err)
		}
		for _, user := range page.Users {
			if !isDisabled(&user) && slices.ContainsFunc([]string{user.Name, user.RealName, user.Profile.DisplayName}, matches) {
				ids = append(ids, user.ID)
			}
		}
	}
}

func (p *Platform) personDestination(ctx context.Context, id string, sender *slack.User) (none bot.Destination, err error) {
	user, err := p.user(ctx, person(id))
	switch {
	case err != nil:
		return none, err
	case user == nil || isDisabled(user):
		return none, errNoDestination
	case sender != nil && sender.ID != id && (!p.isMember(sender) || !p.isMember(user)):
		// Slack does not say whom guests and outsiders may reach, or be reached by.
		return none, errors.New("direct messages go only between full members of the workspace")
	}
	// Opening a conversation shows the person nothing.
	channel, _, _, err := p.api.OpenConversationContext(ctx, &slack.OpenConversationParameters{Users: []string{id}})
	switch {
	case err != nil:
		return none, err
	case channel == nil:
		return none, errEmptyAnswer
	}
	return bot.Destination{ID: id, Label: "@" + displayName(user), Place: newPlace(channel.ID, "", true)}, nil
}

func (p *Platform) channelDestination(ctx context.Context, id string, sender *slack.User) (none bot.Destination, err error) {
	channel, err := p.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: id})
	switch {
	case hasCode(err, "channel_not_found"):
		return none, errNoDestination
	case err != nil:
		return none, err
	case channel.IsIM && (sender == nil || sender.ID == channel.User):
		return p.personDestination(ctx, channel.User, sender)
	case channel.IsIM:
		return none, errNoDestination
	}
	if sender != nil {
		if err := p.checkSender(ctx, channel, sender); err != nil {
			return none, err
		}
	}
	switch {
	case channel.IsArchived:
		return none, errors.New("the channel is archived")
	case !channel.IsMember:
		return none, errors.New("the bot is not in the channel: invite it first")
	}
	return bot.Destination{ID: id, Label: "#" + channel.Name, Place: newPlace(id, "", channel.IsPrivate || channel.IsMpIM)}, nil
}

func (p *Platform) checkSender(ctx context.Context, channel *slack.Channel, sender *slack.User) error {
	query := &slack.GetUsersInConversationParameters{ChannelID: channel.ID, Limit: pageLimit}
	for {
		members, cursor, err := p.api.GetUsersInConversationContext(ctx, query)
		if err != nil {
			return err
		}
		if slices.Contains(members, sender.ID) {
			break
		}
		if query.Cursor = cursor; cursor == "" {
			return errNoDestination
		}
	}
	var only slack.RestrictedTo
	if channel.Properties != nil {
		only = channel.Properties.PostingRestrictedTo
	}
	restricted := len(only.Type)+len(only.User) > 0
	listed := slices.Contains(only.User, sender.ID) || sender.IsOwner || sender.IsAdmin && slices.Contains(only.Type, "admin")
	if channel.IsReadOnly || restricted && !listed {
		return errors.New("only certain people may post in the channel")
	}
	return nil
}
