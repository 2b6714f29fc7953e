package policy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
)

// template is text with {{ expressions }} in it.
type template []templatePart

type templatePart struct {
	literal string
	value   *expression
}

func compileTemplate(source string) (parts template, err error) {
	for source != "" {
		var part templatePart
		var opened bool
		if part.literal, source, opened = strings.Cut(source, "{{"); opened {
			inner, rest, closed := strings.Cut(source, "}}")
			if !closed {
				return nil, errors.New("a {{ has no }}")
			}
			if part.value, err = compileExpression(strings.TrimSpace(inner)); err != nil {
				return nil, err
			}
			source = rest
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// render shows "?" for what it cannot evaluate. A summary decides nothing, and the card has every argument.
func (t template) render(inputs *activation) string {
	var text strings.Builder
	for _, part := range t {
		text.WriteString(part.literal)
		if part.value == nil {
			continue
		}
		value, _, err := part.value.program.Eval(inputs)
		if decimal, isDecimal := value.(types.Double); isDecimal {
			text.WriteString(strconv.FormatFloat(float64(decimal), 'f', -1, 64))
		} else if err != nil {
			text.WriteString("?")
		} else {
			fmt.Fprint(&text, value.Value())
		}
	}
	return text.String()
}
