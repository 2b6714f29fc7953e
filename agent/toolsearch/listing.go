package toolsearch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	maxListing   = 4096 // bytes
	summaryWords = 12
)

// Listing says what exists, a line for each server, in at most 4 kB. When the names do not fit,
// the largest servers are summarised. The order in which tools were given makes no difference.
func (i *Index) Listing() string { return i.listing }

func listing(tools []Tool) string {
	names := map[string][]string{}
	for _, tool := range tools {
		names[tool.Server] = append(names[tool.Server], tool.shortName())
	}
	servers := slices.Sorted(maps.Keys(names))
	lines := map[string]string{}
	size := 0
	for _, server := range servers {
		slices.Sort(names[server])
		lines[server] = oneLine(server + ": " + strings.Join(names[server], " "))
		size += len(lines[server]) + 1
	}
	largestFirst := slices.Clone(servers)
	slices.SortStableFunc(largestFirst, func(a, b string) int { return len(lines[b]) - len(lines[a]) })
	for count := summaryWords; count > 0; count /= 2 {
		for _, server := range largestFirst {
			if size <= maxListing {
				break
			}
			if line := summary(server, names[server], count); len(line) < len(lines[server]) {
				size += len(line) - len(lines[server])
				lines[server] = line
			}
		}
	}
	ordered := make([]string, len(servers))
	for n, server := range servers {
		ordered[n] = lines[server]
	}
	return joinWithin(ordered, "\n", maxListing, "servers")
}

// summary describes a server by its size and the commonest words in its tools' names.
func summary(server string, names []string, count int) string {
	uses := map[string]int{}
	for _, word := range words(strings.Join(names, " ")) {
		uses[word]++
	}
	delete(uses, strings.ToLower(server))
	common := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
	return oneLine(fmt.Sprintf("%s (%d tools about %s)", server, len(names), strings.Join(common[:min(count, len(common))], " ")))
}

// joinWithin joins as many items as fit in limit bytes, and counts the rest.
func joinWithin(items []string, separator string, limit int, noun string) string {
	if all := strings.Join(items, separator); len(all) <= limit {
		return all
	}
	const roomForCount = 32
	var out strings.Builder
	kept := 0
	for ; out.Len()+len(items[kept])+len(separator) <= limit-roomForCount; kept++ {
		out.WriteString(items[kept])
		out.WriteString(separator)
	}
	fmt.Fprintf(&out, "…%d more %s", len(items)-kept, noun)
	return out.String()
}
