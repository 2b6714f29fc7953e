package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/agent/policy"
	"github.com/countersign/countersign/bot"
)

// Account looks a person up. Only full members of our workspace or its organisation are Members.
func (p *Platform) Account(ctx context.Context, id agent.PersonID, _ agent.Place) (bot.Account, error) {
	user, err := p.user(ctx, id)
	if user == nil {
		return bot.Account{Person: agent.Person{ID: id}, Disabled: true}, err
	}
	return bot.Account{
		Person: agent.Person{ID: id, Name: displayName(user), TimeZone: user.TZ},
		Member: p.isMember(user), Disabled: isDisabled(user),
	}, nil
}

// user is nil if Slack has no such account.
func (p *Platform) user(ctx context.Context, id agent.PersonID) (*slack.User, error) {
	if id.Platform() != Name {
		return nil, nil
	}
	user, err := p.api.GetUserInfoContext(ctx, id.Account())
	switch {
	case hasCode(err, "user_not_found", "user_not_visible"):
		return nil, nil
	case err != nil:
		return nil, translate(err)
	case user.ID == "":
		return nil, errEmptyAnswer
	}
	return user, nil
}

func (p *Platform) isMember(user *slack.User) bool {
	ours := user.TeamID == p.self.TeamID || p.self.EnterpriseID != "" && user.Enterprise.EnterpriseID == p.self.EnterpriseID
	return ours && !isDisabled(user) && !user.IsRestricted && !user.IsUltraRestricted && !user.IsStranger
}

func isDisabled(user *slack.User) bool { return user.Deleted || user.IsBot || user.ID == "USLACKBOT" }

func displayName(user *slack.User) string {
	return cmp.Or(user.Profile.DisplayName, user.RealName, user.Profile.RealName, user.Name)
}

// IsGroup is true of user groups, whose ids start with S.
func (p *Platform) IsGroup(principal policy.Principal) bool {
	return strings.HasPrefix(string(principal), Name+":S")
}

// InGroup reports whether a person is in a user group.
func (p *Platform) InGroup(ctx context.Context, id agent.PersonID, group policy.Principal, where agent.Place) (bool, error) {
	members, err := p.GroupMembers(ctx, group, where)
	return slices.Contains(members, id), err
}

// GroupMembers lists a user group.
func (p *Platform) GroupMembers(ctx context.Context, group policy.Principal, _ agent.Place) ([]agent.PersonID, error) {
	users, err := p.api.GetUserGroupMembersContext(ctx, strings.TrimPrefix(string(group), Name+":"))
	if err != nil {
		return nil, translate(err)
	}
	members := make([]agent.PersonID, len(users))
	for i, user := range users {
		members[i] = person(user)
	}
	return members, nil
}
