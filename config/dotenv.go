package config

import (
	"os"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
)

// readOwnDotenv passes over a missing file, and a folder, which is usually Python's.
func (l *loader) readOwnDotenv(path string) map[string]string {
	if info, err := os.Stat(path); os.IsNotExist(err) || (err == nil && info.IsDir()) {
		return nil
	}
	values, err := l.readDotenv(path)
	if err != nil {
		l.add(place{source: path}, err.Error())
	}
	return values
}

var (
	assignment = regexp.MustCompile(`^\s*(?:export\s+)?([A-Za-z_][\w.]*)\s*=(\s*(['"]?))`)
	comment    = regexp.MustCompile(`\s#.*`)
)

// readDotenv gives godotenv one assignment at a time. Its errors have no line and quote the rest of
// the file, it silently drops "$WORD" from a password, and it takes some comments for values.
func (l *loader) readDotenv(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	lookup := func(name string) (string, bool) {
		if value, ok := l.lookupEnv(name); ok {
			return value, true
		}
		value, ok := values[name]
		return value, ok
	}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		at := place{path, i + 1}
		if line := strings.TrimSpace(lines[i]); line == "" || line[0] == '#' {
			continue
		}
		match := assignment.FindStringSubmatch(lines[i])
		if match == nil {
			l.add(at, "expected NAME=value; put a value of several lines in quotes")
			continue
		}
		name, quote := match[1], match[3]
		if quote == "" {
			lines[i] = comment.ReplaceAllString(lines[i], "")
		}
		value, used := parseAssignment(name, lines[i:])
		if used == 0 {
			l.add(at, name+": the closing quote is missing, or more text follows it")
			return values, nil // later lines may be part of the value
		}
		i += used - 1
		if quote != "'" {
			if value, err = l.expand(value, func(name string) (string, error) { return variable(lookup, name) }); err != nil {
				l.add(at, name+": "+err.Error())
			}
		}
		values[name] = value
	}
	return values, nil
}

// parseAssignment reads as many lines as the value takes, and reports 0 if it is malformed.
func parseAssignment(name string, lines []string) (value string, used int) {
	const maxLines, hiddenDollar = 200, "\x00"
	for used = 1; used <= min(len(lines), maxLines); used++ {
		statement := strings.ReplaceAll(strings.Join(lines[:used], "\n")+"\n", "$", hiddenDollar)
		if parsed, err := godotenv.Unmarshal(statement); err == nil && len(parsed) == 1 {
			return strings.ReplaceAll(parsed[name], hiddenDollar, "$"), used
		}
	}
	return "", 0
}
