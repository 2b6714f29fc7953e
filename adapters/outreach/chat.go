package outreach

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

// chatCourier reaches a contact on a chat platform. The operator chose the place, so the requester
// need not be able to write there.
type chatCourier struct {
	books   addressBooks
	address string
}

func (c chatCourier) plan(ctx context.Context, call agent.Invocation, letter letter) (sendFunc, error) {
	platform, name, _ := strings.Cut(c.address, ":")
	book := c.books[platform]
	if book == nil {
		return nil, fmt.Errorf("this contact is on %s, which is not connected", platform)
	}
	destination, err := book.Destination(ctx, name, "", call.Origin)
	if err != nil {
		return nil, err
	}
	return post(book, destination, call, letter.Subject, letter.Message)
}

// post lays the message out as a card. Its fields are shown literally, so the text cannot pass for
// the line that says who asked, and the recipient reads exactly what the approver did.
func post(platform bot.Platform, to bot.Destination, call agent.Invocation, subject, text string) (sendFunc, error) {
	traits := platform.Traits()
	requester := bot.Span{Text: signature(call.Requester)}
	// Mentioning someone in a private thread can add them to it, and a contact's may be closed to them.
	if !to.Place.Private || to.Place.Thread == "" {
		requester.Person = call.Requester.ID
	}
	card := &bot.Card{Intro: []bot.Line{{{Text: "Sent at the request of "}, requester}}}
	if subject != "" {
		card.Fields = fields("Subject", subject, traits.FieldLimit)
	}
	card.Fields = append(card.Fields, fields("Message", text, traits.FieldLimit)...)
	size := 0
	for _, field := range card.Fields {
		size += length(field.Name + field.Value)
	}
	if size > traits.CardLimit || len(card.Fields) > traits.CardFields {
		return nil, fmt.Errorf("the text is too long for one message on %s, which holds about %d characters",
			traits.Name, min(traits.CardLimit, traits.CardFields*traits.FieldLimit))
	}
	return func(ctx context.Context) error {
		_, err := platform.Post(ctx, bot.Outgoing{Place: to.Place, Key: "outreach-" + string(call.ID), Card: card})
		_, limited := errors.AsType[*bot.RateLimitError](err)
		if _, refused := errors.AsType[*bot.RefusedError](err); limited || refused {
			return notSent(err)
		}
		return err
	}, nil
}

// fields cuts text into values of at most limit characters, between words where it can.
func fields(name, text string, limit int) (parts []bot.Field) {
	for label := name; text != ""; label = name + ", continued" {
		end, size := 0, 0
		for end < len(text) {
			r, width := utf8.DecodeRuneInString(text[end:])
			if size += utf16.RuneLen(r); size > limit && end > 0 {
				break
			}
			end += width
		}
		if gap := strings.LastIndexAny(text[:end], " \n"); end < len(text) && gap > end/2 {
			end = gap + 1
		}
		parts = append(parts, bot.Field{Name: label, Value: text[:end]})
		text = text[end:]
	}
	return parts
}

// length counts in UTF-16 units, the strictest way in which a platform counts characters.
func length(text string) int { return len(utf16.Encode([]rune(text))) }
