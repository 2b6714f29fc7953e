package console

import (
	"strings"
	"testing"
)

func TestMarkdownKeepsTextAsText(t *testing.T) {
	const rest = `" target="_blank" rel="noopener noreferrer">`
	for source, want := range map[string]string{
		"**bold** `<b>`":                   "<strong>bold</strong> <code>&lt;b&gt;</code>",
		"<script>alert(1)</script>":        "&lt;script&gt;alert(1)&lt;/script&gt;",
		"a <img src=x onerror=y> b":        "a &lt;img src=x onerror=y&gt; b",
		"[a](javascript:alert(1))":         "a",
		"[a](java&#115;cript:alert(1))":    "a",
		"[a](/chat) [b](//a.example)":      "a b",
		"<mailto:a@a.example>":             "mailto:a@a.example",
		"![a](data:image/png;base64,AAAA)": "a",
		"![a](https://a.example/a.png)":    `<a href="https://a.example/a.png` + rest + "a</a>",
		`[a](<https://a.example/"x=y>)`:    `<a href="https://a.example/%22x=y` + rest + "a</a>",
		"<https://a.example>":              `<a href="https://a.example` + rest + "https://a.example</a>",
		"a\u202eb &#x202e;":                `a\u202eb \u202e`,
	} {
		if got := strings.TrimSpace(string(renderMarkdown(source))); got != "<p>"+want+"</p>" {
			t.Errorf("%q became %s", source, got)
		}
	}
}
