package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/bot"
)

// Status is how a check came out.
type Status string

// A Warning is something that works but may hurt. A check is Skipped when what it needs has Failed.
const (
	OK      Status = "ok"
	Warning Status = "warn"
	Failed  Status = "fail"
	Skipped Status = "skip"
)

// Finding is one result. Every Warning and every failure has a Fix.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// check names what is being examined.
type check string

func (c check) ok(format string, args ...any) Finding {
	return Finding{Check: string(c), Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func (c check) skip(why string) Finding {
	return Finding{Check: string(c), Status: Skipped, Detail: why}
}
func (c check) warn(detail, fix string) Finding { return Finding{string(c), Warning, detail, fix} }
func (c check) fail(detail, fix string) Finding { return Finding{string(c), Failed, detail, fix} }

// Having keeps the findings that have one of these statuses.
func Having(findings []Finding, statuses ...Status) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return !slices.Contains(statuses, f.Status) })
}

// Text lays findings out in columns, free of terminal controls.
func Text(findings ...Finding) string {
	width := 0
	for _, f := range findings {
		width = max(width, len(f.Check))
	}
	var out strings.Builder
	indent := "\n" + strings.Repeat(" ", len("fail  ")+width+len("  "))
	for _, f := range findings {
		text, status := f.Detail, string(f.Status)
		if f.Fix != "" {
			text += "\nFix: " + f.Fix
		}
		if f.Status == Failed {
			status = strings.ToUpper(status)
		}
		fmt.Fprintf(&out, "%-4s  %-*s  %s\n", status, width, f.Check, strings.ReplaceAll(text, "\n", indent))
	}
	return bot.Visible(out.String())
}

// some joins the first few of a list that may be long.
func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
