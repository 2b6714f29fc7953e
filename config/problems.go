package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Problem is one mistake.
type Problem struct {
	// Source is a file or a variable. Line counts from 1, and is 0 where there is none.
	Source string
	Line   int
	// Text names the key and the fix.
	Text string
}

func (p Problem) String() string { return place{p.Source, p.Line}.String() + ": " + p.Text }

// Problems is every mistake that Load found, in the order of their lines.
type Problems []Problem

func (problems Problems) Error() string {
	const maxShown = 20
	var lines []string
	for _, problem := range problems[:min(len(problems), maxShown)] {
		lines = append(lines, problem.String())
	}
	if len(problems) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(problems)-maxShown))
	}
	return strings.Join(lines, "\n")
}

type place struct {
	source string
	line   int
}

func (p place) String() string {
	if p.line == 0 {
		return p.source
	}
	return fmt.Sprintf("%s:%d", p.source, p.line)
}

type report struct{ problems Problems }

func (r *report) add(at place, text string) {
	r.problems = append(r.problems, Problem{at.source, at.line, text})
}

func (r *report) sorted() Problems {
	slices.SortFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), a.Line-b.Line, cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(r.problems)
}

// suggest offers the known name that was probably meant, or else all of them.
func suggest(given string, known []string) string {
	plain := strings.NewReplacer("_", "", "-", "")
	given = plain.Replace(strings.ToLower(given))
	best, bestDistance := "", 2+len(given)/5
	for _, name := range known {
		candidate := plain.Replace(strings.ToLower(name))
		distance := editDistance(given, candidate)
		if len(given) >= 3 && strings.Contains(candidate, given) {
			distance = 1
		}
		if distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	if best != "" {
		return "did you mean " + best + "?"
	}
	return "the choices are " + strings.Join(known, ", ")
}

// editDistance counts two swapped letters as one edit.
func editDistance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-2][j-2], cost[i-1][j], cost[i][j-1])
			default:
				cost[i][j] = 1 + min(cost[i-1][j-1], cost[i-1][j], cost[i][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
