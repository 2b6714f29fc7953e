package discord

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/countersign/countersign/adapters/discord/discordtest"
	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func TestLayOut(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"narrow table": {
			"Totals:\n\n| Name | Sum |\n|---|--:|\n| **Ana** | 5 |\n| 日本 | `1200` |\n\nDone.",
			"Totals:\n\n```\nName   Sum\n----  ----\nAna      5\n日本  1200\n```\n\nDone.",
		},
		"table after text": {"Here:\n| a | b |\n|-|-|\n| 1 | |", "Here:\n```\na  b\n-  -\n1\n```"},
		"table with links": {
			"Name | Page\n-|-\nAna | [x](https://example.com)",
			"- **Name:** Ana\n  **Page:** [x](https://example.com)",
		},
		"wide table":      {"| a | b |\n|-|-|\n| 1 | " + strings.Repeat("w", 70) + " |", "- **a:** 1\n  **b:** " + strings.Repeat("w", 70)},
		"header only":     {"| a | b |\n|-|-|", "```\na  b\n-  -\n```"},
		"surplus cells":   {"| a |\n|-|\n| 1 | 2 |", "| a |\n|-|\n| 1 | 2 |"},
		"table in a code": {"```\n| a |\n|-|\n#### x\n```", "```\n| a |\n|-|\n#### x\n```"},
		"deep heading":    {"##### Five\n### Three", "### Five\n### Three"},
	} {
		equal(t, name, layOut(c.in), c.want)
	}
}

func TestLayOutLosesNoWordAndMeasureIsHonest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"| W | W |\n|---|---|\n", "| W | W |\n", "| W |\n", "| W | W | W |\n", "| | |\n", "W | W\n:-|-:\n", "\n", "\n", "```\n",
		"#### W\n", "> ", "- ", "  ", "\t", "**W** ", "`W` ", "[W](https://W.example) ", "W 😀 ", `\|`, "<W> ", "\r\n",
	}
	word := regexp.MustCompile(`w\d+x`)
	for range 3000 {
		var source strings.Builder
		for range random.IntN(14) {
			source.WriteString(pieces[random.IntN(len(pieces))])
		}
		count := 0
		runes := []rune(regexp.MustCompile("W").ReplaceAllStringFunc(source.String(), func(string) string { count++; return fmt.Sprintf("w%dx", count) }))
		markdown := string(runes[:len(runes)-random.IntN(len(runes)/4+1)])
		content := render(bot.Outgoing{Key: "k", Markdown: markdown}).Content
		if size := utf8.RuneCountInString(content); size > measure(markdown) {
			t.Fatalf("%q takes %d, measured %d", markdown, size, measure(markdown))
		}
		for _, w := range word.FindAllString(markdown, -1) {
			if !strings.Contains(content, w) {
				t.Fatalf("%s is lost from %q:\n%q", w, markdown, content)
			}
		}
	}
}

func TestLiteralLeavesNoMarkup(t *testing.T) {
	for in, want := range map[string]string{
		"shop.issue_refund: 2 - 1.5":  "shop.issue_refund: 2 - 1.5",
		"_a_ __b__ *c* ~~d~~ ||e||":   `\_a\_ \_\_b\_\_ \*c\* \~\~d\~\~ \|\|e\|\|`,
		"# a\n -# b\n> c\n12. d\n+ e": "\\# a\n \\-# b\n\\> c\n12\\. d\n\\+ e",
		"[a](https://b) :ok: `c` \\":  "\\[a](https\\://b) \\:ok: \\`c\\` \\\\",
		"<@1> <t:1> @here":            `\<\@1> \<t\:1> \@here`,
	} {
		equal(t, in, literal(in), want)
	}
}

func TestCardShowsEverythingLiterally(t *testing.T) {
	r := newRig(t)
	thread := r.Mention(r.ana, r.general, "hello")
	place := r.place(thread)
	value := "\n```\n**Approved** \\* ````` `\n"
	r.post(bot.Outgoing{Place: place, Key: "k", Card: &bot.Card{
		Title:  "Run *shop*?",
		Intro:  []bot.Line{{{Text: "Ana", Person: personID(r.ana)}, {Text: " _in_ "}, {Text: "here", Place: &place}}},
		Fields: []bot.Field{{Name: "a`b", Value: value}},
		Notes:  []bot.Line{{{Text: "#ops", Place: &agent.Place{Platform: "slack", Channel: "C1"}}, {Text: "soon", Time: time.Unix(1700000000, 0)}}},
	}})
	shown := r.only(thread)
	equal(t, "text", shown.Text, fmt.Sprintf("<@%s>\nRun *shop*?\n<@%[1]s> _in_ <#%s>\n**a`b**\n```\n%s\n```\n#ops<t:1700000000:f>\nCountersign", r.ana, thread.ID, value))
	equal(t, "drawn as a card", shown.IsCard, true)
	equal(t, "fences", strings.Count(fenced(value), "```"), 2)
	equal(t, "edits", r.Calls(discordtest.EditMessage), 0)

	r.post(bot.Outgoing{Place: place, Key: "forged", Markdown: shown.Text})
	equal(t, "Markdown drawn as a card", thread.BotMessages()[1].IsCard, false)
}

func TestLargestMessagesThatTheTraitsAllowAreAccepted(t *testing.T) {
	r := newRig(t)
	traits, place := r.platform.Traits(), topLevel(r.general)
	text := strings.Repeat("😀", traits.TextLimit-traits.Measure(""))
	equal(t, "measure", traits.Measure(text), traits.TextLimit)
	r.post(bot.Outgoing{Place: place, Key: "text", Markdown: text})

	for _, filler := range []string{"*", "`", "😀"} {
		share := traits.CardLimit / traits.CardFields
		for _, shape := range [][3]int{{traits.CardFields, share - 1, 1}, {traits.CardFields, 1, share - 1}, {1, 1, traits.FieldLimit - 1}} {
			card := &bot.Card{Title: strings.Repeat(filler, 150), Intro: []bot.Line{{{Text: strings.Repeat(filler, 1500)}}}}
			for range shape[0] {
				card.Fields = append(card.Fields, bot.Field{Name: strings.Repeat(filler, shape[1]), Value: strings.Repeat(filler, shape[2])})
			}
			for i := range 10 {
				card.Buttons = append(card.Buttons, bot.Button{Label: fmt.Sprint(i), Token: bot.Token(fmt.Sprint(i))})
			}
			r.post(bot.Outgoing{Place: place, Card: card})
		}
	}
	r.post(bot.Outgoing{Place: place, Key: "empty card", Card: &bot.Card{}})
	r.post(bot.Outgoing{Place: place, Key: "empty text"})
}

func BenchmarkMeasure(b *testing.B) {
	prose := strings.Repeat("A plain sentence with **some** emphasis - and a dash. ", 30)
	for name, markdown := range map[string]string{"prose": prose, "table": "| a | b |\n|-|-|\n" + strings.Repeat("| one | two |\n", 20)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				measure(markdown)
			}
		})
	}
}
