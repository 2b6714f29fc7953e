package slack

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/bot"
)

// cardMark heads every card in a context block, which no Markdown can produce.
const cardMark = "🔏 Countersign"

// cardBlocks lays a card out in one column. Rich text and plain text are never parsed as markup.
func cardBlocks(card *bot.Card) []slack.Block {
	blocks := []slack.Block{slack.NewContextBlock("", plain(cardMark))}
	if card.Title != "" {
		blocks = append(blocks, slack.NewHeaderBlock(plain(card.Title)))
	}
	blocks = appendRichText(blocks, sections(card.Intro))
	for _, field := range card.Fields {
		blocks = append(blocks, slack.NewRichTextBlock("",
			slack.NewRichTextSection(bold(field.Name)),
			&slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: []slack.RichTextSectionElement{literal(field.Value)}}))
	}
	blocks = appendRichText(blocks, sections(card.Notes))
	return append(appendButtons(blocks, card.Buttons), slack.NewDividerBlock())
}

// cardSummary is what notifications show.
func cardSummary(card *bot.Card) string {
	var firstLine strings.Builder
	if lines := slices.Concat(card.Intro, card.Notes); len(lines) > 0 {
		for _, span := range lines[0] {
			firstLine.WriteString(span.Text)
		}
	}
	return shorten(cmp.Or(card.Title, firstLine.String(), cardMark), 150)
}

func appendRichText(blocks []slack.Block, elements []slack.RichTextElement) []slack.Block {
	if len(elements) == 0 {
		return blocks
	}
	return append(blocks, slack.NewRichTextBlock("", elements...))
}

func appendButtons(blocks []slack.Block, buttons []bot.Button) []slack.Block {
	if len(buttons) == 0 {
		return blocks
	}
	elements := make([]slack.BlockElement, len(buttons))
	for i, button := range buttons {
		elements[i] = slack.NewButtonBlockElement("button"+strconv.Itoa(i), string(button.Token), plain(shorten(button.Label, 75))).
			WithStyle(slack.Style(button.Style))
	}
	return append(blocks, slack.NewActionBlock("", elements...))
}

// sections leaves out empty lines and spans, which Slack refuses.
func sections(lines []bot.Line) []slack.RichTextElement {
	var sections []slack.RichTextElement
	for _, line := range lines {
		var elements []slack.RichTextSectionElement
		for _, span := range line {
			switch {
			case span.Person.Platform() == Name:
				elements = append(elements, slack.NewRichTextSectionUserElement(span.Person.Account(), nil))
			case span.Place != nil && span.Place.Platform == Name && !isDirect(span.Place.Channel):
				elements = append(elements, slack.NewRichTextSectionChannelElement(span.Place.Channel, nil))
			case !span.Time.IsZero():
				elements = append(elements, slack.NewRichTextSectionDateElement(span.Time.Unix(), "{date_short_pretty} at {time}", nil, &span.Text))
			case span.Text != "":
				elements = append(elements, literal(span.Text))
			}
		}
		if len(elements) > 0 {
			sections = append(sections, slack.NewRichTextSection(elements...))
		}
	}
	return sections
}

func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

func literal(text string) slack.RichTextSectionElement {
	return slack.NewRichTextSectionTextElement(text, nil)
}

func bold(text string) slack.RichTextSectionElement {
	return slack.NewRichTextSectionTextElement(text, &slack.RichTextSectionTextStyle{Bold: true})
}
