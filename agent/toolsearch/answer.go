package toolsearch

import (
	"strings"
)

const (
	searchResults = 5
	maxNamed      = 10

	// Limits in bytes.
	fullSignature    = 3000
	fullDescription  = 1000
	briefSignature   = 240
	briefDescription = 100
	maxOtherNames    = 500
)

var briefDetails = []detail{{2, 0, 120}, {1, 0, 80}}

// Answer is what the model reads as the result of a search, a line for each tool. A query made of
// tool names gets those tools in full. Any other gets the best match in full and four in brief.
func (i *Index) Answer(query string) string {
	query = clip(query, maxQuery)
	// Models often write a name from the listing as words.
	for _, names := range []string{query, strings.Join(strings.Fields(query), "_")} {
		if named := i.named(names); named != nil {
			return i.describeNamed(named)
		}
	}
	found := i.Search(query, searchResults)
	if len(found) == 0 {
		return "No tool matches. Try other words, or a tool's name."
	}
	lines := []string{full(i.tools[found[0]])}
	if len(found) > 1 {
		lines = append(lines, "Others (search a name for details):")
	}
	for _, n := range found[1:] {
		lines = append(lines, brief(i.tools[n]))
	}
	return strings.Join(lines, "\n")
}

func (i *Index) describeNamed(named []int) string {
	var lines, others []string
	for _, n := range named {
		if len(lines) < maxNamed {
			lines = append(lines, full(i.tools[n]))
		} else {
			others = append(others, i.tools[n].Name)
		}
	}
	if len(others) > 0 {
		lines = append(lines, "Not shown: "+joinWithin(others, " ", maxOtherNames, "tools"))
	}
	return strings.Join(lines, "\n")
}

func full(tool Tool) string {
	return line(tool.Name, signature(parseSchema(tool.Schema), details, fullSignature), clip(oneLine(tool.Description), fullDescription))
}

func brief(tool Tool) string {
	paragraph, _, _ := strings.Cut(strings.TrimSpace(tool.Description), "\n")
	sentence, _, _ := strings.Cut(oneLine(paragraph), ". ")
	return line(tool.Name, signature(parseSchema(tool.Schema), briefDetails, briefSignature), clip(sentence, briefDescription))
}

func line(name, signature, description string) string {
	return strings.TrimSpace(name + signature + " " + description)
}
