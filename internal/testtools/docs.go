package testtools

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Example is a fenced block of a page. Kind is all that follows the opening fence.
type Example struct{ Kind, Text string }

var fencedBlock = regexp.MustCompile("(?ms)^ *```([^\n]*)\n(.*?)^ *```$")

// DocExamples gives the examples of the README and of each page under docs, by file name.
func DocExamples(t testing.TB) map[string][]Example {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(Root(), "docs", "*.md")) // the pattern is valid
	examples := map[string][]Example{}
	for _, page := range append(pages, filepath.Join(Root(), "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
			examples[filepath.Base(page)] = append(examples[filepath.Base(page)], Example{match[1], match[2]})
		}
	}
	return examples
}
