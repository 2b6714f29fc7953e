package slack

import (
	"regexp"
	"testing"
)

var livePing = regexp.MustCompile(`<(@|#[A-Z]|!(here|channel|everyone|subteam))|(^|\W)@(here|channel|everyone)\b`)

func FuzzEscapedMarkdownPingsNobody(f *testing.F) {
	for _, seed := range []string{"<!channel> `<@U1>` @here", "```\n<!subteam^S1>\n```<", "@@everyone <<!here>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, sent := range []string{escapeMarkdown(markdown), escapeGrowing(markdown)} {
			if livePing.MatchString(sent) {
				t.Fatalf("%q became %q", markdown, sent)
			}
		}
	})
}
