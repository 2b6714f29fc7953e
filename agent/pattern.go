package agent

import (
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// compilePattern leaves to the server the patterns that Go cannot run, such as the look-ahead in
// Zod's e-mail check. Refusing them would hide the whole tool.
func compilePattern(source string) (jsonschema.Regexp, error) {
	if pattern, err := regexp.Compile(source); err == nil {
		return pattern, nil
	}
	return uncheckedPattern(source), nil
}

type uncheckedPattern string

func (p uncheckedPattern) String() string        { return string(p) }
func (uncheckedPattern) MatchString(string) bool { return true }
