package slack

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/bot"
)

// homeRefreshDelay lets a worker act on a click, which is only stored when Click returns.
const homeRefreshDelay = time.Second

func (in *intake) refreshHome(user string) {
	in.chore(func(ctx context.Context) {
		if sleep(ctx, homeRefreshDelay) {
			in.publishHome(ctx, user)
		}
	})
}

func (in *intake) publishHome(ctx context.Context, user string) {
	overview, err := in.receiver.Overview(ctx, person(user))
	if err == nil {
		view := slack.HomeTabViewRequest{Type: slack.VTHomeTab, Blocks: slack.Blocks{BlockSet: homeBlocks(overview)}}
		_, err = in.api.PublishViewContext(ctx, slack.PublishViewContextRequest{UserID: user, View: view})
	}
	if err != nil && ctx.Err() == nil {
		in.log.Warn("cannot show the Home tab", "user", user, "error", err)
	}
}

func homeBlocks(overview bot.Overview) []slack.Block {
	blocks := slices.Concat(
		homeList("Waiting for you", "Nothing needs your decision.", overview.ToDecide),
		homeList("Your requests", "None of your requests is waiting.", overview.Requested))
	if overview.More > 0 {
		blocks = append(blocks, slack.NewContextBlock("", plain(fmt.Sprintf("%d more not shown.", overview.More))))
	}
	return blocks
}

// homeList spends three blocks on a card, so that two full lists fit the 100 of a view.
func homeList(heading, ifEmpty string, cards []bot.Card) []slack.Block {
	blocks := []slack.Block{slack.NewHeaderBlock(plain(heading))}
	if len(cards) == 0 {
		return append(blocks, slack.NewContextBlock("", plain(ifEmpty)))
	}
	for _, card := range cards {
		var title []slack.RichTextElement
		if card.Title != "" {
			title = append(title, slack.NewRichTextSection(bold(card.Title)))
		}
		blocks = appendRichText(blocks, slices.Concat(title, sections(card.Intro), sections(card.Notes)))
		blocks = append(appendButtons(blocks, card.Buttons), slack.NewDividerBlock())
	}
	return blocks
}
