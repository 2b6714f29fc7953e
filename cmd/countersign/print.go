package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
)

func jsonFlag(command *cobra.Command, target *bool) {
	command.Flags().BoolVar(target, "json", false, "print JSON, one value a line")
}

func printJSON[T any](out io.Writer, values ...T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// table lines up a page of rows at a time, so that a long listing starts at once and needs little memory.
type table struct {
	writer *tabwriter.Writer
	rows   int
}

func newTable(out io.Writer, headings ...string) *table {
	t := &table{writer: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	fmt.Fprintln(t.writer, strings.Join(headings, "\t"))
	return t
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// add keeps each cell on its line and free of terminal controls.
func (t *table) add(cells ...string) error {
	const pageRows = 1000
	for i, cell := range cells {
		cells[i] = lineBreaks.Replace(bot.Visible(cell))
	}
	fmt.Fprintln(t.writer, strings.Join(cells, "\t"))
	if t.rows++; t.rows%pageRows == 0 {
		return t.flush()
	}
	return nil
}

func (t *table) flush() error { return t.writer.Flush() }

const timeLayout = "2006-01-02 15:04:05Z"

func nameAndID(person agent.Person) string {
	if person.Name == "" {
		return string(person.ID)
	}
	return fmt.Sprintf("%s (%s)", person.Name, person.ID)
}
