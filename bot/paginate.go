package bot

import (
	"fmt"
	"unicode/utf16"
)

// paginate spreads a card over as many messages as its fields need. The buttons are on the last,
// and messages are posted in order, so nobody can approve what has not been shown.
func paginate(card Card, traits Traits) []Card {
	pages := []Card{{Intro: card.Intro}}
	used := 0
	for _, field := range cutFields(card.Fields, traits) {
		size := len(field.Name) + utf16Length(field.Value)
		if used+size > traits.CardLimit || len(pages[len(pages)-1].Fields) == traits.CardFields {
			pages, used = append(pages, Card{}), 0
		}
		page := &pages[len(pages)-1]
		page.Fields, used = append(page.Fields, field), used+size
	}
	for i := range pages {
		if pages[i].Title = card.Title; len(pages) > 1 {
			pages[i].Title += fmt.Sprintf(" (%d/%d)", i+1, len(pages))
		}
	}
	last := &pages[len(pages)-1]
	last.Notes, last.Buttons = card.Notes, card.Buttons
	return pages
}

func cutFields(fields []Field, traits Traits) (cut []Field) {
	const roomForName = 100
	limit := min(traits.FieldLimit, traits.CardLimit-roomForName)
	for _, field := range fields {
		pieces := cutValue(field.Value, limit)
		for i, piece := range pieces {
			name := field.Name
			if len(pieces) > 1 {
				name += fmt.Sprintf(" (%d/%d)", i+1, len(pieces))
			}
			cut = append(cut, Field{name, piece})
		}
	}
	return cut
}

// cutValue counts in UTF-16 units, the largest of the ways in which platforms count characters.
func cutValue(value string, limit int) (pieces []string) {
	start, length := 0, 0
	for i, r := range value {
		if length+utf16.RuneLen(r) > limit {
			pieces, start, length = append(pieces, value[start:i]), i, 0
		}
		length += utf16.RuneLen(r)
	}
	return append(pieces, value[start:])
}

func utf16Length(text string) (length int) {
	for _, r := range text {
		length += utf16.RuneLen(r)
	}
	return length
}
