package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/joho/godotenv"
)

func (s *session) dotenvPath() string { return filepath.Join(filepath.Dir(s.Path), ".env") }

// keep saves those of these variables that were answered or are in the environment. The rest of .env
// stays as it is.
func (s *session) keep(names ...string) error {
	path := s.dotenvPath()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if !utf8.Valid(data) {
		return fmt.Errorf("%s cannot be added to; save it as UTF-8", path)
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	for _, name := range names {
		value, answered := s.answers[name]
		if !answered {
			value = strings.TrimSpace(os.Getenv(name))
		}
		if value != "" || answered {
			if text, err = s.assign(text, name, value); err != nil {
				return err
			}
		}
	}
	if text == "" {
		return nil
	}
	return replaceFile(path, []byte(text), 0o600)
}

func (s *session) assign(text, name, value string) (string, error) {
	quoted, ok := quote(value)
	if !ok {
		return "", fmt.Errorf("%s has quotes or spaces that .env cannot hold; check that you copied only the value", name)
	}
	line := name + "=" + quoted
	assignments := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?` + name + `[ \t]*=[^\r\n]*`)
	found := assignments.FindAllString(text, -1)
	if len(found) == 0 {
		if value == "" {
			return text, nil
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return text + line + "\n", nil
	}
	last := found[len(found)-1]
	saved, err := godotenv.Unmarshal(last)
	if last == line || saved[name] == value {
		return text, nil
	}
	if err != nil || saved[name] != "" {
		if err := s.mayReplace(fmt.Sprintf("%s has another %s", s.dotenvPath(), name)); err != nil {
			return "", err
		}
	}
	return assignments.ReplaceAllLiteralString(text, line), nil
}

// quote spells a value so that it loads back exactly. Single quotes have no escapes, and godotenv
// cannot end a quoted value on a quote or a backslash, so such values go bare.
func quote(value string) (quoted string, ok bool) {
	switch {
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", false
	case !strings.Contains(value, "'") && !strings.HasSuffix(value, `\`):
		return "'" + value + "'", true
	}
	return strings.ReplaceAll(value, "${", "$${"), !strings.ContainsAny(value[:1], `'"`) && !strings.ContainsFunc(value, unicode.IsSpace)
}
