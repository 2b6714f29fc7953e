package discord

import (
	"testing"
	"unicode/utf8"
)

func FuzzMeasureCoversTheLayout(f *testing.F) {
	for _, seed := range []string{"| a | b |\n|---|---|\n| `x|y` | é |\n", "> #### deep\n- | a |\n  |-|\n", "```\n| a |\n|-|"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		if sent := layOut(markdown); utf8.RuneCountInString(sent) > measure(markdown) {
			t.Fatalf("%q became %q, which is over its measure", markdown, sent)
		}
	})
}
