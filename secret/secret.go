// Package secret keeps known secret values out of text that leaves the process.
package secret

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Mask stands in for a secret.
const Mask = "[secret]"

// minLength keeps a placeholder key such as "x" from blanking ordinary words.
const minLength = 6

// Scrubber masks the values it was given. The zero value masks nothing. It is safe for concurrent use.
type Scrubber struct {
	mu sync.Mutex
	// lasting has the spellings of what was added, and passing what each holder keeps.
	lasting   []string
	passing   map[string]kept
	spellings atomic.Pointer[[]string]
}

type kept struct{ values, spellings []string }

// Add makes the Scrubber mask these values, also where JSON or a URL has escaped them.
func (s *Scrubber) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lasting = longestFirst(append(s.lasting, spell(values)...))
	s.publish()
}

// Keep is like Add for secrets that come and go: the values replace those that the holder kept before.
func (s *Scrubber) Keep(holder string, values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(s.passing[holder].values, values) {
		return
	}
	if s.passing == nil {
		s.passing = map[string]kept{}
	}
	if s.passing[holder] = (kept{slices.Clone(values), spell(values)}); len(values) == 0 {
		delete(s.passing, holder)
	}
	s.publish()
}

func (s *Scrubber) publish() {
	spellings := slices.Clone(s.lasting)
	for _, held := range s.passing {
		spellings = append(spellings, held.spellings...)
	}
	spellings = longestFirst(spellings)
	s.spellings.Store(&spellings)
}

func spell(values []string) (spellings []string) {
	for _, value := range values {
		if len(value) < minLength {
			continue
		}
		quoted, _ := json.Marshal(value) // a string always encodes
		unescapedHTML := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
		inJSON := string(quoted[1 : len(quoted)-1])
		plainJSON := unescapedHTML.Replace(inJSON)
		escapedSlashes := strings.ReplaceAll(plainJSON, "/", `\/`) // as PHP writes JSON
		spellings = append(spellings, value, inJSON, plainJSON, escapedSlashes, url.QueryEscape(value), url.PathEscape(value))
	}
	return slices.Compact(spellings)
}

// longestFirst makes sure that a secret which contains another is masked whole.
func longestFirst(spellings []string) []string {
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(spellings)
}

func (s *Scrubber) known() []string {
	if spellings := s.spellings.Load(); spellings != nil {
		return *spellings
	}
	return nil
}

// Scrub returns text with every known secret masked.
func (s *Scrubber) Scrub(text string) string {
	for _, spelling := range s.known() {
		text = strings.ReplaceAll(text, spelling, Mask)
	}
	return text
}

// Writer scrubs each write on its own, which suits a logger that writes a line at a time.
func (s *Scrubber) Writer(out io.Writer) io.Writer { return scrubbingWriter{s, out} }

type scrubbingWriter struct {
	scrubber *Scrubber
	out      io.Writer
}

func (w scrubbingWriter) Write(line []byte) (int, error) {
	if _, err := io.WriteString(w.out, w.scrubber.Scrub(string(line))); err != nil {
		return 0, err
	}
	return len(line), nil
}
