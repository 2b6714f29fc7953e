package config

import (
	"errors"
	"log/slog"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// verbatimKeys hold CEL or a pattern, in which "${" is ordinary text.
var verbatimKeys = regexp.MustCompile(`^(rules|commands)\[\d+\]\.(when|summary|pattern)$`)

// scalar goes by the target's type and never by what YAML makes of the text, so an unquoted id or
// token stays exactly as written.
func (d *decoder) scalar(text string, target reflect.Value, key string) {
	var err error
	if !verbatimKeys.MatchString(key) {
		text, err = d.expand(text, d.placeholderValue)
	}
	if err == nil {
		err = setScalar(target, text)
	}
	if err != nil {
		d.fail(key, "%v", err)
	}
}

func setScalar(target reflect.Value, text string) (err error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch pointer := target.Addr().Interface().(type) {
	case *time.Duration:
		*pointer, err = ParseDuration(word)
	case *slog.Level:
		if pointer.UnmarshalText([]byte(strings.Replace(word, "warning", "warn", 1))) != nil {
			return errors.New("must be debug, info, warn or error")
		}
	case *bool:
		*pointer = word == "true" || word == "yes" || word == "on"
		if !*pointer && word != "false" && word != "no" && word != "off" {
			return errors.New("must be true or false")
		}
	case *int:
		if *pointer, err = strconv.Atoi(strings.ReplaceAll(word, "_", "")); err != nil || *pointer < 0 {
			return errors.New("must be a whole number, 0 or more")
		}
	case *float64:
		if *pointer, err = strconv.ParseFloat(word, 64); err != nil || math.IsNaN(*pointer) {
			return errors.New("must be a number such as 0.7")
		}
	default:
		target.SetString(text)
	}
	return err
}

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)

// ParseDuration reads what time.ParseDuration does, and days: "30m", "3d", "1d12h". It refuses
// negative durations.
func ParseDuration(text string) (time.Duration, error) {
	const maxDays = 36_500
	invalid := errors.New("must be a duration with a unit, such as 45s, 30m, 72h or 3d")
	var days float64
	rest := strings.ReplaceAll(text, " ", "")
	if match := leadingDays.FindStringSubmatch(rest); match != nil {
		days, _ = strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
		if rest = rest[len(match[0]):]; rest == "" {
			rest = "0"
		}
	}
	duration, err := time.ParseDuration(rest)
	if err != nil || duration < 0 {
		return 0, invalid
	}
	if days+duration.Hours()/24 > maxDays {
		return 0, errors.New("must be at most 100 years")
	}
	return duration + time.Duration(days*float64(day)), nil
}
