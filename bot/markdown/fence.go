package markdown

import "strings"

// fence is the line that opened a code block. The zero value is no code block.
type fence struct{ indent, marker, language string }

// maxFenceWidth bounds each piece of a fence, since every part of a long block repeats them.
const maxFenceWidth = 32

func parseFence(line string) fence {
	rest := strings.TrimLeft(line, " \t")
	if !strings.HasPrefix(rest, "```") && !strings.HasPrefix(rest, "~~~") {
		return fence{}
	}
	info := strings.TrimLeft(rest, rest[:1])
	found := fence{indent: line[:len(line)-len(rest)], marker: rest[:len(rest)-len(info)], language: strings.TrimSpace(info)}
	isInlineCode := rest[0] == '`' && strings.Contains(info, "`")
	if isInlineCode || max(len(found.indent), len(found.marker)) > maxFenceWidth {
		return fence{}
	}
	return found
}

// after gives the code block that is open once this line has been read.
func (open fence) after(line string) fence {
	found := parseFence(line)
	switch {
	case open.marker == "":
		if len(found.language) > maxFenceWidth {
			found.language = ""
		}
		return found
	case found.language == "" && strings.HasPrefix(found.marker, open.marker):
		return fence{}
	}
	return open
}
