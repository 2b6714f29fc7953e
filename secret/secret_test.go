package secret

import (
	"log/slog"
	"strings"
	"testing"
)

func TestEverySpellingIsMasked(t *testing.T) {
	var scrubber Scrubber
	scrubber.Add(`p&ss "word"/1`, "sk-12345", "sk-12345-longer", "x")
	got := scrubber.Scrub(`p&ss "word"/1 | p\u0026ss \"word\"/1 | p&ss \"word\"\/1 | p%26ss+%22word%22%2F1 | sk-12345-longer | x`)
	if want := "[secret] | [secret] | [secret] | [secret] | [secret] | x"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestLogsAreScrubbed(t *testing.T) {
	var scrubber Scrubber
	var out strings.Builder
	log := slog.New(slog.NewTextHandler(scrubber.Writer(&out), nil))
	scrubber.Add(`late "secret"`)
	log.Error("failed", "error", `the key late "secret" is wrong`)
	if !strings.Contains(out.String(), "the key [secret] is wrong") {
		t.Errorf("got %s", out.String())
	}
}

func TestAHolderKeepsOnlyItsCurrentSecrets(t *testing.T) {
	var scrubber Scrubber
	scrubber.Add("lasting")
	scrubber.Keep("ann", "ann-old", "lasting")
	scrubber.Keep("bob", "bob-old")
	scrubber.Keep("cat", "cat-old")
	scrubber.Keep("ann", "ann-new")
	scrubber.Keep("cat")
	if got := scrubber.Scrub("lasting ann-old ann-new bob-old cat-old"); got != "[secret] ann-old [secret] [secret] cat-old" {
		t.Errorf("got %q", got)
	}
}
