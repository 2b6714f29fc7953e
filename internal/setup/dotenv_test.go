package setup

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/config"
)

func newSession(t *testing.T, input string) *session {
	out := &strings.Builder{}
	return &session{
		Options: Options{Path: filepath.Join(t.TempDir(), config.DefaultPath), Out: out},
		dialog:  newDialog(t.Context(), strings.NewReader(input), out), answers: map[string]string{},
	}
}

func TestSavedValuesLoadBackExactly(t *testing.T) {
	s, random := newSession(t, ""), rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "n", "$", "${", "}", "$A", "#", " #", " ", "'", `"`, `\`, "=", "`", "é", ":-"}
	if err := os.WriteFile(s.Path, []byte("instructions: ${VALUE}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 1000 {
		var built strings.Builder
		for range 1 + random.IntN(5) {
			built.WriteString(pieces[random.IntN(len(pieces))])
		}
		value := strings.TrimSpace(built.String())
		text, err := s.assign("", "VALUE", value)
		if value == "" || err != nil && (strings.Contains(value, " ") || strings.ContainsAny(value[:1], `'"`)) {
			continue
		}
		if err == nil {
			err = os.WriteFile(s.dotenvPath(), []byte(text+"NEXT='x'\n"), 0o600)
		}
		loaded, loadErr := config.Load(s.Path, true, func(string) (string, bool) { return "", false })
		if err != nil || loadErr != nil || loaded.Instructions != value {
			t.Fatalf("%q was saved as %q and did not load back: %v, %v", value, text, err, loadErr)
		}
	}
}

func TestOnlyAgreedLinesOfDotenvChange(t *testing.T) {
	const before = "# mine\r\nOTHER=1\r\nexport SAME=\"s\"\r\nEMPTY=\r\nTOKEN=old\r\nLAST=2"
	for input, want := range map[string]string{
		"n\n": before,
		"":    before,
		"y\n": "# mine\r\nOTHER=1\r\nexport SAME=\"s\"\r\nEMPTY='e'\r\nTOKEN='new'\r\nLAST=2\nADDED='a'\n",
	} {
		s := newSession(t, input)
		if err := os.WriteFile(s.dotenvPath(), []byte(before), 0o644); err != nil {
			t.Fatal(err)
		}
		s.answers = map[string]string{"SAME": "s", "EMPTY": "e", "TOKEN": "new", "ADDED": "a"}
		err := s.keep("SAME", "EMPTY", "TOKEN", "ADDED")
		if after, _ := os.ReadFile(s.dotenvPath()); string(after) != want || (err != nil) != (want == before) {
			t.Errorf("after the answer %q: %v\n%q", input, err, after)
		}
	}
}
