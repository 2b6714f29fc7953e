package discord

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bwmarrin/discordgo"

	"github.com/countersign/countersign/bot"
)

const (
	// A message's embeds hold 6,000 characters. Escaping may double the 1,500 of the lines and those of
	// the fields, and the title, the footer and the fences take most of the rest.
	cardLimit  = 1300
	cardFields = 10

	descriptionLimit = 4096
	buttonsPerRow    = 5
	// mentionLimit is how many mentions fit in a message's content.
	mentionLimit = 80

	cardFooter  = "Countersign"
	openColor   = 0xF0B232
	closedColor = 0x80848E
)

// renderCard draws a card as embeds, which Markdown cannot make. The title goes where an embed's author
// would, the one place that Discord does not format.
func renderCard(card *bot.Card, mark string) payload {
	var blocks, people []string
	addLines := func(lines []bot.Line) {
		for _, line := range lines {
			blocks = append(blocks, renderLine(line))
			for _, span := range line {
				if id, ours := userID(span.Person); ours && !slices.Contains(people, id) && len(people) < mentionLimit {
					people = append(people, id)
				}
			}
		}
	}
	addLines(card.Intro)
	for _, field := range card.Fields {
		blocks = append(blocks, "**"+literal(field.Name)+"**\n"+fenced(field.Value))
	}
	addLines(card.Notes)

	body := newPayload("")
	if len(people) > 0 {
		// A mention inside an embed notifies nobody.
		body.Content, body.Mentions.Users = "<@"+strings.Join(people, "> <@")+">", people
	}
	body.Flags = 0 // it would hide these embeds too, and the content has no links
	color := closedColor
	if len(card.Buttons) > 0 {
		color = openColor
	}
	for _, description := range pack(blocks, descriptionLimit) {
		body.Embeds = append(body.Embeds, embed{Description: description, Color: color})
	}
	body.Embeds[0].Author.Name = strings.TrimSpace(card.Title)
	body.Embeds[len(body.Embeds)-1].Footer.Text = cardFooter + mark
	body.Components = buttonRows(card.Buttons)
	return body
}

// pack joins blocks as lines into as few texts as fit the limit, and at least one.
func pack(blocks []string, limit int) []string {
	var texts []string
	first, size := 0, 0
	for i, block := range blocks {
		length := utf8.RuneCountInString(block) + 1
		if size += length; size > limit && i > first {
			texts = append(texts, strings.TrimSpace(strings.Join(blocks[first:i], "\n")))
			first, size = i, length
		}
	}
	return append(texts, strings.TrimSpace(strings.Join(blocks[first:], "\n")))
}

func renderLine(line bot.Line) string {
	var out strings.Builder
	for _, span := range line {
		id, ours := userID(span.Person)
		switch {
		case ours:
			out.WriteString("<@" + id + ">")
		case span.Place != nil && span.Place.Platform == Name && !span.Place.Direct && isID(homeChannel(*span.Place)):
			out.WriteString("<#" + homeChannel(*span.Place) + ">")
		case !span.Time.IsZero():
			fmt.Fprintf(&out, "<t:%d:f>", span.Time.Unix())
		default:
			out.WriteString(literal(span.Text))
		}
	}
	return out.String()
}

func buttonRows(buttons []bot.Button) []component {
	rows := []component{}
	for chunk := range slices.Chunk(buttons, buttonsPerRow) {
		row := component{Type: discordgo.ActionsRowComponent}
		for _, button := range chunk {
			style := discordgo.SecondaryButton
			switch button.Style {
			case bot.ButtonPrimary:
				style = discordgo.SuccessButton
			case bot.ButtonDanger:
				style = discordgo.DangerButton
			}
			row.Components = append(row.Components, component{
				Type: discordgo.ButtonComponent, Style: int(style), Label: shorten(button.Label, 80), CustomID: string(button.Token),
			})
		}
		rows = append(rows, row)
	}
	return rows
}
