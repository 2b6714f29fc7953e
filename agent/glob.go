package agent

import "strings"

// Matches reports whether a pattern, in which * stands for any text, names this tool.
func (id ToolID) Matches(pattern string) bool {
	literal, rest, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(string(id), literal)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		if literal, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, literal)
		}
		if _, name, ok = strings.Cut(name, literal); !ok {
			return false
		}
	}
}
