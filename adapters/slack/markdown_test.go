package slack

import (
	"strings"
	"testing"
)

func TestEscapingChangesOnlyWhatCouldNotify(t *testing.T) {
	// ¦ marks where a zero-width space belongs.
	for _, marked := range []string{
		"<¦!channel> <¦!HERE> <¦!subteam^S1|x> <¦@¦U1> <¦#C1>",
		"@¦here, (@¦Channel) _@¦everyone_ @¦finance",
		"ana@here.com https://medium.com/@ana a < b <br> @ 5",
		"```java\n@Override\nList<String> a; // @¦here <¦!channel>\n```\n@¦finance",
		"```html\n<!DOCTYPE html><!-- x --><![CDATA[ <# y #>\n```",
		"`npm i @types/node` and @¦ops, ``a ` @b`` and an open `\n@¦ops",
	} {
		source, want := strings.ReplaceAll(marked, "¦", ""), strings.ReplaceAll(marked, "¦", mentionBreaker)
		if got := escapeMarkdown(source); got != want {
			t.Errorf("got %q, want %q", strings.ReplaceAll(got, mentionBreaker, "¦"), marked)
		}
	}
}

func BenchmarkEscapeMarkdown(b *testing.B) {
	text := strings.Repeat("Write to ana@example.com if `a < b`, or tell @finance about **it**.\n", 30)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		escapeMarkdown(text)
	}
}
