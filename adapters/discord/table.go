package discord

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"golang.org/x/text/width"
)

// gridWidth is about as wide as a code block in a thread gets before its lines wrap.
const gridWidth = 60

// table is a Markdown table and the lines that it takes up. The first row is the header.
type table struct {
	start, end int
	rows       [][]cell
	alignments []extast.Alignment
}

type cell struct{ markdown, plain string }

// readTable fails for a table with rows longer than its header, whose extra cells the parser drops.
func readTable(node *extast.Table, source []byte) (table, bool) {
	t := table{start: -1, alignments: node.Alignments}
	for row := node.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []cell
		lastEnd := -1
		for c := row.FirstChild(); c != nil; c = c.NextSibling() {
			var markdown string
			if c.Lines().Len() > 0 {
				segment := c.Lines().At(0)
				markdown, lastEnd = string(segment.Value(source)), segment.Stop
			}
			cells = append(cells, cell{markdown, plainText(c, source)})
		}
		if lastEnd < 0 {
			return t, false
		}
		if t.start < 0 {
			t.start = bytes.LastIndexByte(source[:lastEnd], '\n') + 1
			t.end = lineEnd(source, min(lineEnd(source, lastEnd)+1, len(source))) // the row of dashes
		} else {
			t.end = lineEnd(source, lastEnd)
		}
		if len(bytes.Trim(source[lastEnd:lineEnd(source, lastEnd)], "| \t\r")) > 0 {
			return t, false
		}
		t.rows = append(t.rows, cells)
	}
	return t, t.start >= 0
}

func lineEnd(source []byte, from int) int {
	if at := bytes.IndexByte(source[from:], '\n'); at >= 0 {
		return from + at
	}
	return len(source)
}

func plainText(node ast.Node, source []byte) string {
	if text, ok := node.(*ast.Text); ok {
		return string(text.Value(source))
	}
	var plain strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		plain.WriteString(plainText(child, source))
	}
	return plain.String()
}

// layOut draws a grid if that is narrow and loses nothing, such as a link. Otherwise it lists the rows.
func (t table) layOut() string {
	widths := make([]int, len(t.alignments))
	plain := true
	for _, row := range t.rows {
		for i, c := range row {
			widths[i] = max(widths[i], columns(c.plain))
			plain = plain && !strings.ContainsAny(c.markdown, `[<\`) && !strings.Contains(c.markdown, "://")
		}
	}
	total := 2 * (len(widths) - 1)
	for _, w := range widths {
		total += w
	}
	if plain && total <= gridWidth {
		return t.grid(widths)
	}
	return t.list()
}

func (t table) grid(widths []int) string {
	var lines []string
	parts := make([]string, len(widths))
	for r, row := range t.rows {
		for i, c := range row {
			padding := strings.Repeat(" ", widths[i]-columns(c.plain))
			if parts[i] = c.plain + padding; t.alignments[i] == extast.AlignRight {
				parts[i] = padding + c.plain
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(parts, "  "), " "))
		if r == 0 {
			for i, w := range widths {
				parts[i] = strings.Repeat("-", w)
			}
			lines = append(lines, strings.Join(parts, "  "))
		}
	}
	return fenced(strings.Join(lines, "\n"))
}

func (t table) list() string {
	header, rows := t.rows[0], t.rows[1:]
	if len(rows) == 0 {
		header, rows = make([]cell, len(header)), t.rows
	}
	var lines []string
	for _, row := range rows {
		indent := "- "
		for i, c := range row {
			label := strings.Trim(header[i].markdown, "*")
			if label != "" {
				label = "**" + label + ":** "
			}
			if entry := strings.TrimSpace(label + c.markdown); entry != "" {
				lines = append(lines, indent+entry)
				indent = "  "
			}
		}
	}
	return strings.Join(lines, "\n")
}

// columns is how wide text is in a fixed-width font.
func columns(text string) int {
	total := 0
	for _, r := range text {
		total++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			total++
		}
	}
	return total
}
