package markdown

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/countersign/countersign/bot/markdown/markdowntest"
)

func escapedLength(text string) int { return utf8.RuneCountInString(text) + 3*strings.Count(text, "<") }

func checkParts(t *testing.T, text string, limit int) {
	t.Helper()
	var bodies strings.Builder
	for _, part := range Split(text, limit, escapedLength) {
		if shown := part.String(); escapedLength(shown) > limit || !utf8.ValidString(shown) || markdowntest.HasOpenFence(shown) {
			t.Fatalf("limit %d gave the part %q", limit, shown)
		}
		if strings.HasPrefix(part.Body, "\u200d") || strings.HasSuffix(part.Body, "\u200d") && !strings.HasSuffix(text, part.Body) {
			t.Fatalf("limit %d cut an emoji: %q", limit, part.Body)
		}
		bodies.WriteString(part.Body)
	}
	if strings.Join(strings.Fields(bodies.String()), "") != strings.Join(strings.Fields(text), "") {
		t.Fatalf("limit %d lost text of %q", limit, text)
	}
}

func TestRandomMarkdownCutAnywhereSplitsCleanly(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 400 {
		checkParts(t, markdowntest.Prefix(random, markdowntest.Document(random, 3000)), 200+random.IntN(800))
	}
}

func TestLongCodeBlockIsClosedAndReopened(t *testing.T) {
	text := "Here:\n\n```go\n" + strings.Repeat("fmt.Println(1)\n", 300) + "```\nDone."
	parts := Split(text, 2000, escapedLength)
	if len(parts) != 3 || parts[0].Closing != "```" || parts[1].Opening != "```go\n" || parts[2].Closing != "" {
		t.Fatalf("got %d parts: %q", len(parts), parts)
	}
}

func TestEarlierPartsStayAsTextGrows(t *testing.T) {
	var text strings.Builder
	var before []Part
	for i := range 500 {
		fmt.Fprintf(&text, "Sentence number %d. ", i)
		parts := Split(text.String(), 300, escapedLength)
		for j := range len(before) - 1 {
			if parts[j] != before[j] {
				t.Fatalf("part %d changed", j)
			}
		}
		before = parts
	}
}

func FuzzSplitLosesNothing(f *testing.F) {
	f.Add(strings.Repeat("`", 700))
	f.Add("~~~\n" + strings.Repeat("é", 900))
	f.Fuzz(func(t *testing.T, text string) {
		var bodies strings.Builder
		for _, part := range Split(text, 200, escapedLength) {
			if bodies.WriteString(part.Body); escapedLength(part.String()) > 200 && utf8.RuneCountInString(part.Body) > 1 {
				t.Fatalf("the part %q is too long", part)
			}
		}
		if utf8.ValidString(text) && strings.Join(strings.Fields(bodies.String()), "") != strings.Join(strings.Fields(text), "") {
			t.Fatal("text was lost")
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for _, size := range []int{400, 12_000, 120_000} {
		text := markdowntest.Document(rand.New(rand.NewPCG(1, 1)), size)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				Split(text, 2000, escapedLength)
			}
		})
	}
}
