package audit

import (
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// WriteJSON writes the rows as they are stored, one a line.
func WriteJSON(out io.Writer, rows iter.Seq2[Row, error]) error {
	for row, err := range rows {
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\n", row.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteCSV writes rows for a spreadsheet.
func WriteCSV(out io.Writer, rows iter.Seq2[Row, error]) error {
	// Without a byte-order mark, Excel reads UTF-8 as something else.
	if _, err := io.WriteString(out, "\ufeff"); err != nil {
		return err
	}
	writer := csv.NewWriter(out)
	_ = writer.Write([]string{ // an error here comes back from the next write
		"time", "event", "tool", "requester", "requester_name", "actor", "actor_name", "approvers", "arguments", "detail", "request", "call", "thread",
	})
	for row, err := range rows {
		if err != nil {
			return err
		}
		cells := []string{
			row.At.Format("2006-01-02T15:04:05.000Z07:00"), string(row.Event), string(row.Tool),
			string(row.Requester.ID), row.Requester.Name, string(row.Actor.ID), row.Actor.Name, row.ApproverList(),
			row.ArgumentText(), row.Detail, string(row.Request), string(row.Call), string(row.Thread),
		}
		for i, cell := range cells {
			cells[i] = asText(cell)
		}
		if err := writer.Write(cells); err != nil {
			return err
		}
	}
	writer.Flush()
	return writer.Error()
}

// asText puts an apostrophe before a cell that a spreadsheet would take for a formula.
func asText(cell string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + cell
	}
	return cell
}

// ArgumentText is the arguments' JSON, or empty for a row that has none.
func (r Row) ArgumentText() string {
	if r.Arguments == nil {
		return ""
	}
	return r.Arguments.String()
}

// ApproverList is the approvers' ids, with spaces between.
func (r Row) ApproverList() string {
	ids := make([]string, len(r.Approvers))
	for i, id := range r.Approvers {
		ids[i] = string(id)
	}
	return strings.Join(ids, " ")
}
