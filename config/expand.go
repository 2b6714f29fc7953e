package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	placeholder  = regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}|\$\{`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	notInNames   = regexp.MustCompile(`\W`)

	errPlaceholder = errors.New("a ${ must start ${NAME}, ${env:NAME} or ${NAME:-default}; write $${ for a literal ${")
)

// lookup prefers the real environment to .env.
func (l *loader) lookup(name string) (string, bool) {
	if value, ok := l.lookupEnv(name); ok {
		return value, true
	}
	value, ok := l.dotenv[name]
	return value, ok
}

func (l *loader) home() (string, bool) {
	if home, ok := l.lookup("HOME"); ok {
		return home, true
	}
	return l.lookup("USERPROFILE")
}

// expand replaces each placeholder once, so that a variable's value is only ever text.
func (l *loader) expand(text string, resolve func(name string) (string, error)) (string, error) {
	var problems []string
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name, fallback, hasFallback := strings.Cut(strings.TrimSuffix(match[2:], "}"), ":-")
		value, err := resolve(name)
		switch {
		case hasFallback && value == "" && !errors.Is(err, errPlaceholder):
			value = fallback
		case err != nil:
			problems = append(problems, err.Error())
		}
		if len(value) > maxValueBytes {
			problems = append(problems, "a variable is larger than the limit of 64 KiB")
			return ""
		}
		l.secrets.addNamed(name, value)
		return value
	})
	if len(problems) > 0 {
		return "", errors.New(strings.Join(problems, "; "))
	}
	return text, nil
}

const maxValueBytes = 64 << 10

func variable(lookup func(string) (string, bool), name string) (string, error) {
	name = strings.TrimPrefix(name, "env:")
	if !variableName.MatchString(name) {
		return "", errPlaceholder
	}
	if value, ok := lookup(name); ok {
		return value, nil
	}
	return "", fmt.Errorf("%[1]s is not set; set it in the environment or .env, or give a default with ${%[1]s:-default}", name)
}

// placeholderValue knows variables, and the names that VS Code and Cursor add.
func (d *decoder) placeholderValue(name string) (string, error) {
	switch name {
	case "workspaceFolder":
		return d.workspace, nil
	case "workspaceFolderBasename":
		return filepath.Base(d.workspace), nil
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	case "userHome":
		if home, ok := d.home(); ok {
			return home, nil
		}
		return "", errors.New("${userHome} needs the variable HOME")
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		return d.inputValue(id)
	}
	return variable(d.lookup, name)
}

// input is a value that VS Code would ask for.
type input struct {
	fallback string
	secret   bool
}

func (d *decoder) inputValue(id string) (string, error) {
	name := "INPUT_" + strings.ToUpper(notInNames.ReplaceAllString(id, "_"))
	value, ok := d.lookup(name)
	if !ok {
		value = d.inputs[id].fallback
	}
	if !ok && value == "" {
		return "", fmt.Errorf("the input %s has no value; set %s in the environment or .env", id, name)
	}
	if d.inputs[id].secret {
		d.secrets.add(value)
	}
	return value, nil
}
