package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/countersign/countersign/agent"
	"github.com/countersign/countersign/bot"
	"github.com/countersign/countersign/bot/approval"
)

// maxShownBytes is the most of one text that a list or a timeline shows.
const maxShownBytes = 8000

// formats are the templates' functions. Whatever a person, a model or a tool wrote goes through one of
// the first five.
var formats = template.FuncMap{
	"text":      func(value any) string { return bot.Visible(shortened(fmt.Sprint(value))) },
	"whole":     bot.Visible,
	"name":      func(person agent.Person) string { return bot.Visible(cmp.Or(person.Name, string(person.ID))) },
	"markdown":  renderMarkdown,
	"arguments": shownArguments,

	"shortened": shortened,
	"number":    number,
	"span":      span,
	"relative":  relative,
	"tone":      tone,
	"words":     func(event any) string { return strings.ReplaceAll(fmt.Sprint(event), "_", " ") },
	"join":      strings.Join,
	"now":       time.Now,
	"threadAt":  bot.ThreadAt,
}

func shortened(text string) string {
	head := agent.CutText(text, maxShownBytes)
	if len(head) == len(text) {
		return text
	}
	return fmt.Sprintf("%s… (%s more bytes)", head, number(len(text)-len(head)))
}

// shownArguments keeps each value as JSON, so that the text "5" never looks like the number.
func shownArguments(arguments agent.Arguments) (fields []bot.Field) {
	if len(arguments.String()) > maxShownBytes {
		return []bot.Field{{Name: "all arguments", Value: bot.Visible(shortened(arguments.String()))}}
	}
	for _, member := range arguments.Members() {
		var value bytes.Buffer
		_ = json.Indent(&value, member.Value, "", "  ") // frozen arguments are valid
		fields = append(fields, bot.Field{Name: bot.Visible(member.Name), Value: bot.Visible(value.String())})
	}
	return fields
}

func number(integer any) string { return message.NewPrinter(language.English).Sprintf("%d", integer) }

// span gives a duration in the one unit that suits it.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 90*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

func relative(at time.Time) string {
	switch ago := time.Since(at); {
	case ago.Abs() < 10*time.Second:
		return "just now"
	case ago < 0:
		return "in " + span(-ago)
	default:
		return span(ago) + " ago"
	}
}

// tone is the class that colours an audit event or a status.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case string(approval.Succeeded), string(bot.EventApproved), string(bot.EventConfirmed), string(bot.EventAllowed), string(agent.ServerUp), string(bot.ActivityDone):
		return "good"
	case string(approval.Waiting), string(approval.Unknown), string(bot.EventRequested), string(bot.EventEscalated), string(agent.ServerConnecting):
		return "wait"
	case string(approval.Failed), string(approval.Denied), string(approval.Refused), string(bot.EventClickRefused), string(agent.ServerDown):
		return "bad"
	default:
		return "plain"
	}
}
